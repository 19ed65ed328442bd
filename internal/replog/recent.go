package replog

import (
	"encoding/binary"
	"math"
)

const (
	maxWindows = 4096
	windowSize = 256
)

// recentCalls spares nearly every call a search of Pebble for a record that is not there.
type recentCalls struct {
	unflushed map[string][]byte // by key
	clients   map[string]*callWindow
}

// callWindow says which of a client's call ids may have a record. Its threads' ids arrive nearly in order.
type callWindow struct {
	floor  int32             // any id up to this one may
	recent [windowSize]int32 // each id plus 1, so that zero is none
}

func (w *callWindow) mayHave(id int32) bool { return id <= w.floor || w.recent[id%windowSize] == id+1 }

func (w *callWindow) add(id int32) {
	if slot := &w.recent[id%windowSize]; *slot != id+1 {
		w.floor, *slot = max(w.floor, *slot-1), id+1
	}
}

// window starts, for a client that is new to this process, from the highest id that Pebble has.
func (a *applier) window(r *reader, client []byte) *callWindow {
	w := a.recent.clients[string(client)]
	if w != nil {
		return w
	}
	w = &callWindow{floor: -1}
	for generation := max(a.calls.generation, 2) - 1; generation <= a.calls.generation; generation++ {
		w.floor = max(w.floor, a.highestID(r, append(generationKey(callSpace, generation), client...)))
		if generation <= a.calls.refusals {
			w.floor = max(w.floor, a.highestID(r, append(generationKey(refusalSpace, generation), client...)))
		}
	}
	a.recent.clients[string(client)] = w
	return w
}

func (a *applier) highestID(r *reader, prefix []byte) int32 {
	last, err := lastKey(a.db, prefix)
	if r.Fail(err); last == nil {
		return -1
	}
	if id := last[len(prefix):]; len(id) == 4 && id[0] < 0x80 {
		return int32(binary.BigEndian.Uint32(id))
	}
	return math.MaxInt32 // it is another client's, whose name goes on
}

// remember files a call's answer or refusal.
func (a *applier) remember(space byte, call Call, value []byte) {
	a.scratch = appendCallKey(a.scratch[:0], space, a.calls.generation, call)
	a.tx.Fail(a.tx.batch.Set(a.scratch, value, nil))
	a.recent.unflushed[string(a.scratch)] = value
	a.window(&a.tx.reader, call.Client).add(call.ID)
}

// recall reverses remember.
func (a *applier) recall(r *reader, space byte, call Call) ([]byte, bool) {
	if !call.recorded() || !a.window(r, call.Client).mayHave(call.ID) {
		return nil, false
	}
	for generation := a.calls.generation; generation > 0 && generation+1 >= a.calls.generation; generation-- {
		key := appendCallKey(nil, space, generation, call)
		value, found := a.recent.unflushed[string(key)]
		if !found {
			value, found = r.get(key)
		}
		if found {
			return value, true
		}
	}
	return nil, false
}

// flushed says that Pebble now has every record.
func (c *recentCalls) flushed() {
	if clear(c.unflushed); len(c.clients) > maxWindows {
		clear(c.clients)
	}
}
