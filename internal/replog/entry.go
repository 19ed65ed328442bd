package replog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"
)

// An entry's data, with fixed-width numbers big-endian:
//
//	format(1) version(1) time(8) node boot sequence after call client-length (uvarints) client command
//
// Format 2 has the attempt, another uvarint, before the client's length. Only a call that was sent again needs it.
// The time has a fixed place so that the leader can stamp it without decoding.
const (
	entryFormat = 1
	retryFormat = 2
	timeOffset  = 2
	fixedLength = timeOffset + 8
)

// position orders one node's proposals.
type position struct{ boot, sequence uint64 }

func (p position) after(q position) bool {
	return p.boot > q.boot || p.boot == q.boot && p.sequence > q.sequence
}

// envelope is a proposal as the log holds it.
type envelope struct {
	Proposal
	time int64 // nanoseconds since 1970
	node uint64
	position
	// follows is the sequence number of the same node's previous proposal that
	// was still waiting, or 0. The envelope is skipped if that one was lost.
	follows uint64
	attempt uint64 // rpc.Call's
}

func (e *envelope) encode() []byte {
	b := make([]byte, fixedLength, fixedLength+32+len(e.Call.Client)+len(e.Command))
	b[0], b[1] = entryFormat, e.Version
	b = encodeNumbers(b, e.node, e.boot, e.sequence, e.follows, uint64(uint32(e.Call.ID)))
	if e.attempt > 0 {
		b[0] = retryFormat
		b = encodeNumbers(b, e.attempt)
	}
	b = encodeNumbers(b, uint64(len(e.Call.Client)))
	return append(append(b, e.Call.Client...), e.Command...)
}

func stampEntry(data []byte, now time.Time) {
	if len(data) >= fixedLength {
		binary.BigEndian.PutUint64(data[timeOffset:], uint64(now.UnixNano()))
	}
}

var errMalformed = errors.New("malformed record")

func decodeEnvelope(b []byte) (envelope, error) {
	if len(b) < fixedLength {
		return envelope{}, errMalformed
	}
	if b[0] != entryFormat && b[0] != retryFormat {
		return envelope{}, fmt.Errorf("its format is %d and this program reads up to format %d; upgrade this node", b[0], retryFormat)
	}
	e := envelope{Version: b[1], time: int64(binary.BigEndian.Uint64(b[timeOffset:]))}
	var call, clientLength uint64
	rest, err := decodeNumbers(b[fixedLength:], &e.node, &e.boot, &e.sequence, &e.follows, &call)
	if err == nil && b[0] == retryFormat {
		rest, err = decodeNumbers(rest, &e.attempt)
	}
	if err == nil {
		rest, err = decodeNumbers(rest, &clientLength)
	}
	if err != nil || clientLength > uint64(len(rest)) {
		return envelope{}, errMalformed
	}
	e.Call, e.Command = Call{Client: rest[:clientLength], ID: int32(call)}, rest[clientLength:]
	return e, nil
}

func encodeNumbers(b []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	return b
}

func decodeNumbers(b []byte, numbers ...*uint64) (rest []byte, err error) {
	for _, n := range numbers {
		var size int
		if *n, size = binary.Uvarint(b); size <= 0 {
			return nil, errMalformed
		}
		b = b[size:]
	}
	return b, nil
}
