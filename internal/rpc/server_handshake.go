package rpc

import (
	"fmt"
	"io"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/auth/digestmd5"
	"github.com/hyrax-data/hyrax/internal/rpc/rpcpb"
)

const (
	methodToken  = "TOKEN"
	methodSimple = "SIMPLE"
)

// handshake reads everything up to the first call, and returns who the client is.
func (c *serverConn) handshake(authenticator Authenticator, claim auth.Claim) (auth.Principal, error) {
	var opening [7]byte
	if _, err := io.ReadFull(c.reader, opening[:]); err != nil {
		return auth.Principal{}, err
	}
	switch {
	case string(opening[:4]) == "GET ":
		_, _ = io.WriteString(c.conn, "HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"+
			"This port speaks Hadoop RPC, not HTTP. Use it with hdfs:// addresses.\n")
		return auth.Principal{}, io.EOF
	case string(opening[:4]) != magic || opening[4] != version:
		return auth.Principal{}, Errorf(classVersionMismatch, "this port speaks Hadoop RPC version %d: use a client of Hadoop 2.7 or later", version)
	case opening[6] == authSASL:
		holder, err := c.negotiate(authenticator)
		if err != nil {
			return auth.Principal{}, err
		}
		if holder != nil {
			claim = func(name string) (auth.Principal, error) {
				if name != "" && name != holder.User {
					return auth.Principal{}, auth.Denied("the token belongs to %s, not to %.64q", holder.User, name)
				}
				return *holder, nil
			}
		}
	case opening[6] != authPlain:
		return auth.Principal{}, fmt.Errorf("%w: unknown authentication protocol %d", errMalformed, opening[6])
	}
	var context rpcpb.IpcConnectionContextProto
	if err := c.readHandshake(callIDContext, &context); err != nil {
		return auth.Principal{}, err
	}
	return claim(context.GetUserInfo().GetEffectiveUser())
}

func (c *serverConn) readHandshake(callID int32, m Message) error {
	header, rest, err := c.readRequest(maxHandshake)
	for err == nil && header.GetCallId() == callIDPing {
		header, rest, err = c.readRequest(maxHandshake)
	}
	if err != nil {
		return err
	}
	if header.GetCallId() != callID {
		return fmt.Errorf("%w: the handshake needs call %d next, not %d", errMalformed, callID, header.GetCallId())
	}
	_, err = decodePart(rest, m)
	return err
}

// negotiate returns the holder of the client's token, or nil if the client goes on without one.
func (c *serverConn) negotiate(authenticator Authenticator) (*auth.Principal, error) {
	var hello, choice rpcpb.RpcSaslProto
	if err := c.readHandshake(callIDSASL, &hello); err != nil {
		return nil, err
	}
	digest := digestmd5.NewServer(digestRealm)
	err := c.sendSASL(&rpcpb.RpcSaslProto{State: rpcpb.RpcSaslProto_NEGOTIATE.Enum(), Auths: []*rpcpb.RpcSaslProto_SaslAuth{
		{Method: new(methodToken), Mechanism: new("DIGEST-MD5"), Protocol: new(""), ServerId: new(digestRealm), Challenge: digest.Challenge()},
		{Method: new(methodSimple), Mechanism: new("")},
	}})
	if err == nil {
		err = c.readHandshake(callIDSASL, &choice)
	}
	switch {
	case err != nil:
		return nil, err
	case choice.GetState() != rpcpb.RpcSaslProto_INITIATE || len(choice.Auths) != 1:
		return nil, fmt.Errorf("%w: the client chose no authentication method", errMalformed)
	case choice.Auths[0].GetMethod() == methodSimple:
		return nil, nil
	case choice.Auths[0].GetMethod() != methodToken:
		return nil, auth.Denied("%.32s authentication is not served. Available: TOKEN, SIMPLE", choice.Auths[0].GetMethod())
	}
	holder, proof, err := verifyDigest(digest, choice.Token, authenticator)
	if err != nil {
		return nil, Errorf(classInvalidToken, "%v", err)
	}
	return &holder, c.sendSASL(&rpcpb.RpcSaslProto{State: rpcpb.RpcSaslProto_SUCCESS.Enum(), Token: proof})
}

func (c *serverConn) sendSASL(message *rpcpb.RpcSaslProto) error {
	header := responseHeader(&rpcpb.RpcRequestHeaderProto{CallId: new(int32(callIDSASL))})
	return c.writer.send(mustEncode(header), mustEncode(message))
}
