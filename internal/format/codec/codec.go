// Package codec has Hadoop's compression codecs, found by file suffix or by class name.
package codec

import (
	"fmt"
	"io"
	"strings"

	"github.com/dsnet/compress/bzip2"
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
	read   func(io.Reader) (Reader, error)
	write  func(io.Writer) (Writer, error)
}

// A Reader decompresses one stream, and after Reset another.
type Reader interface {
	io.Reader
	Reset(io.Reader) error
}

// A Writer compresses one stream, and after Reset another.
type Writer interface {
	io.WriteCloser
	Reset(io.Writer)
}

var codecs = []Codec{
	{"deflate", ".deflate", DefaultClass, readZlib, writeZlib},
	{"deflate", ".deflate", classPrefix + "DeflateCodec", readZlib, writeZlib},
	{"gzip", ".gz", classPrefix + "GzipCodec", readGzip, writeGzip},
	{"bzip2", ".bz2", classPrefix + "BZip2Codec", readBzip2, writeBzip2},
	{"zstd", ".zst", classPrefix + "ZStandardCodec", readZstd, writeZstd},
	{"snappy", ".snappy", classPrefix + "SnappyCodec", snappyBlocks.read, snappyBlocks.write},
	{"lz4", ".lz4", classPrefix + "Lz4Codec", lz4Blocks.read, lz4Blocks.write},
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
		err = c.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("the setting %s.codec: %w", key, err)
	}
	return c, nil
}

// Check returns an error if the format is one that is refused.
func (c *Codec) Check() error {
	if c.read == nil {
		return fmt.Errorf("%s is not supported; use gzip, deflate, bzip2, snappy, lz4 or zstd", c.Name)
	}
	return nil
}

// Splittable reports whether the format is bzip2, of which a part can be read.
func (c *Codec) Splittable() bool { return c.Name == "bzip2" }

// NewReader decompresses r.
func (c *Codec) NewReader(r io.Reader) (Reader, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	return c.read(r)
}

// NewWriter compresses into w. Closing the result does not close w.
func (c *Codec) NewWriter(w io.Writer) (Writer, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	return c.write(w)
}

func readGzip(r io.Reader) (Reader, error)  { return gzip.NewReader(r) }
func writeGzip(w io.Writer) (Writer, error) { return gzip.NewWriter(w), nil }
func writeZlib(w io.Writer) (Writer, error) { return zlib.NewWriter(w), nil }
func writeZstd(w io.Writer) (Writer, error) { return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1)) }

// readZstd's decoder starts no goroutine, and so needs no closing.
func readZstd(r io.Reader) (Reader, error) {
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
}

type zlibReader struct{ io.Reader }

func readZlib(r io.Reader) (Reader, error) {
	plain, err := zlib.NewReader(r)
	return zlibReader{plain}, err
}

func (z zlibReader) Reset(r io.Reader) error { return z.Reader.(zlib.Resetter).Reset(r, nil) }

type bzip2Writer struct{ *bzip2.Writer }

func writeBzip2(w io.Writer) (Writer, error) {
	compressor, err := bzip2.NewWriter(w, &bzip2.WriterConfig{Level: bzip2.BestCompression})
	return bzip2Writer{compressor}, err
}

func (b bzip2Writer) Reset(w io.Writer) { _ = b.Writer.Reset(w) } // it never fails
