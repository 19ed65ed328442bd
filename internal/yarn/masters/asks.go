package masters

import (
	"maps"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	// window bounds the requests that stand at once for one ask, and maxOpen those for all. The rest follow as they are granted.
	window  = 2000
	maxOpen = 20_000
	maxAsks = 100_000
)

// requester is the part of a yarn.App that asks use.
type requester interface {
	Request(yarn.Request)
	Release(id uint64)
}

// asks turn a master's counts into the scheduler's single requests.
//
// A master says how many containers of a kind it wants in all, and how many of them it would like on each host
// and rack. Each count replaces the last, and cannot yet allow for containers that the master has not heard of.
// So a request counts as open until its container has been delivered.
type asks struct {
	app     requester
	members func() []mesh.Member
	byKey   map[askKey]*ask
	open    map[uint64]*request
	stale   map[*ask]bool // their requests may not match their counts
	lastID  uint64
}

type askKey struct {
	priority   int
	allocation int64
	asked      yarn.Resource
}

type ask struct {
	askKey
	size   yarn.Resource
	total  int
	strict bool           // no other place will do
	wanted map[string]int // by host or rack
	open   []*request     // oldest first
}

type request struct {
	id      uint64
	ask     *ask
	places  []string
	granted bool
}

func newAsks(app requester, members func() []mesh.Member) asks {
	return asks{app: app, members: members, byKey: map[askKey]*ask{}, open: map[uint64]*request{}, stale: map[*ask]bool{}, lastID: manager.MasterContainer}
}

// placesOf returns the nodes that each name of a host or a rack stands for.
func placesOf(members []mesh.Member) map[string][]mesh.ID {
	places := map[string][]mesh.ID{}
	for _, member := range members {
		for _, name := range slices.Compact([]string{member.Host, member.Advertised(mesh.Data).Host, member.Location()}) {
			places[name] = append(places[name], member.ID)
		}
	}
	return places
}

func isRack(place string) bool { return strings.HasPrefix(place, "/") }

// update takes all of a call's counts, or none.
func (a *asks) update(counts []*yarnpb.ResourceRequestProto, sizeOf func(*yarnpb.ResourceRequestProto) (yarn.Resource, error)) error {
	if len(a.byKey)+len(counts) > maxAsks {
		return invalid("a master may have %d kinds of request at once: let requests share a priority, a size and an id", maxAsks)
	}
	sizes := make([]yarn.Resource, len(counts))
	for i, count := range counts {
		var err error
		if sizes[i], err = sizeOf(count); err != nil {
			return err
		}
	}
	places := placesOf(a.members())
	for i, count := range counts {
		key := askKey{int(count.Priority.GetPriority()), count.GetAllocationRequestId(), yarn.Resource{MemoryMB: int(count.Capability.GetMemory()), VCores: int(count.Capability.GetVirtualCores())}}
		k := a.byKey[key]
		if k == nil {
			k = &ask{askKey: key, size: sizes[i], wanted: map[string]int{}}
			a.byKey[key] = k
		}
		a.stale[k] = true
		switch name, n := count.GetResourceName(), max(int(count.GetNumContainers()), 0); {
		case name == yarnpb.Anywhere:
			k.total, k.strict = n, !count.GetRelaxLocality()
		case n == 0 || places[name] == nil || (isRack(name) && !count.GetRelaxLocality()): // such a rack only holds the hosts named
			delete(k.wanted, name)
		default:
			k.wanted[name] = n
		}
	}
	return nil
}

// refill makes the open requests match the counts.
func (a *asks) refill() {
	places := placesOf(a.members())
	for k := range a.stale {
		spare := a.trim(k)
		missing := min(k.total, window) - len(k.open)
		room := min(missing, maxOpen-len(a.open))
		for _, share := range deal(spare, k.total-len(k.open), room) {
			a.issue(k, share, places)
		}
		if room >= missing {
			delete(a.stale, k)
		}
		if k.total == 0 && len(k.open) == 0 {
			delete(a.byKey, k.askKey)
		}
	}
}

// trim withdraws the requests that are too many, or prefer a place that is no longer wanted so often.
// It returns how many more requests may prefer each place.
func (a *asks) trim(k *ask) map[string]int {
	spare, waiting := maps.Clone(k.wanted), k.total
	for _, r := range k.open {
		if r.granted {
			waiting--
		}
	}
	k.open = slices.DeleteFunc(k.open, func(r *request) bool {
		if !r.granted && (waiting <= 0 || slices.ContainsFunc(r.places, func(place string) bool { return spare[place] <= 0 })) {
			delete(a.open, r.id)
			a.app.Release(r.id)
			return true
		}
		if !r.granted {
			waiting--
		}
		for _, place := range r.places {
			spare[place]--
		}
		return false
	})
	return spare
}

// deal spreads the places over so many requests, each place at most once to a request, and returns the first few.
func deal(spare map[string]int, requests, first int) [][]string {
	shares, at := make([][]string, max(first, 0)), 0
	if len(shares) == 0 {
		return nil
	}
	for _, place := range slices.Sorted(maps.Keys(spare)) {
		// The first few get their part of each count, rounded up.
		for range (min(spare[place], requests)*first + requests - 1) / requests {
			shares[at] = append(shares[at], place)
			at = (at + 1) % first
		}
	}
	return shares
}

func (a *asks) issue(k *ask, share []string, places map[string][]mesh.ID) {
	if k.strict && len(share) == 0 {
		return // it names no place that exists
	}
	a.lastID++
	r := &request{id: a.lastID, ask: k, places: share}
	k.open, a.open[r.id] = append(k.open, r), r
	asked := yarn.Request{ID: r.id, Size: k.size, Priority: k.priority, Only: k.strict}
	for _, place := range share {
		if isRack(place) {
			asked.Racks = append(asked.Racks, place)
		} else {
			asked.Prefer = append(asked.Prefer, places[place]...)
		}
	}
	a.app.Request(asked)
}

// close ends a request that was delivered, or was lost before that and is to be made again.
func (a *asks) close(r *request, delivered bool) {
	k := r.ask
	delete(a.open, r.id)
	k.open, a.stale[k] = slices.DeleteFunc(k.open, func(other *request) bool { return other == r }), true
	if delivered {
		k.total = max(k.total-1, 0)
		for _, place := range r.places {
			if k.wanted[place] > 0 {
				k.wanted[place]--
			}
		}
	}
}

func (a *asks) withdrawAll() {
	for _, k := range a.byKey {
		k.total, a.stale[k] = 0, true
	}
	a.refill()
}
