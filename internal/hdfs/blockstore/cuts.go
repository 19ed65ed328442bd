package blockstore

import (
	"encoding/binary"
	"fmt"
	"math"
)

// maxCuts is how many a replica tells apart. Of more, the oldest two become one that vouches for less.
const maxCuts = 64

// Cuts says what a replica has lost of its earlier versions, whose readers must not get other bytes in their place.
// It is a run of varints, so that it can be compared: each cut's stamp and the length that it left, both rising.
// A cut hides the earlier ones that left as much. The zero value is no loss.
type Cuts string

// MarshalBinary lets encoders carry bytes that are not text.
func (cuts Cuts) MarshalBinary() ([]byte, error) { return []byte(cuts), nil }

// UnmarshalBinary refuses what With cannot have made.
func (cuts *Cuts) UnmarshalBinary(data []byte) error {
	if _, ok := Cuts(data).parse(); !ok {
		return fmt.Errorf("%w: a malformed list of cuts", ErrCorrupt)
	}
	*cuts = Cuts(data)
	return nil
}

type cut struct {
	stamp  uint64
	length int64
}

func (cuts Cuts) parse() (list []cut, ok bool) {
	in := fields{rest: []byte(cuts)}
	for len(in.rest) > 0 && !in.bad {
		list = append(list, cut{in.next(math.MaxUint64), int64(in.next(MaxLength))})
	}
	return list, in.ok() && len(list) <= maxCuts
}

func encodeCuts(list []cut) Cuts {
	var encoded []byte
	for _, c := range list {
		encoded = binary.AppendUvarint(binary.AppendUvarint(encoded, c.stamp), uint64(c.length))
	}
	return Cuts(encoded)
}

// Spared returns how many bytes of the version with a stamp no later cut has touched.
func (cuts Cuts) Spared(stamp uint64) int64 {
	list, _ := cuts.parse()
	for _, c := range list {
		if c.stamp > stamp {
			return c.length
		}
	}
	return MaxLength
}

// With adds the latest cut.
func (cuts Cuts) With(stamp uint64, length int64) Cuts {
	list, _ := cuts.parse()
	for len(list) > 0 && list[len(list)-1].length >= length {
		list = list[:len(list)-1]
	}
	if list = append(list, cut{stamp, length}); len(list) > maxCuts {
		list[1].length, list = list[0].length, list[1:]
	}
	return encodeCuts(list)
}

// upTo leaves out those that came after a version.
func (cuts Cuts) upTo(stamp uint64) Cuts {
	list, _ := cuts.parse()
	for len(list) > 0 && list[len(list)-1].stamp > stamp {
		list = list[:len(list)-1]
	}
	return encodeCuts(list)
}
