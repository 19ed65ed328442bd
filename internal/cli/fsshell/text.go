package fsshell

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
	"github.com/hyrax-data/hyrax/internal/java"
)

// maxRecord bounds a SequenceFile's record or block.
const maxRecord = 512 << 20

var textCommand = command{
	name: "text", usage: "[-ignoreCrc] <src> ...",
	help: `Like -cat, but decompresses gzip, deflate, bzip2 and zstd, and prints a SequenceFile's keys and values.
-ignoreCrc  read on through checksum errors`,
	switches: "ignoreCrc", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		s.applyIgnoreCrc(given)
		return s.visitAll(args, false, reading(func(it item, in io.ReadSeeker) error {
			err := s.printText(it, in)
			if err != nil && !errors.Is(err, errOutput) {
				return problem(it.shown, describe(err))
			}
			return err
		}))
	},
}

func (s *shell) printText(it item, in io.ReadSeeker) error {
	magic, err := io.ReadAll(io.LimitReader(in, 4))
	if err == nil {
		_, err = in.Seek(0, io.SeekStart)
	}
	format := codec.ForFile(it.path)
	switch {
	case err != nil || len(magic) == 0:
		return err
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		format = codec.ForFile(".gz")
	case bytes.HasPrefix(magic, []byte("SEQ")) && magic[len(magic)-1] < '\t': // a version, not more text
		return s.printRecords(in)
	case string(magic) == "Obj\x01":
		return errors.New("reading Avro is not supported")
	case format == nil:
		return s.pour(s.stdout(), in)
	}
	text, err := format.NewReader(in)
	if err != nil {
		return err
	}
	defer text.Close()
	return s.pour(s.stdout(), text)
}

func (s *shell) printRecords(in io.ReadSeeker) error {
	records, err := seqfile.NewReader(in, 0, math.MaxInt64, maxRecord)
	if err != nil {
		return err
	}
	keys, values := writables[strings.TrimPrefix(records.KeyClass, seqfile.ClassPrefix)], writables[strings.TrimPrefix(records.ValueClass, seqfile.ClassPrefix)]
	if keys == nil || values == nil {
		return fmt.Errorf("it holds %s and %s, and only Hadoop's text, bytes and numbers can be printed", records.KeyClass, records.ValueClass)
	}
	for rawKey, rawValue, more := records.Next(); more && s.ctx.Err() == nil; rawKey, rawValue, more = records.Next() {
		key, keyOK := keys(rawKey)
		value, valueOK := values(rawValue)
		if !keyOK || !valueOK {
			return errors.New("a key or value is not of its class")
		}
		if _, err := fmt.Fprint(s.out, key, "\t", value, "\n"); err != nil {
			return errOutput
		}
	}
	if s.out.Flush() != nil { // the next file may bypass the buffer
		return errOutput
	}
	return records.Err()
}

// writables gives each class's toString.
var writables = map[string]func([]byte) (string, bool){
	"Text":            printed(java.RepairUTF8),
	"BytesWritable":   printed(func(b []byte) string { return string(java.AppendHex(nil, b)) }),
	"IntWritable":     printed(func(n int32) string { return strconv.Itoa(int(n)) }),
	"LongWritable":    printed(func(n int64) string { return strconv.FormatInt(n, 10) }),
	"FloatWritable":   printed(func(x float32) string { return java.FormatFloat(float64(x), 32) }),
	"DoubleWritable":  printed(func(x float64) string { return java.FormatFloat(x, 64) }),
	"BooleanWritable": printed(strconv.FormatBool),
	"NullWritable":    printed(func(struct{}) string { return "(null)" }),
	"VIntWritable":    printedVLong,
	"VLongWritable":   printedVLong,
}

func printed[T any](format func(T) string) func([]byte) (string, bool) {
	writable, _ := seqfile.WritableFor[T]() // each of these types has one
	return func(raw []byte) (string, bool) {
		value, ok := writable.Parse(raw)
		return format(value), ok
	}
}

func printedVLong(raw []byte) (string, bool) {
	n, size := java.VLong(raw)
	return strconv.FormatInt(n, 10), size > 0 && size == len(raw)
}
