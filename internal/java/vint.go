package java

import "math/bits"

// AppendVLong appends v in the encoding of Hadoop's WritableUtils: one byte for -112 to 127,
// else a byte that gives sign and length, then the magnitude with its high byte first.
func AppendVLong(dst []byte, v int64) []byte {
	if v >= -112 && v <= 127 {
		return append(dst, byte(v))
	}
	marker := -112
	if v < 0 {
		v, marker = ^v, -120
	}
	size := (bits.Len64(uint64(v)) + 7) / 8
	dst = append(dst, byte(marker-size))
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(v>>(8*i)))
	}
	return dst
}

// VLong decodes the integer at the start of b and returns its size, which is 0 if b is too short.
func VLong(b []byte) (v int64, size int) {
	if len(b) == 0 {
		return 0, 0
	}
	size = vlongSize(b[0])
	if size == 1 {
		return int64(int8(b[0])), 1
	}
	if len(b) < size {
		return 0, 0
	}
	for _, c := range b[1:size] {
		v = v<<8 | int64(c)
	}
	if int8(b[0]) < -120 {
		v = ^v
	}
	return v, size
}

func vlongSize(first byte) int {
	switch marker := int(int8(first)); {
	case marker >= -112:
		return 1
	case marker < -120:
		return -119 - marker
	default:
		return -111 - marker
	}
}

// AppendText appends s as Hadoop serializes a Text: its length, then its bytes.
func AppendText[T string | []byte](dst []byte, s T) []byte {
	return append(AppendVLong(dst, int64(len(s))), s...)
}

// ParseText reverses AppendText, and reports whether b is exactly one Text.
func ParseText(b []byte) ([]byte, bool) {
	length, n := VLong(b)
	return b[n:], n > 0 && length == int64(len(b)-n)
}
