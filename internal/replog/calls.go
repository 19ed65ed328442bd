package replog

import (
	"encoding/binary"
	"errors"
	"time"
)

// callLifetime is how long, at least, an answer is kept, by the log's time.
const callLifetime = 10 * time.Minute

// Call names a client's call across its retries. A Call with no Client or a
// negative ID is not recorded.
type Call struct {
	Client []byte
	ID     int32
}

func (c Call) recorded() bool { return len(c.Client) > 0 && c.ID >= 0 }

// callRecord is the record of answered calls. Answers are filed by generation,
// of which the newest two are kept. Dropping one is a single range deletion,
// and a clock that jumps ahead can end only one.
type callRecord struct {
	generation uint64
	started    uint64 // log time
	refusals   uint64 // the newest generation that has any
}

// errOvertaken ends an attempt that was held up until its client had been refused at a later one.
var errOvertaken = errors.New("the call was sent again, and refused")

func generationKey(space byte, generation uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{space}, generation)
}

func appendCallKey(b []byte, space byte, generation uint64, c Call) []byte {
	b = binary.BigEndian.AppendUint64(append(b, space), generation)
	return binary.BigEndian.AppendUint32(append(b, c.Client...), uint32(c.ID))
}

func (a *applier) refusedAttempt(r *reader, call Call) (attempt uint64) {
	if a.calls.refusals == 0 || a.calls.refusals+1 < a.calls.generation {
		return 0
	}
	if value, found := a.recall(r, refusalSpace, call); found {
		_, err := decodeNumbers(value, &attempt)
		r.Fail(err)
	}
	return attempt
}

func (a *applier) recordCall(e *envelope, result []byte) {
	if e.Call.recorded() {
		a.ageCalls(e.time)
		a.remember(callSpace, e.Call, result)
	}
}

func (a *applier) recordRefusal(e *envelope) {
	if e.Call.recorded() && e.attempt > 0 {
		a.ageCalls(e.time)
		a.calls.refusals = a.calls.generation
		a.setNumbers(refusalsKey, a.calls.refusals)
		a.remember(refusalSpace, e.Call, encodeNumbers(nil, e.attempt))
	}
}

// ageCalls starts a generation if one is due.
func (a *applier) ageCalls(now int64) {
	tx, calls := &a.tx, a.calls
	switch age := time.Duration(now - int64(calls.started)); {
	case calls.generation == 0 || age >= callLifetime:
		if calls.generation > 1 {
			for _, space := range []byte{callSpace, refusalSpace} {
				tx.Fail(tx.batch.DeleteRange(generationKey(space, calls.generation-1), generationKey(space, calls.generation), nil))
			}
		}
		calls.generation, calls.started = calls.generation+1, uint64(now)
	case age < -callLifetime: // the clock was set back
		calls.started = uint64(now)
	}
	if calls != a.calls {
		a.calls = calls
		a.setNumbers(callsKey, calls.generation, calls.started)
	}
}
