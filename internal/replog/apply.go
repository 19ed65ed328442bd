package replog

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// maxUnflushedKeys bounds the writes that several entries share a batch for.
const maxUnflushedKeys = 500

// stateFormat is the version of the group's own records in Pebble.
const stateFormat = 1

var (
	appliedKey  = []byte{metaSpace, 'a'} // format, index, term
	membersKey  = []byte{metaSpace, 'm'} // a raftpb.ConfState
	callsKey    = []byte{metaSpace, 'c'} // the newest generation of calls, and its start
	refusalsKey = []byte{metaSpace, 'r'} // the newest generation with a refusal
	// installedKey holds the index at which the state was founded or received
	// whole. Only at that index may the state be ahead of the log.
	installedKey = []byte{metaSpace, 'i'}
)

// applier turns committed entries into state. The loop owns it.
type applier struct {
	machine      Machine
	version      uint8
	db           *pebble.DB
	cache        *cache
	tx           Tx
	scratch      []byte
	recent       recentCalls
	movedOrigins []uint64 // since the last flush

	// What follows mirrors the group's records in Pebble.
	index, term uint64
	installed   uint64
	members     *raftpb.ConfState
	calls       callRecord
	origins     map[uint64]position // filled on demand
}

// load reads the group's records, all of which are absent from an empty state.
func (a *applier) load() error {
	r := reader{source: a.db}
	numbers := func(key []byte, into ...*uint64) {
		if value, found := r.get(key); found {
			_, err := decodeNumbers(value, into...)
			r.Fail(err)
		}
	}
	format := uint64(stateFormat)
	if numbers(appliedKey, &format); format != stateFormat {
		return fmt.Errorf("the state has format %d and this program reads format %d; run the release that wrote it", format, stateFormat)
	}
	a.members, a.calls, a.origins = raftpb.EnsureConfState(nil), callRecord{}, map[uint64]position{}
	a.recent = recentCalls{unflushed: map[string][]byte{}, clients: map[string]*callWindow{}}
	a.tx.db, a.tx.unwritten = a.db, newUnwritten(a.cache.limit/8)
	numbers(appliedKey, &format, &a.index, &a.term)
	numbers(installedKey, &a.installed)
	numbers(callsKey, &a.calls.generation, &a.calls.started)
	numbers(refusalsKey, &a.calls.refusals)
	if value, found := r.get(membersKey); found {
		r.Fail(proto.Unmarshal(value, a.members))
	}
	return r.err
}

// begin starts an entry.
func (a *applier) begin() {
	if a.tx.batch == nil {
		a.tx.batch = a.db.NewBatch()
	}
	// Only this goroutine changes the version.
	a.tx.reader = reader{source: a.db, cache: a.cache, version: a.cache.version, key: a.tx.key}
}

func (a *applier) setNumbers(key []byte, numbers ...uint64) {
	a.scratch = encodeNumbers(a.scratch[:0], numbers...)
	a.tx.Fail(a.tx.batch.Set(key, a.scratch, nil))
}

func (a *applier) setMembers(members *raftpb.ConfState) {
	value, err := proto.Marshal(members)
	a.tx.Fail(err)
	a.tx.Fail(a.tx.batch.Set(membersKey, value, nil))
	a.members = members
}

// end finishes an entry. Only later entries see its effects until flush.
func (a *applier) end(index, term uint64) error {
	tx := &a.tx
	if tx.overlay != nil {
		tx.Fail(tx.overlay.Close())
		tx.overlay = nil
	}
	if tx.err != nil {
		return fmt.Errorf("apply entry %d: %w", index, tx.err)
	}
	tx.pending.keep()
	a.index, a.term = index, term
	return nil
}

// full reports whether it is time to flush.
func (a *applier) full() bool {
	return len(a.tx.pending.list) > maxUnflushedKeys || a.tx.batch.Len() > maxMessageBytes
}

// flush hands Pebble the entries since the last flush as one batch, in which a key that several of them changed stands once.
func (a *applier) flush() error {
	tx := &a.tx
	if tx.batch == nil {
		return nil
	}
	written := tx.pending.take() // in order, since Pebble inserts neighbours faster
	for _, w := range written {
		if tx.store(tx.batch, w); w.found {
			tx.unwritten.set(w.key)
		}
	}
	for _, node := range a.movedOrigins {
		a.setNumbers(originKey(node), a.origins[node].boot, a.origins[node].sequence)
	}
	a.setNumbers(appliedKey, stateFormat, a.index, a.term)
	batch := tx.batch
	defer batch.Close()
	if tx.batch, a.movedOrigins = nil, a.movedOrigins[:0]; tx.err != nil {
		return fmt.Errorf("apply entry %d: %w", a.index, tx.err)
	}
	a.recent.flushed()
	return a.reveal(func() error {
		return a.cache.commit(written, func() error { return batch.Commit(pebble.NoSync) })
	}, false)
}

func (a *applier) reveal(show func() error, replaced bool) error {
	if observer, observes := a.machine.(Observer); observes {
		return observer.Reveal(show, replaced)
	}
	return show()
}

func (a *applier) commit(index, term uint64) error {
	if err := a.end(index, term); err != nil {
		return err
	}
	return a.flush()
}

func originKey(node uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{originSpace}, node)
}

// lastFrom returns the position of the last proposal applied for a node.
func (a *applier) lastFrom(r *reader, node uint64) position {
	last, known := a.origins[node]
	if !known {
		if value, found := r.get(originKey(node)); found {
			_, err := decodeNumbers(value, &last.boot, &last.sequence)
			r.Fail(err)
		}
	}
	return last
}

// outcome is what a proposal came to.
type outcome struct {
	result  []byte
	refusal error
}

// run applies e between begin and commit. It reports false if e is a repeat, or
// has overtaken an earlier proposal, in which case its node sends it again.
func (a *applier) run(e *envelope, entry *raftpb.Entry) (out outcome, ran bool) {
	tx := &a.tx
	if e.Version > a.version {
		tx.Fail(fmt.Errorf("its command has version %d and this program reads up to %d; upgrade this node", e.Version, a.version))
		return outcome{}, false
	}
	last := a.lastFrom(&tx.reader, e.node)
	if !e.after(last) || e.follows != 0 && (position{e.boot, e.follows}).after(last) {
		return outcome{}, false
	}
	var answered bool
	if out.result, answered = a.recall(&tx.reader, callSpace, e.Call); !answered {
		tx.time, tx.index, tx.term = time.Unix(0, e.time), entry.GetIndex(), entry.GetTerm()
		if e.attempt < a.refusedAttempt(&tx.reader, e.Call) {
			out.refusal = errOvertaken
		} else if out.result, out.refusal = a.machine.Apply(tx, e.Command); out.refusal != nil {
			tx.pending.undo()
			a.recordRefusal(e)
		} else {
			a.recordCall(e, out.result)
		}
	}
	if a.origins[e.node] = e.position; !slices.Contains(a.movedOrigins, e.node) {
		a.movedOrigins = append(a.movedOrigins, e.node)
	}
	return out, true
}
