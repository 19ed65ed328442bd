// Package token issues and checks the tokens of application masters, in the layouts that Apache's clients decode.
//
// A password is the cluster's signature of the identifier, under a key for that kind of token, so any node can
// check one and none is stored. A master's tokens are good for as long as its attempt is.
package token

import (
	"context"
	"net"

	"google.golang.org/protobuf/proto"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// The kinds by which Apache's clients pick a token.
const (
	masterKind    = "YARN_AM_RM_TOKEN"
	nodeKind      = "NMToken"
	containerKind = "ContainerToken"
)

func issue(keys *auth.Keys, kind string, identifier []byte, service string) auth.Token {
	return auth.Token{Identifier: identifier, Password: keys.Sign(kind, identifier), Kind: kind, Service: service}
}

func encode(identifier rpc.Message) []byte {
	encoded, _ := identifier.MarshalVT() // identifiers have no required field
	return encoded
}

// Proto returns a token as it goes on the wire.
func Proto(t auth.Token) *yarnpb.TokenProto {
	return &yarnpb.TokenProto{Identifier: t.Identifier, Password: t.Password, Kind: &t.Kind, Service: &t.Service}
}

// ForManager returns the token with which a master calls the resource manager. The master fills in its service.
func ForManager(keys *auth.Keys, attempt yarnpb.AttemptID) auth.Token {
	return issue(keys, masterKind, encode(&yarnpb.AMRMTokenIdentifierProto{AppAttemptId: attempt.Proto()}), "")
}

// ForNode returns the token with which a master calls a node.
func ForNode(keys *auth.Keys, attempt yarnpb.AttemptID, node *yarnpb.NodeIdProto, user string) auth.Token {
	return issue(keys, nodeKind, encode(&yarnpb.NMTokenIdentifierProto{AppAttemptId: attempt.Proto(), NodeId: node, AppSubmitter: &user}), node.Plain())
}

// ManagerGate lets in the holders of tokens from ForManager, and nobody else.
func ManagerGate(keys *auth.Keys) rpc.Authenticator { return gate{keys, masterKind} }

// NodeGate lets in the holders of tokens from ForNode, and nobody else.
func NodeGate(keys *auth.Keys) rpc.Authenticator { return gate{keys, nodeKind} }

type gate struct {
	keys *auth.Keys
	kind string
}

func (g gate) Accept(net.Conn) auth.Claim {
	return func(string) (auth.Principal, error) {
		return auth.Principal{}, auth.Denied("this port is for application masters, which must show their %s", g.kind)
	}
}

// Token gives a principal that has its attempt's name and no proof, so it counts for nothing elsewhere.
func (g gate) Token(identifier []byte) (auth.Principal, []byte, error) {
	var id yarnpb.NMTokenIdentifierProto // it begins as the other kind does
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(identifier, &id); err != nil {
		return auth.Principal{}, nil, auth.Denied("the token was not issued by this cluster")
	}
	return auth.Principal{User: id.AppAttemptId.Plain().String()}, g.keys.Sign(g.kind, identifier), nil
}

// Attempt returns whose master makes a call that came through one of the gates. For any other call it is zero.
func Attempt(ctx context.Context) yarnpb.AttemptID {
	caller := rpc.CallFrom(ctx).Principal
	if caller.Proof != 0 {
		return yarnpb.AttemptID{}
	}
	id, _ := yarnpb.ParseAttemptID(caller.User)
	return id
}
