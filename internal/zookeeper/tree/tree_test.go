package tree

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// memory is a record.Store in a map.
type memory struct {
	data    map[string][]byte
	failure error
}

func (m *memory) Get(key []byte) ([]byte, bool) {
	value, found := m.data[string(key)]
	return value, found
}

func (m *memory) Scan(prefix, from []byte, visit func(key, value []byte) bool) {
	for _, key := range slices.Sorted(maps.Keys(m.data)) {
		if strings.HasPrefix(key, string(prefix)) && key >= string(from) && !visit([]byte(key), m.data[key]) {
			return
		}
	}
}

func (m *memory) Fail(err error)        { m.failure = errors.Join(m.failure, err) }
func (m *memory) Err() error            { return m.failure }
func (m *memory) Set(key, value []byte) { m.data[string(key)] = bytes.Clone(value) }
func (m *memory) Delete(key []byte)     { delete(m.data, string(key)) }

type fixture struct {
	Tx
	t     *testing.T
	store *memory
}

// begin returns a transaction in session 7.
func begin(t *testing.T) *fixture {
	f := &fixture{t: t, store: &memory{data: map[string][]byte{}}}
	f.Begin(f.store, 1000)
	f.Attach(Session{ID: 7}, true)
	t.Cleanup(func() {
		if f.store.failure != nil {
			t.Error(f.store.failure)
		}
	})
	return f
}

func creation(path, data string, mode wire.Mode) wire.Request {
	return wire.Request{Op: wire.OpCreate, Path: path, Data: []byte(data), Mode: mode, ACL: wire.OpenACL}
}

func (f *fixture) want(code wire.Code, q wire.Request) Outcome {
	f.t.Helper()
	outcome := f.Write(&q)
	if outcome.Code != code {
		f.t.Fatalf("op %d on %s gives %d, want %d", q.Op, q.Path, outcome.Code, code)
	}
	return outcome
}

func TestTheSequenceWrapsAround(t *testing.T) {
	f := begin(t)
	f.save("/", &Node{Children: 1, Creates: math.MaxInt32})
	for _, want := range []string{"/n2147483647", "/n-2147483648", "/n-2147483647"} {
		if got := f.want(wire.OK, creation("/n", "", wire.PersistentSequential)).Path; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHardQuotasRefuseOnlyGrowth(t *testing.T) {
	f := begin(t)
	limits := wire.Quota{Count: -1, Bytes: -1, HardCount: 3, HardBytes: 5}.String()
	for _, node := range [][2]string{{"/q", "12"}, {"/q/a", "345678"}, {wire.QuotaRoot + "/q"}, {quotaNode("/q", wire.QuotaLimits), limits}, {quotaNode("/q", wire.QuotaStats)}} {
		f.want(wire.OK, creation(node[0], node[1], wire.Persistent))
	}
	f.want(wire.QuotaExceeded, creation("/q/b", "x", wire.Persistent))
	f.want(wire.OK, wire.Request{Op: wire.OpSetData, Path: "/q/a", Data: []byte("3456"), Version: wire.AnyVersion})
	f.want(wire.OK, creation("/q/a/b", "", wire.Ephemeral))
	f.want(wire.QuotaExceeded, creation("/q/c", "", wire.Persistent))
	f.want(wire.OK, wire.Request{Op: wire.OpCloseSession})
	if used, _ := f.readQuota(quotaNode("/q", wire.QuotaStats), new(Node)); used.String() != "count=2,bytes=6" {
		t.Errorf("it uses %v", used)
	}
}

func TestAFailedMultiLeavesNothing(t *testing.T) {
	f := begin(t)
	f.want(wire.OK, creation("/long", strings.Repeat("x", 2*maxInline), wire.Container))
	before, totals := maps.Clone(f.store.data), f.totals
	f.Changes = nil
	_, failed := f.Multi([]wire.Request{
		creation("/new", strings.Repeat("y", 2*maxInline), wire.Ephemeral), {Op: wire.OpDelete, Path: "/long"}, creation("/long", "", wire.Persistent), creation("/new", "", wire.Persistent),
	})
	if totals.Zxid++; !failed || !maps.EqualFunc(before, f.store.data, bytes.Equal) || totals != f.totals || len(f.Changes) > 0 {
		t.Errorf("it left %q, %+v and %v", f.store.data, f.totals, f.Changes)
	}
}

func TestNoBatchFollowsOneThatWasLost(t *testing.T) {
	f := begin(t)
	attachment := f.Zxid()
	for _, c := range []struct {
		id, attachment, batch int64
		want                  wire.Code
	}{{7, attachment, 1, wire.OK}, {7, attachment, 3, wire.SessionMoved}, {7, attachment - 1, 2, wire.SessionMoved}, {8, attachment, 2, wire.SessionExpired}, {7, attachment, 2, wire.OK}} {
		f.End()
		f.Begin(f.store, 1000)
		if got := f.Enter(c.id, c.attachment, c.batch); got != c.want {
			t.Errorf("%+v gives %d", c, got)
		}
	}
}

func TestANewEpochEndsSessionsAndPassesLostZxids(t *testing.T) {
	f := begin(t)
	f.want(wire.OK, creation("/n", "", wire.Ephemeral))
	f.End()
	f.Begin(f.store, 1000)
	if f.StartEpoch(); f.Zxid() < 1<<40 || len(f.Sessions()) > 0 || f.Load("/n", new(Node)) || f.totals.Ephemerals != 0 {
		t.Errorf("it has %+v", f.totals)
	}
}

func TestSmallRequestsCannotMakeMuchWork(t *testing.T) {
	f := begin(t)
	guarded := creation("/guarded", "", wire.Persistent)
	guarded.ACL = []wire.ACL{wire.OpenACL[0], {Scheme: SASL, Name: strings.Repeat("x", maxACLBytes)}}
	f.want(wire.InvalidACL, guarded)
	guarded.ACL[1].Name = guarded.ACL[1].Name[100:]
	f.want(wire.OK, guarded)
	sets := slices.Repeat([]wire.Request{{Op: wire.OpSetData, Path: "/guarded", Version: wire.AnyVersion}}, 2*maxMultiWork/maxACLBytes)
	if _, failed := f.Multi(sets); !failed || !f.Load("/guarded", &f.node) || f.node.Version != 0 {
		t.Errorf("the node is at version %d", f.node.Version)
	}
	f.want(wire.OK, creation(wire.QuotaRoot+"/guarded", "", wire.Persistent))
	f.want(wire.OK, creation(quotaNode("/guarded", wire.QuotaLimits), strings.Repeat("count=1,", maxQuotaText), wire.Persistent))
	if limited, _ := f.limiter("/guarded"); limited != "" {
		t.Error("long data was read as a quota")
	}
}
