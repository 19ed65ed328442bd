package cluster

import (
	"reflect"
	"testing"
)

func FuzzJoinToken(f *testing.F) {
	f.Add(JoinToken{Addresses: []string{"127.0.0.1:8019"}, Ticket: [ticketSize]byte{1}}.String())
	f.Add(JoinToken{Addresses: []string{"[::1]:8019"}, Epoch: 1 << 40}.String())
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
