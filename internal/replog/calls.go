package replog

import (
	"encoding/binary"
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
}

func generationKey(generation uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 32), callSpace), generation)
}

func callKey(generation uint64, c Call) []byte {
	return binary.BigEndian.AppendUint32(append(generationKey(generation), c.Client...), uint32(c.ID))
}

func (c callRecord) answer(r *reader, call Call) ([]byte, bool) {
	if !call.recorded() || c.generation == 0 {
		return nil, false
	}
	if result, found := r.get(callKey(c.generation, call)); found || c.generation == 1 {
		return result, found
	}
	return r.get(callKey(c.generation-1, call))
}

func (a *applier) recordCall(e *envelope, result []byte) {
	if !e.Call.recorded() {
		return
	}
	tx, calls := &a.tx, a.calls
	switch age := time.Duration(e.time - int64(calls.started)); {
	case calls.generation == 0 || age >= callLifetime:
		if calls.generation > 1 {
			tx.Fail(tx.batch.DeleteRange(generationKey(calls.generation-1), generationKey(calls.generation), nil))
		}
		calls = callRecord{calls.generation + 1, uint64(e.time)}
	case age < -callLifetime: // the clock was set back
		calls.started = uint64(e.time)
	}
	if calls != a.calls {
		a.calls = calls
		a.setNumbers(callsKey, calls.generation, calls.started)
	}
	tx.Fail(tx.batch.Set(callKey(calls.generation, e.Call), result, nil))
}
