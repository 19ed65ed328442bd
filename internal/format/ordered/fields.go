package ordered

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"fmt"
	"math/bits"
	"reflect"
	"strings"
	"unsafe"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
)

// A field encodes the value at a pointer so that it shows its own end. Parse sets all of the
// value, and returns the bytes that follow.
type field struct {
	append func(dst []byte, p unsafe.Pointer) []byte
	parse  func(b []byte, p unsafe.Pointer) []byte
	flat   bool
}

func compile(t reflect.Type, enclosing map[reflect.Type]bool) (field, error) {
	if enclosing[t] {
		return field{}, fmt.Errorf("the type %v contains itself, so it cannot be a key or a value", t)
	}
	enclosing[t] = true
	defer delete(enclosing, t)
	switch kind := t.Kind(); {
	case marshals(t):
		return marshaled(t), nil
	case kind == reflect.String:
		return stringField(), nil
	case isBytes(t):
		return bytesField(), nil
	case kind >= reflect.Int && kind <= reflect.Int64:
		return map[uintptr]field{1: integer[int8](), 2: integer[int16](), 4: integer[int32](), 8: integer[int64]()}[t.Size()], nil
	case kind == reflect.Bool, kind >= reflect.Uint && kind <= reflect.Uint64:
		return map[uintptr]field{1: integer[uint8](), 2: integer[uint16](), 4: integer[uint32](), 8: integer[uint64]()}[t.Size()], nil
	case kind == reflect.Float32:
		return float[uint32](), nil
	case kind == reflect.Float64:
		return float[uint64](), nil
	case kind == reflect.Struct, kind == reflect.Array:
		return compound(t, enclosing)
	case kind == reflect.Slice:
		element, err := compile(t.Elem(), enclosing)
		return slice(t, element), err
	}
	return field{}, fmt.Errorf("a %v cannot be part of a key or a value: use numbers, strings, and slices and structs of them, "+
		"or give the type MarshalBinary and UnmarshalBinary", t)
}

// integer writes a byte for sign and length, and then only the bytes that matter.
func integer[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64]() field {
	const zero = 0x80
	return field{
		flat: true,
		append: func(dst []byte, p unsafe.Pointer) []byte {
			v := *(*T)(p)
			size := (bits.Len64(uint64(v)) + 7) / 8
			head := zero + size
			if v < 0 {
				size = (bits.Len64(^uint64(v)) + 7) / 8
				head = zero - 1 - size
			}
			return binary.BigEndian.AppendUint64(append(dst, byte(head)), uint64(v)<<(64-8*size))[:len(dst)+1+size]
		},
		parse: func(b []byte, p unsafe.Pointer) []byte {
			size, v := int(b[0])-zero, uint64(0)
			if size < 0 {
				size, v = -size-1, ^v
			}
			for _, c := range b[1 : 1+size] {
				v = v<<8 | uint64(c)
			}
			*(*T)(p) = T(v)
			return b[1+size:]
		},
	}
}

// float flips the sign bit, and the others too if it was set. As in Java, -0 comes before 0.
func float[Bits uint32 | uint64]() field {
	asInteger, sign := integer[Bits](), ^(^Bits(0) >> 1)
	held := new(Bits)
	return field{
		flat: true,
		append: func(dst []byte, p unsafe.Pointer) []byte {
			if *held = *(*Bits)(p) ^ sign; *held&sign == 0 {
				*held ^= ^sign
			}
			return asInteger.append(dst, unsafe.Pointer(held))
		},
		parse: func(b []byte, p unsafe.Pointer) []byte {
			b = asInteger.parse(b, p)
			v := (*Bits)(p)
			if *v ^= sign; *v&sign != 0 {
				*v ^= ^sign
			}
			return b
		},
	}
}

// AppendEscaped writes 00 as 00 FF, and ends with 00 00, so that s sorts as itself whatever follows.
func AppendEscaped(dst []byte, s string) []byte {
	for {
		i := strings.IndexByte(s, 0)
		if i < 0 {
			return append(append(dst, s...), 0, 0)
		}
		dst, s = append(append(dst, s[:i]...), 0, 0xFF), s[i+1:]
	}
}

