// Package wire carries plain structs over a stream, each as a length (4 bytes, big-endian)
// and then CBOR. Fields are matched by name, so a later release may add some.
package wire

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/hyrax-data/hyrax/internal/rpc"
)

// Write sends one message.
func Write(w io.Writer, message any) error {
	body, err := rpc.Encode(message)
	if err != nil {
		return err
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), uint32(len(body)))
	_, err = w.Write(append(frame, body...))
	return err
}

// Read receives one message of at most limit bytes. It returns io.EOF only between messages.
func Read[T any](r io.Reader, limit int) (*T, error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(head[:]))
	if size > int64(limit) {
		return nil, fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, fmt.Errorf("a message is cut short: %s", err.Error())
	}
	message := new(T)
	if err := rpc.Decode(body, message); err != nil {
		return nil, fmt.Errorf("a message is malformed: %s", err.Error())
	}
	return message, nil
}
