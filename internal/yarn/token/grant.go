package token

import (
	"crypto/hmac"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// submitterField follows Apache's fields in a container token, and holds all that the submitter proved.
const submitterField = 1000

// A Grant is the right to start one container.
type Grant struct {
	ID               yarnpb.ContainerID
	Node             string // HOST:PORT
	MemoryMB, VCores int
	Priority         int
	AllocationID     int64
	Master           bool
	Submitter        auth.Principal
	Expires          time.Time
	// The names of the log files to keep and to leave out, as Java's regular expressions. Empty means all, and none.
	IncludeLogs, ExcludeLogs string `cbor:",omitempty"`
}

// Sign returns the container token with which a master starts g.
func (g Grant) Sign(keys *auth.Keys) *yarnpb.TokenProto {
	kind := yarnpb.ContainerTypeProto_TASK
	if g.Master {
		kind = yarnpb.ContainerTypeProto_APPLICATION_MASTER
	}
	identifier := encode(&yarnpb.ContainerTokenIdentifierProto{
		ContainerId: g.ID.Proto(), NmHostAddr: &g.Node, AppSubmitter: &g.Submitter.User, Resource: yarnpb.NewResource(g.MemoryMB, g.VCores),
		ExpiryTimeStamp: new(g.Expires.UnixMilli()), Priority: yarnpb.NewPriority(g.Priority), ContainerType: &kind, AllocationRequestId: &g.AllocationID,
		LogAggregationContext: &yarnpb.LogAggregationContextProto{IncludePattern: &g.IncludeLogs, ExcludePattern: &g.ExcludeLogs},
	})
	submitter, _ := rpc.Encode(g.Submitter) // plain data always encodes
	identifier = protowire.AppendBytes(protowire.AppendTag(identifier, submitterField, protowire.BytesType), submitter)
	return Proto(issue(keys, containerKind, identifier, g.Node))
}

// CheckGrant reverses Sign. It refuses a token that this cluster did not issue, or that has expired.
func CheckGrant(keys *auth.Keys, token *yarnpb.TokenProto, now time.Time) (Grant, error) {
	var id yarnpb.ContainerTokenIdentifierProto
	if !hmac.Equal(token.GetPassword(), keys.Sign(containerKind, token.GetIdentifier())) || id.UnmarshalVT(token.GetIdentifier()) != nil {
		return Grant{}, auth.Denied("the container token was not issued by this cluster")
	}
	g := Grant{
		ID: id.ContainerId.Plain(), Node: id.GetNmHostAddr(), MemoryMB: int(id.Resource.GetMemory()), VCores: int(id.Resource.GetVirtualCores()),
		Priority: int(id.Priority.GetPriority()), AllocationID: id.GetAllocationRequestId(), Expires: time.UnixMilli(id.GetExpiryTimeStamp()),
		Master:      id.GetContainerType() == yarnpb.ContainerTypeProto_APPLICATION_MASTER,
		IncludeLogs: id.LogAggregationContext.GetIncludePattern(), ExcludeLogs: id.LogAggregationContext.GetExcludePattern(),
	}
	if now.After(g.Expires) {
		return Grant{}, auth.Denied("the token for %s expired at %s: start containers sooner, and keep the nodes' clocks in step", g.ID, g.Expires.UTC().Format(time.RFC3339))
	}
	submitter, _ := protowire.ConsumeBytes(id.ProtoReflect().GetUnknown()[protowire.SizeTag(submitterField):])
	return g, rpc.Decode(submitter, &g.Submitter)
}
