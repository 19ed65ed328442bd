package tree

import (
	"crypto/sha1"
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// The schemes of identities.
const (
	IP     = "ip"
	Digest = "digest"
	SASL   = "sasl"
	X509   = "x509"
	Super  = "super" // passes every check
	// own, in a list that a client gives, stands for each identity that it has proved.
	own = "auth"
)

// The most entries in a node's access list, and bytes in their identities. Every change to a node writes them again.
const maxACL, maxACLBytes = 128, 8 << 10

// ACL is a node's access list. The empty one is wire.OpenACL.
type ACL []wire.ACL

// Fits reports whether a node may have the list.
func (list ACL) Fits() bool {
	size := 0
	for _, entry := range list {
		size += len(entry.Scheme) + len(entry.Name)
	}
	return len(list) <= maxACL && size <= maxACLBytes
}

func aclFields(c *record.Codec, entry *wire.ACL) {
	record.Number(c, &entry.Perms)
	IDFields(c, &entry.ID)
}

// IDFields is record.Record's method for an identity.
func IDFields(c *record.Codec, id *wire.ID) {
	record.String(c, &id.Scheme)
	record.String(c, &id.Name)
}

// Identities are those that a connection has.
type Identities []wire.ID

// DigestID returns the identity that "user:password" proves.
func DigestID(secret []byte) wire.ID {
	user, _, _ := strings.Cut(string(secret), ":")
	sum := sha1.Sum(secret)
	return wire.ID{Scheme: Digest, Name: user + ":" + base64.StdEncoding.EncodeToString(sum[:])}
}

// May reports whether a list grants any of the rights.
func (ids Identities) May(need wire.Perms, list ACL) bool {
	for _, entry := range list {
		if entry.Perms&need != 0 && (entry.ID == wire.Anyone || slices.ContainsFunc(ids, func(id wire.ID) bool { return matches(entry.ID, id) })) {
			return true
		}
	}
	return len(list) == 0 || slices.Contains(ids, wire.ID{Scheme: Super})
}

func matches(pattern, id wire.ID) bool {
	if pattern.Scheme != IP || id.Scheme != IP {
		return pattern == id
	}
	address, _ := netip.ParseAddr(id.Name) // no network holds the zero one
	return network(pattern.Name).Contains(address)
}

// network reads an address or a CIDR block. It is not valid if the text is neither.
func network(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix
}

// resolve returns the list to store for the one that a client gives.
func (ids Identities) resolve(given []wire.ACL) (list ACL, code wire.Code) {
	if slices.Equal(given, wire.OpenACL) {
		return nil, wire.OK
	} else if len(given) == 0 || len(given) > maxACL {
		return nil, wire.InvalidACL
	}
	for i, entry := range given {
		before := len(list)
		switch {
		case slices.Contains(given[:i], entry):
			continue
		case entry.Scheme == own:
			for _, id := range ids {
				if id.Scheme != IP && id.Scheme != Super {
					list = append(list, wire.ACL{Perms: entry.Perms, ID: id})
				}
			}
		case valid(entry.ID):
			list = append(list, entry)
		}
		if len(list) == before || !list.Fits() {
			return nil, wire.InvalidACL
		}
	}
	return list, wire.OK
}

func valid(id wire.ID) bool {
	switch id.Scheme {
	case IP:
		return network(id.Name).IsValid()
	case Digest:
		return strings.Count(strings.TrimRight(id.Name, ":"), ":") == 1
	case SASL, X509:
		return true
	}
	return id == wire.Anyone
}

// Shown returns a list as a client may see it. Digests, from which passwords could be guessed, are for those who may change it.
func (ids Identities) Shown(list ACL) []wire.ACL {
	if len(list) == 0 {
		return wire.OpenACL
	} else if ids.May(wire.PermAdmin, list) {
		return list
	}
	shown := slices.Clone(list)
	for i, entry := range shown {
		if entry.Scheme == Digest {
			shown[i].Name = User(entry.ID) + ":x"
		}
	}
	return shown
}

// User returns an identity's name without any digest.
func User(id wire.ID) string {
	if id.Scheme == Digest {
		id.Name, _, _ = strings.Cut(id.Name, ":")
	}
	return id.Name
}
