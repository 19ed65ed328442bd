package cluster

import (
	"cmp"
	"slices"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
)

// Voters is how many members vote once there are that many, unless the cluster is set to MostVoters.
const (
	Voters     = 3
	MostVoters = 5
)

// Roster says who the members are, and which are to vote. Its slices are shared.
type Roster struct {
	Members []mesh.Member // longest-serving first
	Voters  []mesh.ID     // sorted; the groups work towards it
	Wanted  int           // how many voters, once there are enough members
	// Leaving members are removed as soon as they vote in no group.
	Leaving, Removed []mesh.ID
	// TreeFounders were the ZooKeeper group's first voters. There are none until it is founded.
	TreeFounders []mesh.ID
}

func readRoster(r replog.Reader) Roster {
	var records []memberRecord
	scan(r, memberPrefix, func(_ []byte, record memberRecord) { records = append(records, record) })
	slices.SortFunc(records, func(a, b memberRecord) int { return cmp.Compare(a.Joined, b.Joined) })
	votes, _ := load[votesRecord](r, votesKey)
	roster := Roster{Voters: votes.Voters, Wanted: cmp.Or(votes.Wanted, Voters)}
	for _, record := range records {
		if roster.Members = append(roster.Members, record.Member); record.Leaving {
			roster.Leaving = append(roster.Leaving, record.Member.ID)
		}
	}
	if roster.Voters == nil { // until there is a reason for another choice, the longest-serving vote
		for _, member := range roster.Members[:votingCount(Voters, len(roster.Members))] {
			roster.Voters = append(roster.Voters, member.ID)
		}
		slices.Sort(roster.Voters)
	}
	roster.TreeFounders, _ = load[[]mesh.ID](r, foundersKey)
	scan(r, removedPrefix, func(_ []byte, id mesh.ID) { roster.Removed = append(roster.Removed, id) })
	return roster
}

// votingCount is odd: two voters would fail twice as often as one, and four survive no more than three.
func votingCount(wanted, available int) int {
	count := min(wanted, available)
	return max(count-1+count%2, 0)
}

func (r Roster) equal(other Roster) bool {
	return slices.EqualFunc(r.Members, other.Members, mesh.Member.Equal) && r.Wanted == other.Wanted && slices.Equal(r.TreeFounders, other.TreeFounders) &&
		slices.Equal(r.Voters, other.Voters) && slices.Equal(r.Leaving, other.Leaving) && slices.Equal(r.Removed, other.Removed)
}

func (r Roster) learners() (ids []mesh.ID) {
	for _, member := range r.Members {
		if !slices.Contains(r.Voters, member.ID) {
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// Displaced reports whether a member that joined later has this one's address, as an emptied node does.
func (r Roster) Displaced(id mesh.ID) bool {
	i := slices.IndexFunc(r.Members, func(m mesh.Member) bool { return m.ID == id })
	return i >= 0 && slices.ContainsFunc(r.Members[i+1:], func(m mesh.Member) bool { return m.Address(mesh.Peer) == r.Members[i].Address(mesh.Peer) })
}

// condition is how a member has been answering. The worse, the greater.
type condition int

const (
	steady    condition = iota
	recovered           // it answers, but was dead not long ago
	silent
	dead
)

// choose returns who should vote, or nil if no majority of them would answer. A vote moves only from a member that
// is dead or leaving, or to spread the votes over more racks, and only to a member that answers.
func (r Roster) choose(conditionOf func(mesh.ID) condition) []mesh.ID {
	pool := slices.DeleteFunc(slices.Clone(r.Members), func(m mesh.Member) bool {
		return slices.Contains(r.Leaving, m.ID) || conditionOf(m.ID) >= silent && !slices.Contains(r.Voters, m.ID)
	})
	onRack := map[string]int{}
	drawbacks := func(m mesh.Member) []int {
		state, unfit, spare := conditionOf(m.ID), 0, 0
		if !slices.Contains(r.Voters, m.ID) {
			spare = 1
		}
		if state == dead || state == recovered && spare == 1 {
			unfit = int(state)
		}
		return []int{unfit, onRack[m.Location()], spare, int(state)}
	}
	var chosen []mesh.ID
	answering := 0
	for range votingCount(r.Wanted, len(pool)) {
		best := slices.MinFunc(pool, func(a, b mesh.Member) int { return slices.Compare(drawbacks(a), drawbacks(b)) })
		pool = slices.DeleteFunc(pool, best.Equal)
		onRack[best.Location()]++
		if chosen = append(chosen, best.ID); conditionOf(best.ID) < silent {
			answering++
		}
	}
	if answering <= len(chosen)/2 {
		return nil
	}
	slices.Sort(chosen)
	return chosen
}
