// Package codec has Hadoop's compression codecs, found by file suffix or by class name.
package codec

import (
	"compress/bzip2"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/hyrax-data/hyrax/internal/conf"
)

const classPrefix = "org.apache.hadoop.io.compress."

// DefaultClass names the codec that Hadoop uses when none is chosen.
const DefaultClass = classPrefix + "DefaultCodec"

// A Codec is one compressed format. Some are known only so that they can be refused by name.
type Codec struct {
	Name   string
	Suffix string
	Class  string
	read   func(io.Reader) (io.ReadCloser, error)
	write  func(io.Writer) (Writer, error)
}

// A Writer compresses one stream, and after Reset another.
type Writer interface {
	io.WriteCloser
	Reset(io.Writer)
}

var codecs = []Codec{
	{"deflate", ".deflate", DefaultClass, zlib.NewReader, writeZlib},
	{"deflate", ".deflate", classPrefix + "DeflateCodec", zlib.NewReader, writeZlib},
	{"gzip", ".gz", classPrefix + "GzipCodec", readGzip, writeGzip},
	{"bzip2", ".bz2", classPrefix + "BZip2Codec", readBzip2, nil},
	{"zstd", ".zst", classPrefix + "ZStandardCodec", readZstd, writeZstd},
	{"snappy", ".snappy", classPrefix + "SnappyCodec", nil, nil},
	{"lz4", ".lz4", classPrefix + "Lz4Codec", nil, nil},
	{"lzop", ".lzo", "com.hadoop.compression.lzo.LzopCodec", nil, nil},
	{"lzo", ".lzo_deflate", "com.hadoop.compression.lzo.LzoCodec", nil, nil},
}

// ForFile returns the codec that a file's name implies, or nil.
func ForFile(name string) *Codec {
	for i := range codecs {
		if strings.HasSuffix(strings.ToLower(name), codecs[i].Suffix) {
			return &codecs[i]
		}
	}
	return nil
}

// ForClass returns the codec with a Java class name.
func ForClass(class string) (*Codec, error) {
	for i := range codecs {
		if codecs[i].Class == class {
			return &codecs[i], nil
		}
	}
	return nil, fmt.Errorf("the codec %q is not supported", class)
}

// ForOutput returns the codec with which a job's settings compress its output, or nil.
func ForOutput(settings conf.Settings) (*Codec, error) {
	const key = "mapreduce.output.fileoutputformat.compress"
	if compress, err := settings.Bool(key, false); err != nil || !compress {
		return nil, err
	}
	c, err := ForClass(settings.String(key+".codec", DefaultClass))
	if err == nil {
		err = c.CheckWrite()
	}
	if err != nil {
		return nil, fmt.Errorf("the setting %s.codec: %w", key, err)
	}
	return c, nil
}

// CheckRead returns an error if the format cannot be read.
func (c *Codec) CheckRead() error {
	if c.read == nil {
		return fmt.Errorf("reading %s is not supported; use gzip, deflate, bzip2 or zstd", c.Name)
	}
	return nil
}

// CheckWrite returns an error if the format cannot be written.
func (c *Codec) CheckWrite() error {
	if c.write == nil {
		return fmt.Errorf("writing %s is not supported; use gzip, deflate or zstd", c.Name)
	}
	return nil
}

// NewReader decompresses r. Closing the result does not close r.
func (c *Codec) NewReader(r io.Reader) (io.ReadCloser, error) {
	if err := c.CheckRead(); err != nil {
		return nil, err
	}
	return c.read(r)
}

// NewWriter compresses into w. Closing the result does not close w.
func (c *Codec) NewWriter(w io.Writer) (Writer, error) {
	if err := c.CheckWrite(); err != nil {
		return nil, err
	}
	return c.write(w)
}

func readGzip(r io.Reader) (io.ReadCloser, error)  { return gzip.NewReader(r) }
func readBzip2(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }
func writeGzip(w io.Writer) (Writer, error)        { return gzip.NewWriter(w), nil }
func writeZlib(w io.Writer) (Writer, error)        { return zlib.NewWriter(w), nil }
func writeZstd(w io.Writer) (Writer, error)        { return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) }

func readZstd(r io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}
