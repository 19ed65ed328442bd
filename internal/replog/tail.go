package replog

import (
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// entryOverhead is about what an entry takes in memory beside its data.
const entryOverhead = 128

// tail is the end of the log, in memory: all that Raft reads. A member that
// needs older entries is sent a snapshot. It implements raft.Storage.
type tail struct {
	applier   *applier
	hardState *raftpb.HardState // as it was at the start

	index, term uint64 // of the entry before entries
	entries     []*raftpb.Entry
	bytes       int
}

// restore starts from entries that hold, or follow, the applied one.
func (t *tail) restore(entries []*raftpb.Entry, appliedIndex, appliedTerm uint64) {
	t.index, t.term, t.entries, t.bytes = appliedIndex, appliedTerm, nil, 0
	if len(entries) > 0 && entries[0].GetIndex() <= appliedIndex {
		t.index, t.term, entries = entries[0].GetIndex(), entries[0].GetTerm(), entries[1:]
	}
	t.append(entries)
}

func sizeOf(entries ...*raftpb.Entry) (size int) {
	for _, e := range entries {
		size += entryOverhead + len(e.GetData())
	}
	return size
}

func (t *tail) append(entries []*raftpb.Entry) {
	if len(entries) == 0 {
		return
	}
	if keep := int(entries[0].GetIndex() - t.index - 1); keep < len(t.entries) {
		t.bytes -= sizeOf(t.entries[keep:]...)
		t.entries = t.entries[:keep]
	}
	t.entries = append(t.entries, entries...)
	t.bytes += sizeOf(entries...)
}

// trim drops entries up to index for as long as more than limit bytes remain.
func (t *tail) trim(index uint64, limit int) {
	for t.bytes > limit && t.index < index {
		e := t.entries[0]
		t.entries[0] = nil
		t.index, t.term, t.entries, t.bytes = e.GetIndex(), e.GetTerm(), t.entries[1:], t.bytes-sizeOf(e)
	}
}

func (t *tail) last() uint64 { return t.index + uint64(len(t.entries)) }

func (t *tail) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	return t.hardState, t.applier.members, nil
}

func (t *tail) Entries(lo, hi, maxSize uint64) ([]*raftpb.Entry, error) {
	if lo <= t.index {
		return nil, raft.ErrCompacted
	}
	if hi > t.last()+1 {
		return nil, raft.ErrUnavailable
	}
	entries, size := t.entries[lo-t.index-1:hi-t.index-1], uint64(0)
	for i, e := range entries {
		if size += uint64(sizeOf(e)); i > 0 && size > maxSize {
			entries = entries[:i]
			break
		}
	}
	// Messages in flight keep the slice, while trim and append write to ours.
	return slices.Clone(entries), nil
}

func (t *tail) Term(index uint64) (uint64, error) {
	switch {
	case index < t.index:
		return 0, raft.ErrCompacted
	case index == t.index:
		return t.term, nil
	case index > t.last():
		return 0, raft.ErrUnavailable
	}
	return t.entries[index-t.index-1].GetTerm(), nil
}

func (t *tail) LastIndex() (uint64, error)  { return t.last(), nil }
func (t *tail) FirstIndex() (uint64, error) { return t.index + 1, nil }

// Snapshot describes the applied state, which is streamed apart from Raft.
func (t *tail) Snapshot() (*raftpb.Snapshot, error) {
	a := t.applier
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{ConfState: a.members, Index: new(a.index), Term: new(a.term)}}, nil
}
