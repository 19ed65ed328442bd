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
	from := originOf(conn)
	return func(name string) (Principal, error) { return g.admit(from, name) }
}

// AdmitOrigin is for a service whose clients give no name. It refuses a connection that is neither local nor from a trusted network.
func (g *Gate) AdmitOrigin(conn net.Conn) error {
	if platform.AddrPort(conn.RemoteAddr()).Addr().IsLoopback() { // the kernel no longer names the owner of one that has stopped writing, as nc does
		return nil
	}
	return g.admitOrigin(originOf(conn))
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

func originOf(conn net.Conn) origin {
	from := origin{address: platform.AddrPort(conn.RemoteAddr()).Addr()}
	from.uid, from.lookupErr = platform.SocketOwner(conn)
	return from
}

func (g *Gate) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(g.trust, func(network netip.Prefix) bool { return network.Contains(address) })
}

func (g *Gate) admitOrigin(from origin) error {
	switch {
	case from.lookupErr == nil || g.trusts(from.address):
		return nil
	case errors.Is(from.lookupErr, platform.ErrNotLocal):
		return Denied("the client at %s cannot prove who it is. Run it on a node's machine, or restart the node with "+
			"--trust %s to let that address take any name", from.address, netip.PrefixFrom(from.address, from.address.BitLen()))
	}
	return Denied("the node cannot tell who is calling (%v). Restart it with --trust for the client's network", from.lookupErr)
}

func (g *Gate) admit(from origin, name string) (Principal, error) {
	if err := g.admitOrigin(from); err != nil {
		return Principal{}, err
	}
	p := Principal{User: name}
	local := from.lookupErr == nil
	if local {
		p.Account = AccountName(from.uid)
	}
	switch {
	case local && (from.uid == g.ownerUID || from.uid == 0):
		p.Proof = Owner
	case g.trusts(from.address):
		p.Proof = Trusted
	case name == p.Account:
		p.Proof = Local
	default:
		return Principal{}, Denied("the Unix user %s may not act as %.64q: only the node's owner (%s) and root may take another name. "+
			"Set HADOOP_USER_NAME=%[1]s", p.Account, name, g.ownerName)
	}
	if err := checkName(name); err != nil {
		return Principal{}, err
	}
	p.Groups = g.groups.of(name, time.Now())
	p.Super = name == g.ownerName || slices.Contains(p.Groups, superGroup) || (name == customarySuperuser && p.Proof != Local)
	return p, nil
}
