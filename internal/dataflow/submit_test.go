package dataflow

import (
	"testing"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/dataflow/agent"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func TestClaimingTheSubmittersNameAddsNothingToTheirJob(t *testing.T) {
	owner := auth.Principal{User: "root", Super: true, Proof: auth.Owner, Account: "root"}
	j := &job{begin: agent.Begin{Submitter: owner}}
	as := func(caller auth.Principal) error {
		return j.checkAuthor(rpc.WithCall(t.Context(), rpc.Call{Principal: caller}))
	}
	if err := as(owner); err != nil {
		t.Errorf("the submitter was refused: %v", err)
	}
	if err := as(auth.Principal{User: "root", Super: true, Proof: auth.Trusted}); rpc.ClassOf(err) != rpc.ClassAccessControl {
		t.Errorf("a trusted client that claims to be root got %v", err)
	}
}
