package streaming

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
	"github.com/hyrax-data/hyrax/internal/format/ordered"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// A keySpec is one -k option, as sort has them. Fields and characters count from 1, and an end of 0 is the last.
type keySpec struct {
	firstField, firstChar, lastField, lastChar int
	numeric, reverse                           bool
}

// keyFields picks parts of a key, as Hadoop's KeyFieldBasedPartitioner and KeyFieldBasedComparator do.
type keyFields struct {
	separator []byte
	specs     []keySpec
}

var specPattern = regexp.MustCompile(`^(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?$`)

// readKeyFields takes the options in a setting. With none, there is no spec.
func readKeyFields(settings mapreduce.Settings, key string) (keyFields, error) {
	separator, _ := settings.Lookup("mapreduce.map.output.key.field.separator")
	specs, err := parseKeySpecs(settings.String(key, ""))
	if err != nil {
		err = fmt.Errorf("the setting %s: %w; give -n, -r, and any of -kFIELD[.CHAR][nr][,FIELD[.CHAR][nr]]", key, err)
	}
	return keyFields{[]byte(cmp.Or(separator, "\t")), specs}, err
}

func parseKeySpecs(options string) (specs []keySpec, err error) {
	whole, words := keySpec{firstField: 1, firstChar: 1}, strings.Fields(options)
	for i := 0; i < len(words); i++ {
		text, isKey := strings.CutPrefix(words[i], "-k")
		if !isKey {
			if flags, isFlag := strings.CutPrefix(text, "-"); !isFlag || flags == "" || strings.Trim(flags, "nr") != "" {
				return nil, fmt.Errorf("there is no option %.40q", text)
			}
			whole.take(text)
			continue
		}
		if text == "" && i+1 < len(words) {
			i, text = i+1, words[i+1]
		}
		parts := specPattern.FindStringSubmatch(text)
		number := func(part int, otherwise string) int {
			n, _ := strconv.Atoi(cmp.Or(parts[part], otherwise)) // it is a few digits
			return n
		}
		if parts == nil || number(1, "") == 0 || number(2, "1") == 0 {
			return nil, fmt.Errorf("%.40q is no key", "-k"+text)
		}
		specs = append(specs, keySpec{firstField: number(1, ""), firstChar: number(2, "1"), lastField: number(4, "0"), lastChar: number(5, "0")})
		specs[len(specs)-1].take(parts[3] + parts[6])
	}
	for i := range specs {
		if s := &specs[i]; !s.numeric && !s.reverse {
			s.numeric, s.reverse = whole.numeric, whole.reverse
		}
	}
	if len(specs) == 0 && len(words) > 0 {
		specs = append(specs, whole)
	}
	return specs, nil
}

func (s *keySpec) take(flags string) {
	s.numeric, s.reverse = s.numeric || strings.Contains(flags, "n"), s.reverse || strings.Contains(flags, "r")
}

// fieldStart returns where a field begins, or -1 if the key has fewer.
func (f keyFields) fieldStart(key []byte, field int) (start int) {
	for range field - 1 {
		i := bytes.Index(key[start:], f.separator)
		if i < 0 {
			return -1
		}
		start += i + len(f.separator)
	}
	return start
}

// part reports false if the key ends before the part would begin.
func (f keyFields) part(key []byte, s keySpec) ([]byte, bool) {
	start, end := f.fieldStart(key, s.firstField), len(key)
	if start < 0 || start+s.firstChar > len(key) {
		return nil, false
	}
	start += s.firstChar - 1
	if last := f.fieldStart(key, s.lastField); s.lastField > 0 && last >= 0 {
		if s.lastChar > 0 {
			end = min(end, last+s.lastChar)
		} else if i := bytes.Index(key[last:], f.separator); i >= 0 {
			end = last + i
		}
	}
	return key[start:max(start, end)], true
}

func (f keyFields) partition(key []byte, n int) int {
	text, hash := java.RepairUTF8(chunk.String(key)), int32(0)
	if len(f.specs) == 0 {
		for _, unit := range utf16.Encode([]rune(text)) {
			hash = 31*hash + int32(unit)
		}
	}
	for _, s := range f.specs {
		part, _ := f.part(chunk.Bytes(text), s)
		hash = java.ExtendHash(hash, part)
	}
	return java.Partition(hash, n)
}

// appendSortable appends bytes that sort as the specs say, and then the key and its length. So the sorter compares only bytes.
func (f keyFields) appendSortable(dst, key []byte) []byte {
	for _, s := range f.specs {
		start := len(dst)
		switch part, present := f.part(key, s); {
		case !present:
			dst = append(dst, 0)
		case s.numeric:
			dst = appendNumber(dst, part)
		default:
			dst = ordered.AppendEscaped(append(dst, 1), chunk.String(part))
		}
		if s.reverse {
			invert(dst[start:])
		}
	}
	return binary.BigEndian.AppendUint32(append(dst, key...), uint32(len(key)))
}

// plainKey reverses appendSortable.
func plainKey(sortable []byte) []byte {
	end := len(sortable) - 4
	return sortable[end-int(binary.BigEndian.Uint32(sortable[end:])) : end : end]
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// appendNumber takes the decimal number that text begins with, of any length, or else zero.
func appendNumber(dst, text []byte) []byte {
	const negative, zero, positive, long = 1, 2, 3, 255
	digits := func(b []byte) []byte { return b[:len(b)-len(bytes.TrimLeft(b, "0123456789"))] }
	text, isNegative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction := digits(text), []byte(nil)
	if rest, has := bytes.CutPrefix(text[len(whole):], []byte(".")); has {
		fraction = bytes.TrimRight(digits(rest), "0")
	}
	if whole = bytes.TrimLeft(whole, "0"); len(whole)+len(fraction) == 0 {
		return append(dst, zero)
	}
	start := len(dst)
	if dst = append(dst, positive, byte(min(len(whole), long))); len(whole) >= long {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(whole)))
	}
	if dst = append(append(append(dst, whole...), fraction...), 0); isNegative {
		invert(dst[start:])
		dst[start] = negative
	}
	return dst
}
