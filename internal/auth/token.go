package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"
)

// SecretSize is the length of a cluster's secret.
const SecretSize = 32

// Token is a credential in Hadoop's shape. Password is the cluster's signature of Identifier.
type Token struct {
	Identifier, Password []byte
	Kind, Service        string
}

// Encode returns the token as one word of text.
func (t Token) Encode() string {
	text, _ := json.Marshal(t) // bytes and strings always encode
	return base64.RawURLEncoding.EncodeToString(text)
}

// DecodeToken reverses Encode. It does not check the signature.
func DecodeToken(text string) (Token, error) {
	var token Token
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		err = json.Unmarshal(raw, &token)
	}
	if err != nil {
		return Token{}, fmt.Errorf("the token is damaged; copy it again, whole: %w", err)
	}
	return token, nil
}

// Keys signs and checks a cluster's tokens. Each purpose has its own key, so one kind never passes as another.
type Keys struct{ secret, task, block []byte }

// NewKeys derives the keys of the cluster with this secret.
func NewKeys(secret []byte) *Keys {
	k := &Keys{secret: secret}
	k.task, k.block = k.Derive("task tokens"), k.Derive("block tokens")
	return k
}

// Derive returns a 32-byte secret for one purpose. It is the same on every node and reveals no other.
func (k *Keys) Derive(purpose string) []byte { return sign(k.secret, []byte(purpose)) }

// Sign returns the cluster's signature of a message, under the key of one purpose.
func (k *Keys) Sign(purpose string, message []byte) []byte { return sign(k.Derive(purpose), message) }

func sign(key, message []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(message)
	return mac.Sum(nil)
}

// TaskKind is the kind of a task token, by which Apache's clients pick it for HDFS.
const TaskKind = "HDFS_DELEGATION_TOKEN"

const identifierVersion = 1

type taskIdentifier struct {
	Version   int
	Submitter Principal
	Expires   int64 // Unix seconds
}

// IssueTask returns a token with which a task acts as p from any machine.
func (k *Keys) IssueTask(p Principal, expires time.Time) Token {
	identifier, _ := json.Marshal(taskIdentifier{identifierVersion, p, expires.Unix()}) // plain data always encodes
	return Token{Identifier: identifier, Password: sign(k.task, identifier), Kind: TaskKind}
}

// User returns the name in a task token, unchecked, and "" for any other token.
func (t Token) User() string {
	var id taskIdentifier
	_ = json.Unmarshal(t.Identifier, &id) // another kind of token leaves the name empty
	return id.Submitter.User
}

// openTask trusts nothing yet: the principal counts only once the caller has proved the password.
func (k *Keys) openTask(identifier []byte, now time.Time) (Principal, []byte, error) {
	var id taskIdentifier
	if json.Unmarshal(identifier, &id) != nil || id.Version != identifierVersion {
		return Principal{}, nil, Denied("the token was not issued by this cluster")
	}
	if now.Unix() > id.Expires {
		return Principal{}, nil, Denied("the token expired at %s", time.Unix(id.Expires, 0).UTC().Format(time.RFC3339))
	}
	id.Submitter.Task = true
	return id.Submitter, sign(k.task, identifier), nil
}

// Access is a set of rights to a block.
type Access uint8

// The rights that a block token can give.
const (
	Read Access = 1 << iota
	Write
)

// A block token's identifier: version (1 byte), access (1), block (8), expiry in Unix seconds (8).
const blockIdentifierSize = 18

// IssueBlock returns a token that gives access to one block on any DataNode.
func (k *Keys) IssueBlock(block uint64, access Access, expires time.Time) Token {
	identifier := append(make([]byte, 0, blockIdentifierSize), identifierVersion, byte(access))
	identifier = binary.BigEndian.AppendUint64(identifier, block)
	identifier = binary.BigEndian.AppendUint64(identifier, uint64(expires.Unix()))
	return Token{Identifier: identifier, Password: sign(k.block, identifier), Kind: "HDFS_BLOCK_TOKEN"}
}

// CheckBlock returns a DeniedError unless t gives every right in need to the block.
func (k *Keys) CheckBlock(t Token, block uint64, need Access, now time.Time) error {
	id := t.Identifier
	var problem string
	switch {
	case len(id) != blockIdentifierSize || id[0] != identifierVersion || !hmac.Equal(t.Password, sign(k.block, id)):
		problem = "was not issued by this cluster"
	case binary.BigEndian.Uint64(id[2:]) != block:
		problem = "is for another block"
	case Access(id[1])&need != need:
		problem = "does not give this access"
	case now.Unix() > int64(binary.BigEndian.Uint64(id[10:])):
		problem = "has expired"
	default:
		return nil
	}
	return Denied("the token for block %d %s; ask the NameNode for a new one", block, problem)
}
