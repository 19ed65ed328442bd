// Package backup reads and writes the file that holds a copy of a cluster's metadata:
//
//	"hyrax backup 1\n"  zstd( length(4) manifest  image... )  SHA-256 of all that comes before
//
// The manifest is JSON, and names the images. Each image says where it ends.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/zstd"

	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

const (
	// Suffix ends the name of every whole backup.
	Suffix = ".backup"

	header      = "hyrax backup %d\n"
	format      = 1
	maxManifest = 16 << 20
	window      = 1 << 20
)

// Manifest describes a backup.
type Manifest struct {
	Cluster string
	Secret  []byte // the cluster's
	Epoch   uint64
	Made    time.Time
	Node    mesh.ID // that made it
	Members []mesh.Member
	Groups  []string
}

// Write makes a file that only its owner can read. It gets its name once it is whole and durable.
func Write(path string, manifest Manifest, image func(group string, w io.Writer) error) (err error) {
	dir, draft := filepath.Dir(path), path+durable.DraftSuffix
	if err := durable.MkdirAll(vfs.Default, dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(encode(file, manifest, image), file.Sync(), file.Close()); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // the first error is the one to tell
		return err
	}
	return durable.SyncDir(vfs.Default, dir)
}

func encode(file io.Writer, manifest Manifest, image func(string, io.Writer) error) error {
	hash := sha256.New()
	hashed := io.MultiWriter(file, hash)
	if _, err := fmt.Fprintf(hashed, header, format); err != nil {
		return err
	}
	body, err := zstd.NewWriter(hashed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window))
	if err != nil {
		return err
	}
	text, err := json.Marshal(manifest)
	if err == nil {
		_, err = body.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...))
	}
	for _, group := range manifest.Groups {
		if err == nil {
			err = image(group, body)
		}
	}
	if err == nil {
		err = body.Close()
	}
	if err == nil {
		_, err = file.Write(hash.Sum(nil))
	}
	return err
}

// File is a backup whose checksum is right. Reading it gives the images, in the order of Manifest.Groups.
type File struct {
	Manifest
	io.Reader
	Path string
	file *os.File
}

// Open checks the whole of a backup. Given a directory, it takes the newest there.
func Open(path string) (*File, error) {
	if names, err := os.ReadDir(path); err == nil {
		if path, err = newest(path, names); err != nil {
			return nil, err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the backup: %w", err)
	}
	f := &File{Path: path, file: file}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		f.Manifest, f.Reader, err = decode(file, size)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return f, nil
}

// Close releases the file.
func (f *File) Close() error { return f.file.Close() }

var errDamaged = errors.New("the backup is damaged or cut short.\nUse another copy, or an older backup")

func decode(file io.ReaderAt, size int64) (manifest Manifest, images io.Reader, err error) {
	line, _ := bufio.NewReader(io.NewSectionReader(file, 0, 64)).ReadString('\n') // a short file fails the next check
	var version int
	if _, err := fmt.Sscanf(line, header, &version); err != nil {
		return manifest, nil, errors.New("this is not a backup.\nGive a file that `hyrax admin backup` made, or its directory")
	}
	if version > format {
		return manifest, nil, fmt.Errorf("the backup is in format %d, from a newer Hyrax; this one reads format %d.\nRun the newer release", version, format)
	}
	hash, sum, start, end := sha256.New(), make([]byte, sha256.Size), int64(len(line)), size-sha256.Size
	if end < start {
		return manifest, nil, errDamaged
	}
	_, hashErr := io.Copy(hash, io.NewSectionReader(file, 0, end))
	if _, err := file.ReadAt(sum, end); err != nil || hashErr != nil {
		return manifest, nil, errors.Join(hashErr, err)
	}
	if !bytes.Equal(hash.Sum(nil), sum) {
		return manifest, nil, errDamaged
	}
	// With one thread the decoder holds nothing that needs closing.
	body, err := zstd.NewReader(io.NewSectionReader(file, start, end-start), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return manifest, nil, err
	}
	var length uint32
	if binary.Read(body, binary.BigEndian, &length) != nil || length > maxManifest {
		return manifest, nil, errDamaged
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(body, text); err != nil || json.Unmarshal(text, &manifest) != nil {
		return manifest, nil, errDamaged
	}
	return manifest, body, nil
}

// Name returns the file name of a backup. Its parts are the cluster, the time, and what tells its maker from others.
func Name(cluster string, made time.Time, maker string) string {
	return strings.Join([]string{"hyrax", cluster, made.UTC().Format(timeLayout), maker}, "-") + Suffix
}

const timeLayout = "20060102T150405.000Z"

// ParseName reverses Name.
func ParseName(name string) (cluster string, made time.Time, maker string, ok bool) {
	stem, whole := strings.CutSuffix(name, Suffix)
	parts := strings.SplitN(stem, "-", 4)
	if !whole || len(parts) < 4 || parts[0] != "hyrax" {
		return "", made, "", false
	}
	made, err := time.Parse(timeLayout, parts[2])
	return parts[1], made, parts[3], err == nil
}

func newest(dir string, entries []os.DirEntry) (string, error) {
	var names, clusters []string
	for _, entry := range entries { // in order of name, and so of time
		if cluster, _, _, ok := ParseName(entry.Name()); ok {
			names, clusters = append(names, entry.Name()), append(clusters, cluster)
		}
	}
	switch clusters = slices.Compact(clusters); len(clusters) {
	case 0:
		return "", fmt.Errorf("%s holds no backup.\nGive a file that `hyrax admin backup` made, or its directory", dir)
	case 1:
		return filepath.Join(dir, names[len(names)-1]), nil
	}
	return "", fmt.Errorf("%s holds backups of the clusters %s.\nName the file", dir, strings.Join(clusters, " and "))
}
