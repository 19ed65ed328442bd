package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// ErrTooLong is for a packet whose length is over its reader's limit.
var ErrTooLong = errors.New("a packet is too long")

// ReadPacket returns the body of the next packet, in bytes of its own.
func ReadPacket(in io.Reader, limit uint32) (Reader, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(in, prefix[:]); err != nil {
		return Reader{}, err
	}
	length := binary.BigEndian.Uint32(prefix[:])
	if length > limit {
		return Reader{}, ErrTooLong
	}
	body, err := ReadBody(in, int(length))
	if err != nil {
		return Reader{}, err
	}
	return NewReader(body), nil
}

// ReadBody allocates as the bytes arrive, so a length alone reserves little.
func ReadBody(in io.Reader, length int) (body []byte, err error) {
	for len(body) < length && err == nil {
		step := min(length-len(body), max(len(body), 64<<10))
		body = slices.Grow(body, step)[:len(body)+step]
		_, err = io.ReadFull(in, body[len(body)-step:])
	}
	return body, err
}
