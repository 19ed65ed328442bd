package streaming

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// An aggregator reduces a key's values to one, or unless final to fewer that it can take again.
type aggregator func(values iter.Seq[[]byte], final bool, emit func(string)) error

// aggregators are by the names of Hadoop's, in lower case.
var aggregators = map[string]aggregator{
	"longvaluesum":   folding(parseLong, func(a, b int64) int64 { return a + b }, formatLong),
	"longvaluemax":   folding(parseLong, func(a, b int64) int64 { return max(a, b) }, formatLong),
	"longvaluemin":   folding(parseLong, func(a, b int64) int64 { return min(a, b) }, formatLong),
	"doublevaluesum": folding(parseDouble, func(a, b float64) float64 { return a + b }, formatDouble),
	"stringvaluemax": extreme(+1),
	"stringvaluemin": extreme(-1),
	"uniqvaluecount": countUnique,
	"valuehistogram": histogram,
}

// aggregate is -reducer aggregate, or its combiner. A key is FUNCTION:NAME.
func aggregate(final bool) reduceFunc {
	return func(_ *mapreduce.Task, all groups, emit emitter) error {
		for key, values := range all {
			function, name, named := bytes.Cut(key, []byte(":"))
			run := aggregators[strings.ToLower(chunk.String(function))]
			if run == nil || !named {
				return fmt.Errorf("aggregate cannot take the key %.200q: begin it with LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, "+
					"StringValueMax, StringValueMin, UniqValueCount or ValueHistogram, and a colon", key)
			}
			emitted := key
			if final {
				emitted = chunk.Bytes(java.RepairUTF8(chunk.String(name)))
			}
			if err := run(values.All(), final, func(value string) { emit(emitted, chunk.Bytes(value)) }); err != nil {
				return fmt.Errorf("aggregate at the key %.200q: %w", key, err)
			}
		}
		return nil
	}
}

func parseLong(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		err = fmt.Errorf("%.200q is not a whole number of 64 bits", text)
	}
	return n, err
}

func parseDouble(text string) (float64, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil && !math.IsInf(x, 0) {
		return 0, fmt.Errorf("%.200q is not a number", text)
	}
	return x, nil
}

func formatLong(n int64) string     { return strconv.FormatInt(n, 10) }
func formatDouble(x float64) string { return java.FormatFloat(x, 64) }

func folding[T any](parse func(string) (T, error), fold func(a, b T) T, format func(T) string) aggregator {
	return func(values iter.Seq[[]byte], _ bool, emit func(string)) error {
		var total T
		first := true
		for value := range values {
			next, err := parse(chunk.String(value))
			if err != nil {
				return err
			}
			if !first {
				next = fold(total, next)
			}
			total, first = next, false
		}
		emit(format(total))
		return nil
	}
}

// extreme keeps the string that is furthest in one direction of Java's order, which is that of UTF-16.
func extreme(direction int) aggregator {
	return folding(func(text string) ([]uint16, error) { return utf16.Encode([]rune(java.RepairUTF8(text))), nil }, func(a, b []uint16) []uint16 {
		if slices.Compare(b, a) == direction {
			return b
		}
		return a
	}, func(units []uint16) string { return string(utf16.Decode(units)) })
}

// tally counts each distinct value, and keeps none of the reader's buffers.
type tally map[string]*int64

func (t tally) add(value []byte, n int64) {
	text := java.RepairUTF8(chunk.String(value))
	if count := t[text]; count != nil {
		*count += n
	} else {
		t[strings.Clone(text)] = new(n)
	}
}

func countUnique(values iter.Seq[[]byte], final bool, emit func(string)) error {
	seen := tally{}
	for value := range values {
		seen.add(value, 1)
	}
	if final {
		emit(strconv.Itoa(len(seen)))
		return nil
	}
	for _, value := range slices.Sorted(maps.Keys(seen)) {
		emit(value)
	}
	return nil
}

// histogram takes values that may end with a tab and a count. It gives how many are distinct, and then the
// least, median, greatest and mean of their counts, and the standard deviation.
func histogram(values iter.Seq[[]byte], final bool, emit func(string)) (err error) {
	seen := tally{}
	for value := range values {
		n := int64(1)
		if tab := bytes.LastIndexByte(value, '\t'); tab >= 0 {
			if n, err = parseLong(chunk.String(value[tab+1:])); err != nil {
				return err
			}
			value = value[:tab]
		}
		seen.add(value, n)
	}
	if !final {
		for _, value := range slices.Sorted(maps.Keys(seen)) {
			emit(value + "\t" + formatLong(*seen[value]))
		}
		return nil
	}
	var counts []int64
	var total int64
	for _, count := range seen {
		counts, total = append(counts, *count), total+*count
	}
	slices.Sort(counts)
	size := len(counts)
	mean, squares := float64(total)/float64(size), 0.0
	for _, count := range counts {
		squares += float64((float64(count) - mean) * (float64(count) - mean)) // rounded before the sum, as in Java
	}
	emit(fmt.Sprintf("%d\t%d\t%d\t%d\t%s\t%s", size, counts[0], counts[size/2], counts[size-1], formatDouble(mean), formatDouble(math.Sqrt(squares/float64(size)))))
	return nil
}
