package checksum

import (
	"errors"
	"fmt"
	"testing"
)

func TestKnownValues(t *testing.T) {
	for kind, want := range map[Type]string{CRC32: "cbf43926cbf43926", CRC32C: "e3069283e3069283"} {
		if got := fmt.Sprintf("%x", Scheme{kind, 9}.Append(nil, []byte("123456789123456789"))); got != want {
			t.Errorf("type %d: got %s, want %s", kind, got, want)
		}
	}
}

func TestVerifyFindsTheChunk(t *testing.T) {
	data := make([]byte, 1100)
	sums := Default.Append(nil, data)
	if err := Default.Verify(512, data, sums); err != nil {
		t.Fatal(err)
	}
	short := Default.Verify(512, data, sums[:8])
	data[1099]++
	for _, err := range []error{short, Default.Verify(512, data, sums)} {
		if mismatch, ok := errors.AsType[*MismatchError](err); !ok || mismatch.Offset != 1536 {
			t.Errorf("got %v", err)
		}
	}
}

func TestACompositeIsTheCRCOfTheWhole(t *testing.T) {
	data := make([]byte, 5000)
	for i := range data {
		data[i] = byte(i * i >> 3)
	}
	for _, scheme := range []Scheme{Default, {Type: CRC32, Chunk: 7}} {
		for _, split := range []int{0, 1, 512, 4999} {
			crc := Composite{Type: scheme.Type}
			crc.AddChunks(scheme.Append(nil, data[:split]), scheme.Chunk, int64(split))
			if crc.Add(scheme.Extend(0, data[split:]), int64(len(data)-split)); crc.Sum != scheme.Extend(0, data) {
				t.Errorf("%v, split at %d: got %x", scheme, split, crc.Sum)
			}
		}
	}
}
