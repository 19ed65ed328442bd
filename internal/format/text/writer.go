package text

import (
	"fmt"
	"io"
	"strconv"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// Appender returns the function that writes a T as a field of a line: strings and bytes as they
// are, and anything else as package fmt prints it. For struct{}, which is no field, it returns nil.
func Appender[T any]() func(dst []byte, v T) []byte {
	var fast any
	switch any((*T)(nil)).(type) {
	case *struct{}:
		return nil
	case *string:
		fast = func(dst []byte, v string) []byte { return append(dst, v...) }
	case *[]byte:
		fast = func(dst, v []byte) []byte { return append(dst, v...) }
	case *int:
		fast = appendInt[int]
	case *int32:
		fast = appendInt[int32]
	case *int64:
		fast = appendInt[int64]
	case *uint64:
		fast = func(dst []byte, v uint64) []byte { return strconv.AppendUint(dst, v, 10) }
	case *float64:
		fast = func(dst []byte, v float64) []byte { return strconv.AppendFloat(dst, v, 'g', -1, 64) }
	}
	if appender, ok := fast.(func([]byte, T) []byte); ok {
		return appender
	}
	return func(dst []byte, v T) []byte { return fmt.Append(dst, v) }
}

func appendInt[T int | int32 | int64](dst []byte, v T) []byte {
	return strconv.AppendInt(dst, int64(v), 10)
}

// A Writer writes records as Hadoop's TextOutputFormat does.
type Writer[K, V any] struct {
	out         io.Writer
	separator   string
	appendKey   func([]byte, K) []byte
	appendValue func([]byte, V) []byte
	lines       []byte
}

// NewWriter returns a Writer that leaves out a field whose appender is nil.
func NewWriter[K, V any](out io.Writer, settings conf.Settings, key func([]byte, K) []byte, value func([]byte, V) []byte) *Writer[K, V] {
	separator, given := settings.Lookup("mapreduce.output.textoutputformat.separator")
	if !given {
		separator = "\t"
	}
	if key == nil || value == nil {
		separator = ""
	}
	return &Writer[K, V]{out: out, separator: separator, appendKey: key, appendValue: value}
}

// Write adds a line.
func (w *Writer[K, V]) Write(key K, value V) error {
	lines := w.lines
	if w.appendKey != nil {
		lines = append(w.appendKey(lines, key), w.separator...)
	}
	if w.appendValue != nil {
		lines = w.appendValue(lines, value)
	} else if w.appendKey == nil {
		return nil
	}
	lines = append(lines, '\n')
	if w.lines = lines; len(lines) < 16<<10 {
		return nil
	}
	return w.Flush()
}

// Flush writes the lines that are buffered.
func (w *Writer[K, V]) Flush() error {
	_, err := w.out.Write(w.lines)
	w.lines = w.lines[:0]
	return err
}
