package cluster

import (
	"reflect"
	"slices"
	"testing"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

func TestRoles(t *testing.T) {
	members := []mesh.Member{{ID: 9}, {ID: 2}, {ID: 7}, {ID: 1}}
	for size, want := range map[int][]mesh.ID{1: {9}, 2: {9}, 3: {2, 7, 9}, 4: {2, 7, 9}} {
		if voters, learners := roles(members[:size]); !slices.Equal(voters, want) || len(voters)+len(learners) != size {
			t.Errorf("of %d: voters %v, learners %v", size, voters, learners)
		}
	}
}

func FuzzJoinToken(f *testing.F) {
	f.Add(JoinToken{Addresses: []string{"127.0.0.1:8019"}, Ticket: [ticketSize]byte{1}}.String())
	f.Fuzz(func(t *testing.T, text string) {
		token, err := ParseJoinToken(text)
		if err != nil {
			return
		}
		if again, err := ParseJoinToken(token.String()); err != nil || !reflect.DeepEqual(token, again) {
			t.Fatalf("%+v came back as %+v, %v", token, again, err)
		}
	})
}
