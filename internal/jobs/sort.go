package jobs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
	"github.com/hyrax-data/hyrax/internal/format/text"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// Sort's settings. The first four take the names of Hadoop's classes.
const (
	SortInFormat  = "hyrax.sort.in-format"
	SortOutFormat = "hyrax.sort.out-format"
	SortKey       = "hyrax.sort.key"
	SortValue     = "hyrax.sort.value"
	SortSamples   = "hyrax.sort.samples" // a total order is wanted if this is set
	SortSplits    = "hyrax.sort.sampled-splits"
)

const (
	textClass     = seqfile.ClassPrefix + "Text"
	bytesClass    = seqfile.ClassPrefix + "BytesWritable"
	longClass     = seqfile.ClassPrefix + "LongWritable"
	maxSortRecord = 64 << 20
)

// Sort sorts SequenceFiles, or lines, by key.
var Sort = mapreduce.Configured("sorter", func(settings mapreduce.Settings) (mapreduce.Program, error) {
	key, value := classNamed(settings.String(SortKey, bytesClass)), classNamed(settings.String(SortValue, bytesClass))
	if key.hash == nil {
		return nil, fmt.Errorf("sorting by %s is not supported: use Text, BytesWritable, IntWritable or LongWritable", key.Class)
	}
	if _, given := settings.Lookup("mapreduce.sort.reducesperhost"); given {
		return nil, errors.New("the setting mapreduce.sort.reducesperhost is not supported: give the number of reducers with -r")
	}
	mapper, badInput := sortInput(settings.String(SortInFormat, "SequenceFileInputFormat"), key, value)
	output, badOutput := sortOutput(settings.String(SortOutFormat, "SequenceFileOutputFormat"), key, value, settings)
	samples, badSamples := settings.Int(SortSamples, 0)
	splits, badSplits := settings.Int(SortSplits, 0)
	job := &mapreduce.Job[[]byte, []byte]{Map: mapper, Output: output}
	if samples > 0 {
		job.TotalOrder = &mapreduce.Sampling{Records: int(samples), Splits: int(splits)}
	} else {
		job.Partition = func(k []byte, n int) int { return java.Partition(key.hash(k), n) }
	}
	return job, errors.Join(badInput, badOutput, badSamples, badSplits)
})

// A class handles a Writable, chosen at run time, as bytes that sort as its values do.
type class struct {
	seqfile.Writable[[]byte]
	hash  func([]byte) int32         // nil if it cannot be a key
	print func(dst, v []byte) []byte // nil if it prints nothing, or is unknown
	known bool
}

func classNamed(name string) class {
	c := class{known: true, hash: java.HashBytes[[]byte]}
	c.Append, c.Parse = text.Appender[[]byte](), func(b []byte) ([]byte, bool) { return b, true }
	switch strings.TrimPrefix(name, seqfile.ClassPrefix) {
	case "Text":
		c.Append, c.Parse, c.print = java.AppendText[[]byte], java.ParseText, text.Appender[[]byte]()
	case "BytesWritable":
		c.Writable, _ = seqfile.WritableFor[[]byte]() // that type has a class
		c.print = java.AppendHex
	case "IntWritable":
		c = integerClass(4)
	case "LongWritable":
		c = integerClass(8)
	case "NullWritable":
		c.hash = nil
	default: // a value that only passes through
		c.known, c.hash = false, nil
	}
	if c.Class = name; c.known && !strings.Contains(name, ".") {
		c.Class = seqfile.ClassPrefix + name
	}
	return c
}

// integerClass flips the sign bit, which makes the bytes sort by value.
func integerClass(size int) class {
	value := func(b []byte) (v int64) {
		for _, c := range b {
			v = v<<8 | int64(c)
		}
		return v - 1<<(8*size-1)
	}
	c := class{known: true,
		hash:   func(b []byte) int32 { return int32(value(b)) },
		print:  func(dst, b []byte) []byte { return strconv.AppendInt(dst, value(b), 10) },
		Append: func(dst, b []byte) []byte { return append(append(dst, b[0]^0x80), b[1:]...) },
		Parse: func(b []byte) ([]byte, bool) {
			if len(b) == size {
				b[0] ^= 0x80
			}
			return b, len(b) == size
		}}
	return c
}

func sortInput(format string, key, value class) (mapper mapreduce.Mapper[[]byte, []byte], err error) {
	wantKey := textClass
	switch java.JobClass(format) {
	case "SequenceFileInputFormat":
		return mapreduce.Map(mapreduce.FileInput(func(t *mapreduce.Task, file io.ReadSeeker, yield func(k, v []byte) bool) error {
			records, err := seqfile.NewReader(file, t.Split().Start, t.Split().Length, maxSortRecord)
			if err != nil {
				return err
			}
			return seqfile.Each(records, key.Writable, value.Writable, yield)
		}), identity), nil
	case "KeyValueTextInputFormat":
		mapper = mapreduce.Map(mapreduce.KeyValueText(), func(_ *mapreduce.Task, k, v string, emit func(k, v []byte)) error {
			emit(chunk.Bytes(k), chunk.Bytes(v))
			return nil
		})
	case "TextInputFormat":
		var offset []byte
		wantKey, mapper = longClass, mapreduce.Map(mapreduce.Text(), func(_ *mapreduce.Task, at int64, line string, emit func(k, v []byte)) error {
			offset = binary.BigEndian.AppendUint64(offset[:0], uint64(at)^1<<63)
			emit(offset, chunk.Bytes(line))
			return nil
		})
	default:
		return mapper, fmt.Errorf("the input format %s is not supported: use SequenceFileInputFormat, KeyValueTextInputFormat or TextInputFormat", format)
	}
	if key.Class != wantKey || value.Class != textClass {
		err = fmt.Errorf("%s needs -outKey %s -outValue %s", format, wantKey, textClass)
	}
	return mapper, err
}

func identity(_ *mapreduce.Task, key, value []byte, emit func(key, value []byte)) error {
	emit(key, value)
	return nil
}

type bytesWriter = mapreduce.RecordWriter[[]byte, []byte]

func sortOutput(format string, key, value class, settings mapreduce.Settings) (output mapreduce.OutputFormat, err error) {
	switch java.JobClass(format) {
	case "SequenceFileOutputFormat":
		_, err = seqfile.HeaderFor(key.Class, value.Class, settings)
		return mapreduce.FileOutput(func(_ *mapreduce.Task, file io.Writer) (bytesWriter, error) {
			return seqfile.NewTypedWriter(file, key.Writable, value.Writable, settings)
		}), err
	case "TextOutputFormat":
		if !value.known {
			err = fmt.Errorf("writing %s as text is not supported", value.Class)
		}
		return mapreduce.FileOutput(func(_ *mapreduce.Task, file io.Writer) (bytesWriter, error) {
			return text.NewWriter(file, settings, key.print, value.print), nil
		}).Compressible(), err
	}
	return output, fmt.Errorf("the output format %s is not supported: use SequenceFileOutputFormat or TextOutputFormat", format)
}
