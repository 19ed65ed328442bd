package cluster

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hyrax-data/hyrax/internal/mesh"
	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

// parseRoster takes a word for each member: its rack, then * if it votes, - if it is leaving, and r, s or d for its condition.
func parseRoster(text string, wanted int) (Roster, func(mesh.ID) condition) {
	roster, words := Roster{Wanted: wanted}, strings.Fields(text)
	for i, word := range words {
		id := mesh.ID(i + 1)
		roster.Members = append(roster.Members, mesh.Member{ID: id, Rack: word[:1]})
		if strings.Contains(word, "*") {
			roster.Voters = append(roster.Voters, id)
		}
		if strings.Contains(word, "-") {
			roster.Leaving = append(roster.Leaving, id)
		}
	}
	return roster, func(id mesh.ID) condition {
		word := words[id-1]
		return condition(1 + strings.IndexByte("rsd", word[len(word)-1]))
	}
}

func TestChoosingVoters(t *testing.T) {
	for name, c := range map[string]struct {
		members string
		wanted  int
		voters  []mesh.ID
	}{
		"of two, one":                       {"A* A", 3, []mesh.ID{1}},
		"of three, all":                     {"A* A A", 3, []mesh.ID{1, 2, 3}},
		"none that is silent gets a vote":   {"A* As A", 3, []mesh.ID{1}},
		"of four, three":                    {"A* A* A* A", 5, []mesh.ID{1, 2, 3}},
		"five":                              {"A* A* A* A A A", 5, []mesh.ID{1, 2, 3, 4, 5}},
		"back to three, without the silent": {"A*s A* A* A* A*", 3, []mesh.ID{2, 3, 4}},
		"across racks":                      {"A* A* A* B B C", 3, []mesh.ID{1, 4, 6}},
		"a silent voter keeps its vote":     {"A* A*s A* A", 3, []mesh.ID{1, 2, 3}},
		"a dead one loses it":               {"A* B* C*d A", 3, []mesh.ID{1, 2, 4}},
		"unless there is no spare":          {"A* A* A*d As", 3, []mesh.ID{1, 2, 3}},
		"it does not get it straight back":  {"A* B* Cr A*", 3, []mesh.ID{1, 2, 4}},
		"but for another that has died":     {"A* B*d Cr A*", 3, []mesh.ID{1, 3, 4}},
		"a leaving voter":                   {"A*- A* A*d", 3, []mesh.ID{2}},
		"the last that answers":             {"A*- Ad", 3, nil},
	} {
		roster, conditionOf := parseRoster(c.members, c.wanted)
		if got := roster.choose(conditionOf); !slices.Equal(got, c.voters) {
			t.Errorf("%s (%s): got %d, want %d", name, c.members, got, c.voters)
		}
	}
}

func TestAChoiceOfVotersIsStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.StringMatching(`[ABC]\*?-?[rsd]?`), 1, 9).Draw(t, "members")
		roster, conditionOf := parseRoster(strings.Join(words, " "), rapid.SampledFrom([]int{Voters, MostVoters}).Draw(t, "wanted"))
		if roster.Voters = roster.choose(conditionOf); roster.Voters == nil {
			return
		}
		if again := roster.choose(conditionOf); len(again)%2 == 0 || !slices.Equal(again, roster.Voters) {
			t.Fatalf("%d became %d", roster.Voters, again)
		}
	})
}