func parseEscaped(b []byte) (value, rest []byte) {
	for {
		i := bytes.IndexByte(b, 0)
		switch {
		case b[i+1] != 0:
			value, b = append(value, b[:i+1]...), b[i+2:]
		case value == nil:
			return b[:i:i], b[i+2:]
		default:
			return append(value, b[:i]...), b[i+2:]
		}
	}
}

func stringField() field {
	return field{
		append: func(dst []byte, p unsafe.Pointer) []byte { return AppendEscaped(dst, *(*string)(p)) },
		parse: func(b []byte, p unsafe.Pointer) []byte {
			value, rest := parseEscaped(b)
			*(*string)(p) = chunk.String(value)
			return rest
		},
	}
}

func bytesField() field {
	return field{
		append: func(dst []byte, p unsafe.Pointer) []byte { return AppendEscaped(dst, chunk.String(*(*[]byte)(p))) },
		parse: func(b []byte, p unsafe.Pointer) (rest []byte) {
			*(*[]byte)(p), rest = parseEscaped(b)
			return rest
		},
	}
}

func compound(t reflect.Type, enclosing map[reflect.Type]bool) (field, error) {
	type part struct {
		field
		offset uintptr
	}
	var parts []part
	flat := true
	add := func(t reflect.Type, offset uintptr, count int) error {
		f, err := compile(t, enclosing)
		for i := 0; i < count && t.Size() > 0; i++ {
			parts = append(parts, part{f, offset + uintptr(i)*t.Size()})
		}
		flat = flat && f.flat
		return err
	}
	var err error
	if t.Kind() == reflect.Array {
		err = add(t.Elem(), 0, t.Len())
	}
	for i := 0; t.Kind() == reflect.Struct && i < t.NumField() && err == nil; i++ {
		err = add(t.Field(i).Type, t.Field(i).Offset, 1)
	}
	return field{
		flat: flat,
		append: func(dst []byte, p unsafe.Pointer) []byte {
			for i := range parts {
				dst = parts[i].append(dst, unsafe.Add(p, parts[i].offset))
			}
			return dst
		},
		parse: func(b []byte, p unsafe.Pointer) []byte {
			for i := range parts {
				b = parts[i].parse(b, unsafe.Add(p, parts[i].offset))
			}
			return b
		},
	}, err
}

// slice writes 01 before each element, and ends with 00. An empty slice comes back as nil.
func slice(t reflect.Type, element field) field {
	type header struct {
		data     unsafe.Pointer
		len, cap int
	}
	size := int(t.Elem().Size())
	return field{
		append: func(dst []byte, p unsafe.Pointer) []byte {
			s := (*header)(p)
			for i := range s.len {
				dst = element.append(append(dst, 1), unsafe.Add(s.data, i*size))
			}
			return append(dst, 0)
		},
		parse: func(b []byte, p unsafe.Pointer) []byte {
			s := (*header)(p)
			for *s = (header{}); b[0] != 0; s.len++ {
				if s.len == s.cap {
					reflect.NewAt(t, p).Elem().Grow(4) // only reflection can allocate memory of the right type
				}
				b = element.parse(b[1:], unsafe.Add(s.data, s.len*size))
			}
			return b[1:]
		},
	}
}

type marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// marshals reports whether a type encodes itself. A struct that embeds such a type gets its
// methods, which would drop the other fields, so it does not count.
func marshals(t reflect.Type) bool {
	if t.Kind() == reflect.Struct && t.NumField() > 1 {
		for f := range t.Fields() {
			if f.Anonymous && reflect.PointerTo(f.Type).Implements(reflect.TypeFor[marshaler]()) {
				return false
			}
		}
	}
	return reflect.PointerTo(t).Implements(reflect.TypeFor[marshaler]())
}

// marshaled orders values by what MarshalBinary returns. An error from the type is a panic.
func marshaled(t reflect.Type) field {
	return field{
		append: func(dst []byte, p unsafe.Pointer) []byte {
			data, err := reflect.NewAt(t, p).Interface().(marshaler).MarshalBinary()
			if err != nil {
				panic(err)
			}
			return AppendEscaped(dst, chunk.String(data))
		},
		parse: func(b []byte, p unsafe.Pointer) []byte {
			data, rest := parseEscaped(b)
			target := reflect.NewAt(t, p)
			target.Elem().SetZero()
			if err := target.Interface().(marshaler).UnmarshalBinary(data); err != nil {
				panic(err)
			}
			return rest
		},
	}
}
