package auth

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	superGroup = "supergroup"
	// customarySuperuser is the name that Hadoop's users claim to get past permissions.
	customarySuperuser = "hdfs"
)

// Claim turns the name that a connection gives into a Principal, or refuses it.
type Claim func(name string) (Principal, error)

// Gate applies the identity rules to clients' connections.
type Gate struct {
	keys      *Keys
	ownerUID  uint32
	ownerName string
	trust     []netip.Prefix
	groups    groupCache
}

// NewGate returns the gate of a node that ownerUID runs, and that trusts the given networks.
func NewGate(keys *Keys, ownerUID uint32, trust []netip.Prefix) *Gate {
	return &Gate{keys: keys, ownerUID: ownerUID, ownerName: AccountName(ownerUID), trust: trust}
}

// Accept notes where a new connection comes from, and returns what it may claim.
func (g *Gate) Accept(conn net.Conn) Claim {
	from := origin{address: platform.AddrPort(conn.RemoteAddr()).Addr()}
	from.uid, from.lookupErr = platform.SocketOwner(conn)
	return func(name string) (Principal, error) { return g.admit(from, name) }
}

// Token returns whom a task token stands for, and the password that its holder must prove.
func (g *Gate) Token(identifier []byte) (Principal, []byte, error) {
	return g.keys.openTask(identifier, time.Now())
}

// origin is what the kernel knows about a connection. uid counts only if lookupErr is nil.
type origin struct {
	address   netip.Addr
	uid       uint32
	lookupErr error
}

func (g *Gate) admit(from origin, name string) (Principal, error) {
	p := Principal{User: name}
	local := from.lookupErr == nil
	if local {
		p.Account = AccountName(from.uid)
	}
	switch {
	case local && (from.uid == g.ownerUID || from.uid == 0):
		p.Proof = Owner
	case slices.ContainsFunc(g.trust, func(network netip.Prefix) bool { return network.Contains(from.address) }):
		p.Proof = Trusted
	case local && name == p.Account:
		p.Proof = Local
	case local:
		return Principal{}, Denied("the Unix user %s may not act as %.64q: only the node's owner (%s) and root may take another name. "+
			"Set HADOOP_USER_NAME=%[1]s", p.Account, name, g.ownerName)
	case errors.Is(from.lookupErr, platform.ErrNotLocal):
		return Principal{}, Denied("the client at %s cannot prove who it is. Run it on a node's machine, or restart the node with "+
			"--trust %s to let that address take any name", from.address, netip.PrefixFrom(from.address, from.address.BitLen()))
	default:
		return Principal{}, Denied("the node cannot tell who is calling (%v). Restart it with --trust for the client's network", from.lookupErr)
	}
	if err := checkName(name); err != nil {
		return Principal{}, err
	}
	p.Groups = g.groups.of(name, time.Now())
	p.Super = name == g.ownerName || slices.Contains(p.Groups, superGroup) || (name == customarySuperuser && p.Proof != Local)
	return p, nil
}
