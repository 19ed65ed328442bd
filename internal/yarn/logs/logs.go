// Package logs reads and writes containers' logs: those gathered in HDFS, where Apache's `yarn logs` finds them,
// and those that are still on a node.
//
// A node writes one file for each application, ROOT/USER/bucket-logs-tfile/NNNN/APPLICATION/HOST_PORT.
// It belongs to the user and has mode 0600, so it stays private whoever owns the directories above it.
package logs

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// RootSetting names the directory in HDFS.
const RootSetting = "yarn.nodemanager.remote-app-log-dir"

const draftSuffix = ".tmp"

// ErrNone means that HDFS holds no logs of an application that the caller can see.
var ErrNone = errors.New("there are no aggregated logs")

// File describes one log of one container.
type File struct {
	Container yarnpb.ContainerID
	// Node is HOST:PORT for a log on a node. For an aggregated one it is the name of its file, which begins with NodeName.
	Node     string
	Name     string // the container chose it, so it is not safe as a path
	Size     int64
	Modified time.Time
}

// NodeName returns how HOST:PORT is written in a file's name.
func NodeName(node string) string { return strings.ReplaceAll(node, ":", "_") }

// Place is where a cluster keeps aggregated logs.
type Place struct{ Root, Folder string }

// PlaceOf finds the place as Apache's tools do.
func PlaceOf(settings conf.Settings) Place {
	root := settings.String("yarn.log-aggregation.TFile.remote-app-log-dir", settings.String(RootSetting, "/tmp/logs"))
	if parsed, err := url.Parse(root); err == nil && parsed.Scheme == "hdfs" {
		root = parsed.Path
	}
	suffix := settings.String("yarn.log-aggregation.TFile.remote-app-log-dir-suffix", settings.String(RootSetting+"-suffix", "logs")+"-tfile")
	return Place{Root: path.Clean(root), Folder: "bucket-" + suffix}
}

// Dir returns the directory of an application's files.
func (p Place) Dir(owner string, app yarnpb.AppID) string {
	return path.Join(p.Root, owner, p.Folder, fmt.Sprintf("%04d", app.Number%10_000), app.String())
}

// Prepare lets the owner make their directory: it makes the root like /tmp, and moves aside what another user has put in the owner's place.
// It changes the owner or mode of nothing that a user could have moved there.
func (p Place) Prepare(superuser *hdfs.Client, owner string) error {
	dir := path.Join(p.Root, owner)
	switch info, err := superuser.Stat(dir); {
	case err == nil && info.Owner() != owner:
		return superuser.Rename(dir, dir+"."+rand.Text())
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return MakeShared(superuser, p.Root)
}

// MakeShared makes a directory in which everyone may create their own, unless it exists. So it does with a /tmp on the way.
func MakeShared(superuser *hdfs.Client, dir string) error {
	if strings.HasPrefix(dir, "/tmp/") {
		if err := makeShared(superuser, "/tmp"); err != nil {
			return err
		}
	}
	return makeShared(superuser, dir)
}

func makeShared(superuser *hdfs.Client, dir string) error {
	if _, err := superuser.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft := dir + "." + rand.Text()
	err := cmp.Or(superuser.MkdirAll(draft, 0o755), superuser.Chmod(draft, fs.ModeSticky|0o777))
	if err == nil {
		err = superuser.Rename(draft, dir)
	}
	if err != nil {
		_ = superuser.Remove(draft) // there may be none
	}
	if errors.Is(err, fs.ErrExist) { // another node was quicker
		return nil
	}
	return err
}

// Write stores one node's logs of an application, as their owner, in place of any file of that name.
func (p Place) Write(client *hdfs.Client, app yarnpb.AppID, name string, compress bool, sources []Source) error {
	name = path.Join(p.Dir(client.User(), app), name)
	if err := client.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	_ = client.Remove(name + draftSuffix) // a killed node's, which would hold its lease
	file, err := client.CreateWith(name+draftSuffix, hdfs.CreateOptions{Perm: 0o600})
	if err != nil {
		return err
	}
	defer file.Abort()
	buffer := bufio.NewWriterSize(file, bufferSize)
	if err := cmp.Or(encode(buffer, client.User(), compress, sources), buffer.Flush()); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return client.Replace(name+draftSuffix, name)
}

// find looks in the caller's own directory and then in everyone's, unless the owner is given.
func (p Place) find(client *hdfs.Client, app yarnpb.AppID, owner string) ([]*hdfs.FileInfo, error) {
	files, err := client.ReadDir(p.Dir(cmp.Or(owner, client.User()), app))
	if owner == "" && errors.Is(err, fs.ErrNotExist) {
		users, _ := client.ReadDir(p.Root)
		for _, user := range users {
			if files, err := client.ReadDir(p.Dir(user.Name(), app)); err == nil {
				return files, nil
			}
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w of %s in %s", ErrNone, app, p.Root)
	}
	return files, err
}

// Read visits an application's aggregated logs, by node, container and name. The owner may be "" if it is not known, and
// wanted may be nil for all containers. Visit need not read all that it is given, and its error ends the reading.
func (p Place) Read(client *hdfs.Client, app yarnpb.AppID, owner string, wanted func(yarnpb.ContainerID) bool, visit func(File, io.Reader) error) error {
	files, err := p.find(client, app, owner)
	if err != nil {
		return err
	}
	for _, info := range files {
		if info.IsDir() || strings.HasSuffix(info.Name(), draftSuffix) {
			continue
		}
		file, err := client.Open(info.Path())
		if err != nil {
			return err
		}
		err = decode(file, file.Size(), File{Node: info.Name(), Modified: info.ModTime()}, wanted, visit)
		if _ = file.Close(); err != nil {
			return fmt.Errorf("read %s: %w", info.Path(), err)
		}
	}
	return nil
}

// Prune removes the logs of applications that have had nothing added since a time.
func (p Place) Prune(superuser *hdfs.Client, before time.Time) (err error) {
	list := func(dir string) []*hdfs.FileInfo {
		entries, failure := superuser.ReadDir(dir)
		if !errors.Is(failure, fs.ErrNotExist) { // other nodes prune too
			err = cmp.Or(err, failure)
		}
		return slices.DeleteFunc(entries, func(entry *hdfs.FileInfo) bool { return !entry.IsDir() })
	}
	for _, user := range list(p.Root) {
		for _, bucket := range list(path.Join(user.Path(), p.Folder)) {
			for _, app := range list(bucket.Path()) {
				if _, notApp := yarnpb.ParseAppID(app.Name()); notApp == nil && app.ModTime().Before(before) {
					err = cmp.Or(err, superuser.RemoveAll(app.Path()))
				}
			}
			if bucket.ModTime().Before(before) {
				_ = superuser.Remove(bucket.Path()) // only if it is empty
			}
		}
	}
	return err
}
