package text

import (
	"fmt"
	"io"
)

// A Range is a split of a file.
type Range struct{ Start, Length int64 }

// CutEvery returns splits of n lines each, and an error if there would be more than limit.
func CutEvery(file io.Reader, n, limit int, options Options) (splits []Range, err error) {
	lines, width := NewReader(file, options), int64(max(1, len(options.Delimiter)))
	for count := 0; ; count++ {
		offset, _, ok := lines.Next()
		start := max(0, offset-width) // a line goes with the delimiter before it
		if !ok {
			start = lines.Offset()
		} else if count%n != 0 || count > 0 && start == 0 {
			continue
		}
		if len(splits) > 0 {
			splits[len(splits)-1].Length = start - splits[len(splits)-1].Start
		}
		if !ok {
			return splits, lines.Err()
		} else if len(splits) >= limit {
			return nil, fmt.Errorf("it makes over %d tasks: give each more lines", limit)
		}
		splits = append(splits, Range{Start: start})
	}
}
