package blockstore

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
)

// MaxLength is the length of the longest replica.
const MaxLength = 1 << 40

const maxExtents = 64

// A position is a place in the journal. Later places are greater.
type position uint64

func at(segment uint32, offset int64) position { return position(segment)<<32 | position(offset) }

func (p position) segment() uint32 { return uint32(p >> 32) }
func (p position) offset() int64   { return int64(uint32(p)) }

// An extent is a run of a replica's bytes in the journal. The checksums of the
// chunks that end within the run come first, then the bytes.
type extent struct {
	at     position
	length int64
}

// A descriptor says all that is known of a replica. Once current, it is never changed.
//
// The replica's bytes are in three runs, any of which may be empty:
//
//	[0, synced)      in the plain file, and durable there
//	[synced, safe)   in the extents
//	[safe, Length)   in the plain file, and perhaps lost in a power cut
//
// The checksum of a last, partial chunk changes as the replica grows, so it
// is kept here and never in a file or an extent.
type descriptor struct {
	Replica
	scheme   checksum.Scheme
	home     position // of the record that holds this descriptor
	file     uint64   // makes the plain file's name unique; 0 if there is none
	synced   int64
	extents  []extent
	safeTail uint32 // checksum of the partial chunk at safe
	tail     uint32 // checksum of the partial chunk at Length
}

func absent(id uint64) *descriptor {
	return &descriptor{ID: id, State: gone, scheme: checksum.Default}
}

func (d *descriptor) held() bool { return d.State < deleting }

// draftBit is set in the id under which a copy is written, beside any replica that it will replace.
const draftBit = 1 << 63

func (d *descriptor) draft() bool { return d.ID&draftBit != 0 }

// unsettled reports whether a restart has work to do for the replica.
func (d *descriptor) unsettled() bool {
	return d.State == Writing || d.State == deleting || d.draft() && d.held()
}

func (d *descriptor) safe() int64 {
	safe := d.synced
	for _, e := range d.extents {
		safe += e.length
	}
	return safe
}

// sumsBefore returns the length of the checksums of the whole chunks before offset.
func (d *descriptor) sumsBefore(offset int64) int64 {
	return offset / int64(d.scheme.Chunk) * checksum.Size
}

func (d *descriptor) clone() *descriptor {
	next := *d
	next.extents = slices.Clip(d.extents)
	return &next
}

func (d *descriptor) encode(buf []byte) []byte {
	var corrupt uint64
	if d.Corrupt {
		corrupt = 1
	}
	for _, field := range [...]uint64{
		d.ID, d.Stamp, uint64(d.Length), uint64(d.State), corrupt, uint64(d.scheme.Type), uint64(d.scheme.Chunk),
		uint64(d.home), d.file, uint64(d.synced), uint64(d.safeTail), uint64(d.tail), uint64(len(d.extents)),
	} {
		buf = binary.AppendUvarint(buf, field)
	}
	for _, e := range d.extents {
		buf = binary.AppendUvarint(binary.AppendUvarint(buf, uint64(e.at)), uint64(e.length))
	}
	return append(buf, d.Cuts...)
}

func decodeDescriptor(buf []byte) (*descriptor, error) {
	in := fields{rest: buf}
	d := &descriptor{}
	d.ID, d.Stamp, d.Length = in.next(math.MaxUint64), in.next(math.MaxUint64), int64(in.next(MaxLength))
	d.State, d.Corrupt = State(in.next(uint64(gone))), in.next(1) == 1
	d.scheme = checksum.Scheme{Type: checksum.Type(in.next(math.MaxUint8)), Chunk: int(in.next(checksum.MaxChunk))}
	d.home, d.file, d.synced = position(in.next(math.MaxUint64)), in.next(math.MaxUint64), int64(in.next(MaxLength))
	d.safeTail, d.tail = uint32(in.next(math.MaxUint32)), uint32(in.next(math.MaxUint32))
	for range in.next(maxExtents) {
		d.extents = append(d.extents, extent{position(in.next(math.MaxUint64)), int64(in.next(maxPayload))})
	}
	if in.bad || d.Cuts.UnmarshalBinary(in.rest) != nil || d.State == 0 || d.scheme.Validate() != nil || d.safe() > d.Length {
		return nil, fmt.Errorf("%w: malformed descriptor of block %d", ErrCorrupt, d.ID)
	}
	return d, nil
}

// fields reads a run of varints, and remembers whether any was bad.
type fields struct {
	rest []byte
	bad  bool
}

func (f *fields) next(limit uint64) uint64 {
	value, n := binary.Uvarint(f.rest)
	if n <= 0 || value > limit {
		f.bad = true
		return 0
	}
	f.rest = f.rest[n:]
	return value
}

func (f *fields) ok() bool { return !f.bad && len(f.rest) == 0 }
