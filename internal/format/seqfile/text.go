package seqfile

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
	"github.com/hyrax-data/hyrax/internal/java"
)

// EachAsText is Each for any of Hadoop's text, bytes and numbers, as Java prints them. With raw, text and bytes stay as they are.
func EachAsText(r *Reader, raw bool, yield func(key, value string) bool) error {
	asText := func(class string) Writable[string] {
		name := strings.TrimPrefix(class, ClassPrefix)
		if parse := rawWritables[name]; raw && parse != nil {
			return Writable[string]{Class: class, Parse: parse}
		}
		return Writable[string]{Class: class, Parse: writables[name]}
	}
	keys, values := asText(r.KeyClass), asText(r.ValueClass)
	if keys.Parse == nil || values.Parse == nil {
		return fmt.Errorf("it holds %s and %s, and only Hadoop's text, bytes and numbers can be printed", r.KeyClass, r.ValueClass)
	}
	return Each(r, keys, values, yield)
}

var rawWritables = map[string]func([]byte) (string, bool){"Text": parseText, "BytesWritable": printed(chunk.String)}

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
	writable, _ := WritableFor[T]() // each of these types has one
	return func(raw []byte) (string, bool) {
		value, ok := writable.Parse(raw)
		return format(value), ok
	}
}

func printedVLong(raw []byte) (string, bool) {
	n, size := java.VLong(raw)
	return strconv.FormatInt(n, 10), size > 0 && size == len(raw)
}
