package rpc

import (
	"io"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// maxElements bounds each slice and map of a native message.
const maxElements = 1 << 21

var nativeModes = sync.OnceValues(func() (cbor.EncMode, cbor.DecMode) {
	encoder, err := cbor.EncOptions{Sort: cbor.SortBytewiseLexical, Time: cbor.TimeRFC3339NanoUTC}.EncMode()
	if err != nil {
		panic(err)
	}
	decoder, err := cbor.DecOptions{MaxArrayElements: maxElements, MaxMapPairs: maxElements, UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	if err != nil {
		panic(err)
	}
	return encoder, decoder
})

// Encode gives a value's exported fields as deterministic CBOR. Fields are matched by name
// and unknown ones are skipped, so a later release may add a field but not rename one.
func Encode(value any) ([]byte, error) {
	encoder, _ := nativeModes()
	return encoder.Marshal(value)
}

// Decode reverses Encode.
func Decode(data []byte, value any) error {
	_, decoder := nativeModes()
	return decoder.Unmarshal(data, value)
}

// NewEncoder writes a stream of values as Encode gives them.
func NewEncoder(w io.Writer) *cbor.Encoder {
	encoder, _ := nativeModes()
	return encoder.NewEncoder(w)
}

// NewDecoder reads what NewEncoder writes.
func NewDecoder(r io.Reader) *cbor.Decoder {
	_, decoder := nativeModes()
	return decoder.NewDecoder(r)
}
