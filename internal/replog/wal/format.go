package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"go.etcd.io/raft/v3/raftpb"
)

// A segment is a header, then frames, then zeros or what an earlier use of the
// file left behind. Fixed-width numbers are big-endian.
//
//	header: magic(8) version(4) number(8) salt(8) previousEnd(8) crc(4)
//	frame:  salt(8) crc(4) length(4) body
//	body:   flags term vote commit boot first {term type length data}...  (uvarints)
//
// The salt is drawn anew each time a file becomes a segment, so neither stale
// frames nor users' bytes pass for frames. previousEnd is where the frames of
// the segment before end, so that a loss there is noticed.
const (
	magic      = "HYRAXLOG"
	version    = 1
	headerSize = 40
	frameStart = 16
	flagReset  = 1
)

// ErrCorrupt marks damage that a crash cannot explain.
var ErrCorrupt = errors.New("the log is corrupt")

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

type header struct {
	number      uint64
	salt        [8]byte
	previousEnd int64
}

func (h header) encode() []byte {
	b := binary.BigEndian.AppendUint32([]byte(magic), version)
	b = binary.BigEndian.AppendUint64(b, h.number)
	b = append(b, h.salt[:]...)
	b = binary.BigEndian.AppendUint64(b, uint64(h.previousEnd))
	return binary.BigEndian.AppendUint32(b, checksum(b))
}

func decodeHeader(b []byte) (header, error) {
	if len(b) < headerSize || string(b[:8]) != magic {
		return header{}, fmt.Errorf("%w: not a log segment", ErrCorrupt)
	}
	if v := binary.BigEndian.Uint32(b[8:]); v != version {
		return header{}, fmt.Errorf("the log has format %d and this program reads format %d; run the release that wrote it", v, version)
	}
	if binary.BigEndian.Uint32(b[36:]) != checksum(b[:36]) {
		return header{}, fmt.Errorf("%w: bad header checksum", ErrCorrupt)
	}
	return header{
		number:      binary.BigEndian.Uint64(b[12:]),
		salt:        [8]byte(b[20:28]),
		previousEnd: int64(binary.BigEndian.Uint64(b[28:])),
	}, nil
}

// A frame cuts the log before first (or, with reset, empties it), then appends.
type frame struct {
	state   State
	reset   bool
	first   uint64
	entries []*raftpb.Entry
}

// encode leaves the salt blank, since the size decides which segment is used.
func (f frame) encode(buf []byte) []byte {
	b := buf[:0]
	b = append(b, make([]byte, frameStart)...)
	var flags uint64
	if f.reset {
		flags = flagReset
	}
	for _, n := range [...]uint64{flags, f.state.Term, f.state.Vote, f.state.Commit, f.state.Boot, f.first} {
		b = binary.AppendUvarint(b, n)
	}
	for _, e := range f.entries {
		b = binary.AppendUvarint(b, e.GetTerm())
		b = binary.AppendUvarint(b, uint64(e.GetType()))
		b = binary.AppendUvarint(b, uint64(len(e.GetData())))
		b = append(b, e.GetData()...)
	}
	binary.BigEndian.PutUint32(b[12:], uint32(len(b)-frameStart))
	binary.BigEndian.PutUint32(b[8:], checksum(b[12:]))
	return b
}

// frameBody returns the body of the intact frame that starts b, if one does.
func frameBody(b []byte, salt [8]byte) ([]byte, bool) {
	if len(b) < frameStart || [8]byte(b[:8]) != salt {
		return nil, false
	}
	end := frameStart + int64(binary.BigEndian.Uint32(b[12:]))
	if end > int64(len(b)) || binary.BigEndian.Uint32(b[8:]) != checksum(b[12:end]) {
		return nil, false
	}
	return b[frameStart:end], true
}

// holdsFrame reports whether an intact frame starts anywhere in b.
func holdsFrame(b []byte, salt [8]byte) bool {
	for {
		at := bytes.Index(b, salt[:])
		if at < 0 {
			return false
		}
		if _, ok := frameBody(b[at:], salt); ok {
			return true
		}
		b = b[at+1:]
	}
}

func decodeFrame(b []byte) (frame, error) {
	intact := true
	next := func() uint64 {
		n, size := binary.Uvarint(b)
		intact = intact && size > 0
		b = b[max(size, 0):]
		return n
	}
	f := frame{reset: next()&flagReset != 0}
	f.state = State{Term: next(), Vote: next(), Commit: next(), Boot: next()}
	f.first = next()
	for index := f.first; intact && len(b) > 0; index++ {
		term, kind, size := next(), raftpb.EntryType(next()), next()
		if intact = intact && size <= uint64(len(b)); intact {
			f.entries = append(f.entries, &raftpb.Entry{Term: &term, Index: new(index), Type: &kind, Data: b[:size:size]})
			b = b[size:]
		}
	}
	if !intact || f.first == 0 {
		return frame{}, fmt.Errorf("%w: malformed frame", ErrCorrupt)
	}
	return f, nil
}
