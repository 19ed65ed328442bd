package namespace

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

var superuser = access.User{Name: "root", Super: true}

// memory is a Store in a map.
type memory struct {
	data    map[string][]byte
	undo    map[string][]byte // nil for a key that was absent
	work    int               // keys touched by the last command
	clock   int64
	failure error
}

func newMemory() *memory {
	m := &memory{data: map[string][]byte{}}
	if _, err := m.do(superuser, &Found{}); err != nil {
		panic(err)
	}
	return m
}

func (m *memory) Get(key []byte) ([]byte, bool) {
	m.work++
	value, found := m.data[string(key)]
	return value, found
}

func (m *memory) Scan(prefix, from []byte, visit func(key, value []byte) bool) {
	matches := map[string][]byte{}
	for key, value := range m.data {
		if strings.HasPrefix(key, string(prefix)) && key >= string(from) {
			matches[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(matches)) {
		if m.work++; !visit([]byte(key), matches[key]) {
			return
		}
	}
}

func (m *memory) Fail(err error) { m.failure = errors.Join(m.failure, err) }

func (m *memory) Err() error { return m.failure }

func (m *memory) Set(key, value []byte) {
	m.Delete(key)
	m.data[string(key)] = append([]byte{}, value...)
}

func (m *memory) Delete(key []byte) {
	m.work++
	if _, saved := m.undo[string(key)]; !saved {
		m.undo[string(key)] = bytes.Clone(m.data[string(key)])
	}
	delete(m.data, string(key))
}

func (m *memory) do(user access.User, command Command) (Result, error) {
	return m.request(record.Encode(&Request{User: user, Command: command}))
}

func (m *memory) request(request []byte) (result Result, err error) {
	m.undo, m.work = map[string][]byte{}, 0
	m.clock++
	encoded, err := Apply(m, time.UnixMilli(m.clock), request)
	if err == nil {
		m.Fail(record.Decode(encoded, &result))
		return result, m.failure
	}
	for key, old := range m.undo {
		if delete(m.data, key); old != nil {
			m.data[key] = old
		}
	}
	return Result{}, errors.Join(m.failure, err)
}

func (m *memory) view(user access.User) View { return View{Reader: m, User: user} }

// reapAll returns the blocks that were freed, and the most work that one step took.
func (m *memory) reapAll() (freed []BlockID, work int, err error) {
	for more := true; more && err == nil; {
		var result Result
		result, err = m.do(superuser, &Reap{})
		for _, block := range result.Blocks {
			freed = append(freed, block.ID)
		}
		more, work = result.Buried, max(work, m.work)
	}
	return freed, work, err
}

// count returns how many keys a space holds.
func (m *memory) count(space byte) (n int) {
	for key := range m.data {
		if key[0] == space {
			n++
		}
	}
	return n
}
