package logs

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"strconv"
	"unicode/utf16"

	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// An aggregated file is a TFile. Three records describe it, and each of the others has a container's id
// as its key and {name, length in decimal, bytes}... as its value. Text is as Java's writeUTF gives it.

// appendUTF writes each UTF-16 unit by itself, as Java does. Text here is at most a file's name, so its length fits.
func appendUTF(dst []byte, text string) []byte {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < 0x800 {
			encoded = append(encoded, string(rune(unit))...)
		} else {
			encoded = append(encoded, 0xe0|byte(unit>>12), 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f)
		}
	}
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(encoded))), encoded...)
}

func readUTF(from io.Reader) (string, error) {
	var size uint16
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return "", err
	}
	encoded := make([]byte, int(size)+2) // with room for the rest of a sequence that is cut short
	if _, err := io.ReadFull(from, encoded[:size]); err != nil {
		return "", errDamaged
	}
	var units []uint16
	for i := 0; i < int(size); i++ {
		unit := uint16(encoded[i])
		if unit >= 0xe0 {
			unit, i = unit<<12|uint16(encoded[i+1]&0x3f)<<6|uint16(encoded[i+2]&0x3f), i+2
		} else if unit >= 0x80 {
			unit, i = unit&0x1f<<6|uint16(encoded[i+1]&0x3f), i+1
		}
		units = append(units, unit)
	}
	return string(utf16.Decode(units)), nil
}

// Source is one container's logs. Each reader is read to its File's size before the next is asked for.
type Source struct {
	Container yarnpb.ContainerID
	Files     iter.Seq2[File, io.Reader]
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func encode(to io.Writer, owner string, compress bool, sources []Source) error {
	w, err := newTFileWriter(to, compress)
	add := func(key string, value func(io.Writer) error) {
		if err == nil {
			err = w.add(appendUTF(nil, key), value)
		}
	}
	fixed := func(value []byte) func(io.Writer) error {
		return func(to io.Writer) error {
			_, err := to.Write(value)
			return err
		}
	}
	add("VERSION", fixed([]byte{0, 0, 0, 1}))
	add("APPLICATION_ACL", fixed(nil))
	add("APPLICATION_OWNER", fixed(appendUTF(nil, owner)))
	for _, source := range sources {
		add(source.Container.String(), source.write)
	}
	if err != nil {
		return err
	}
	return w.finish()
}

func (s Source) write(to io.Writer) error {
	for file, content := range s.Files {
		if _, err := to.Write(appendUTF(appendUTF(nil, file.Name), strconv.FormatInt(file.Size, 10))); err != nil {
			return err
		}
		if _, err := io.CopyN(to, io.MultiReader(content, zeros{}), file.Size); err != nil { // its owner may shorten it meanwhile
			return err
		}
	}
	return nil
}

// decode gives each File the Node and Modified of the pattern.
func decode(from io.ReaderAt, size int64, pattern File, wanted func(yarnpb.ContainerID) bool, visit func(File, io.Reader) error) error {
	parse := func(key []byte) (yarnpb.ContainerID, error) {
		return yarnpb.ParseContainerID(string(key[min(2, len(key)):]))
	}
	isWanted := func(key []byte) bool {
		id, err := parse(key)
		return err == nil && (wanted == nil || wanted(id))
	}
	return readTFile(from, size, isWanted, func(key []byte, value io.Reader) (err error) {
		file := pattern
		file.Container, _ = parse(key)
		for {
			if file.Name, err = readUTF(value); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			length, _ := readUTF(value) // a failure leaves no number
			if file.Size, err = strconv.ParseInt(length, 10, 64); err != nil || file.Size < 0 {
				return errDamaged
			}
			content := &io.LimitedReader{R: value, N: file.Size}
			if err := visit(file, content); err != nil {
				return err
			}
			if _, err := io.Copy(io.Discard, content); err != nil || content.N > 0 {
				return cmp.Or(err, errDamaged)
			}
		}
	})
}
