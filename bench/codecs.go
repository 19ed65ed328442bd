package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"

	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
	"github.com/hyrax-data/hyrax/internal/java"
)

const textClass = seqfile.ClassPrefix + "Text"

// codecRows sort a SequenceFile into another, both with their blocks in one codec.
func codecRows() (rows []jobRow) {
	for _, suffix := range []string{"", ".deflate", ".gz", ".bz2", ".snappy", ".lz4", ".zst"} {
		header := seqfile.Header{KeyClass: textClass, ValueClass: textClass, Codec: codec.ForFile(suffix), Blocks: suffix != ""}
		r := jobRow{name: "seqfile", title: "Sort of a SequenceFile of %s", size: 5e8, peers: []string{apache}}
		r.run = func(c *cluster, name string, size int64) error { return c.sortSequenceFile(name, size, header) }
		if header.Codec != nil {
			r.name, r.title = r.name+"-"+header.Codec.Name, r.title+" in "+header.Codec.Name
		}
		switch suffix {
		case ".bz2":
			r.size /= 5
		case ".zst":
			r.peers = nil // Apache's needs its native library, which Maven does not have
		}
		rows = append(rows, r)
	}
	return rows
}

// sortSequenceFile's records are lines of words, each under a key that looks random.
func (c *cluster) sortSequenceFile(name string, size int64, header seqfile.Header) error {
	const files = 4
	input, want := newText(int(size)/files, 1), digest{}
	for i := range files {
		if err := c.load(fmt.Sprint("/in/", i), func(w io.Writer) error {
			out, err := seqfile.NewWriter(w, header)
			if err != nil {
				return err
			}
			for line := range strings.Lines(string(input.lines)) {
				key, value := java.AppendText(nil, fmt.Sprintf("%08x", uint32(want.count)*2654435761)), java.AppendText(nil, line)
				want.note(append(key, value...))
				err = errors.Join(err, out.Append(key, value))
			}
			return errors.Join(err, out.Flush())
		}); err != nil {
			return err
		}
	}
	args := []string{"sort"}
	if header.Codec != nil {
		const compress = "-Dmapreduce.output.fileoutputformat.compress"
		args = append(args, compress+"=true", compress+".type=BLOCK", compress+".codec="+header.Codec.Class)
	}
	args = append(args, "-r", "2", "-outKey", textClass, "-outValue", textClass)
	return c.job(name, func() error { return checkSequenceFiles(c.client.FS("/out"), header, want) }, args...)
}

// checkSequenceFiles wants each file in order, and in the format of header.
func checkSequenceFiles(output fs.FS, header seqfile.Header, want digest) error {
	names, err := parts(output)
	var got digest
	for i := 0; i < len(names) && err == nil; i++ {
		err = got.addSequenceFile(output, names[i], header)
	}
	if err == nil && got != want {
		err = fmt.Errorf("the output's records are %+v, and the input's %+v", got, want)
	}
	return err
}

func (d *digest) addSequenceFile(dir fs.FS, name string, header seqfile.Header) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	in, err := seqfile.NewReader(file.(io.ReadSeeker), 0, math.MaxInt64, 64<<20)
	if err != nil {
		return err
	}
	if in.Header != header {
		return fmt.Errorf("%s has the header %+v", name, in.Header)
	}
	for previous := []byte(nil); ; {
		key, value, ok := in.Next()
		if !ok {
			return in.Err()
		}
		if bytes.Compare(key, previous) < 0 {
			return fmt.Errorf("%s: record %d is out of order", name, d.count)
		}
		d.note(append(key, value...))
		previous = key
	}
}
