package text

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxField bounds a field's number, and so what a short spec can make of a line.
const maxField = 1<<16 - 1

// A Selection picks the fields of a line that make a key and a value.
type Selection struct {
	separator  string
	key, value []span
}

// A span is the fields from first to last, or to the end of the line if last is negative.
type span struct{ first, last int }

// ParseSelection reads KEY:VALUE, each a comma-separated list of N, N-M, -M and N-, counting from 0.
func ParseSelection(separator, spec string) (s Selection, err error) {
	if s.separator = separator; separator == "" {
		return s, errors.New("the separator of fields is empty: give one such as a tab")
	}
	key, value, _ := strings.Cut(spec, ":")
	var badKey, badValue error
	s.key, badKey = parseSpans(key)
	s.value, badValue = parseSpans(value)
	if badKey != nil || badValue != nil {
		return s, fmt.Errorf("%q selects no fields: write it as 4,0-1:2,5- with numbers up to %d", spec, maxField)
	}
	return s, nil
}

func parseSpans(list string) (spans []span, err error) {
	for item := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' }) {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		first, err := strconv.ParseUint(cmp.Or(from, "0"), 10, 16)
		s := span{int(first), int(first)}
		if isRange && to == "" {
			s.last = -1
		} else if isRange && err == nil {
			var last uint64
			last, err = strconv.ParseUint(to, 10, 16)
			s.last = int(last)
		}
		if err != nil {
			return nil, err
		}
		spans = append(spans, s)
	}
	return spans, nil
}

// Apply returns a line's key and value. With no fields for a key, those of the value make it.
func (s Selection) Apply(line string) (key, value string) {
	fields := strings.Split(line, s.separator)
	if len(s.key) == 0 {
		return s.join(fields, s.value), ""
	}
	return s.join(fields, s.key), s.join(fields, s.value)
}

func (s Selection) join(fields []string, spans []span) string {
	var joined strings.Builder
	separator := ""
	for _, span := range spans {
		if span.last < 0 {
			span.last = len(fields) - 1
		}
		for i := span.first; i <= span.last; i++ {
			if joined.WriteString(separator); i < len(fields) {
				joined.WriteString(fields[i])
			}
			separator = s.separator
		}
	}
	return joined.String()
}
