package token

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

var (
	keys    = auth.NewKeys([]byte("ours"))
	attempt = yarnpb.AttemptID{App: yarnpb.AppID{Stamp: 7, Number: 1}, Number: 2}
	now     = time.UnixMilli(1_800_000_000_000)
)

func TestGrantComesBackWhole(t *testing.T) {
	grant := Grant{
		ID: yarnpb.ContainerID{Attempt: attempt, Number: 3}, Node: "a:1", MemoryMB: 512, VCores: 2, Priority: 20, AllocationID: -1,
		Submitter: auth.Principal{User: "alice", Proof: auth.Local, Account: "alice"}, Expires: now, ExcludeLogs: "gc",
	}
	if got, err := CheckGrant(keys, grant.Sign(keys), now); err != nil || !reflect.DeepEqual(got, grant) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := CheckGrant(keys, grant.Sign(keys), now.Add(time.Second)); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("a late token gave %v", err)
	}
	for _, foreign := range []*yarnpb.TokenProto{nil, grant.Sign(auth.NewKeys([]byte("theirs"))), Proto(ForManager(keys, attempt))} {
		if _, err := CheckGrant(keys, foreign, now); err == nil {
			t.Errorf("%v was taken", foreign)
		}
	}
}

func TestEachGateTakesItsOwnKind(t *testing.T) {
	tokens := []auth.Token{ForManager(keys, attempt), ForNode(keys, attempt, &yarnpb.NodeIdProto{Host: new("a")}, "alice")}
	for i, gate := range []rpc.Authenticator{ManagerGate(keys), NodeGate(keys)} {
		for j, token := range tokens {
			holder, password, err := gate.Token(token.Identifier)
			if err != nil || bytes.Equal(password, token.Password) != (i == j) || Attempt(rpc.WithCall(t.Context(), rpc.Call{Principal: holder})) != attempt {
				t.Errorf("gate %d, %s: %+v, %v", i, token.Kind, holder, err)
			}
		}
	}
	impostor := rpc.Call{Principal: auth.Principal{User: attempt.String(), Proof: auth.Trusted}}
	if got := Attempt(rpc.WithCall(t.Context(), impostor)); got == attempt {
		t.Error("a claimed name passed for a master")
	}
}
