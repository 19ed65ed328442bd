package masters

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

type standing map[uint64]yarn.Request

func (s standing) Request(r yarn.Request) { s[r.ID] = r }
func (s standing) Release(id uint64)      { delete(s, id) }

func (s standing) String() (text string) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		if text += fmt.Sprintf("%d:%d%s", id, s[id].Prefer, s[id].Racks); s[id].Only {
			text += "!"
		}
		text += " "
	}
	return text
}

func TestCountsBecomeRequests(t *testing.T) {
	requests := standing{}
	a := newAsks(requests, func() []mesh.Member { return []mesh.Member{{ID: 1, Host: "a", Rack: "/r"}, {ID: 2, Host: "b"}} })
	say := func(want string, relax bool, counts map[string]int32) {
		t.Helper()
		var asked []*yarnpb.ResourceRequestProto
		for name, n := range counts {
			asked = append(asked, &yarnpb.ResourceRequestProto{ResourceName: &name, NumContainers: &n, RelaxLocality: new(relax || name == "a")})
		}
		err := a.update(asked, func(*yarnpb.ResourceRequestProto) (yarn.Resource, error) { return yarn.Resource{}, nil })
		if a.refill(); err != nil || (want != "any" && requests.String() != want) {
			t.Fatalf("after %v there are %s(%v), want %s", counts, requests, err, want)
		}
	}
	say("2:[2][/r] 3:[1][] 4:[1][] ", true, map[string]int32{"*": 3, "a": 2, "b": 1, "/r": 1, "unknown": 1})
	say("2:[2][/r] ", true, map[string]int32{"*": 1})

	// The master has not heard of a grant, so its count still includes it.
	a.open[2].granted = true
	say("2:[2][/r] ", true, map[string]int32{"*": 1})
	a.close(a.open[2], true)
	delete(requests, 2)
	say("", true, nil)

	say("5:[1][]! ", false, map[string]int32{"*": 1, "/r": 1, "a": 1})
	say("any", true, map[string]int32{"*": 1<<31 - 1, "a": 1<<31 - 1})
	if len(requests) != window {
		t.Errorf("a huge count made %d requests", len(requests))
	}
	if a.withdrawAll(); len(requests)+len(a.byKey)+len(a.open) > 0 {
		t.Errorf("%d requests are left", len(requests))
	}
}
