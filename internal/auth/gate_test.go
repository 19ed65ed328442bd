package auth

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/platform"
)

func TestGateAdmits(t *testing.T) {
	// These uids have no account, so their names are their numbers.
	const owner, other = 3_000_001, 3_000_002
	gate := NewGate(NewKeys([]byte("secret")), owner, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/25")})
	local := func(uid uint32) origin { return origin{address: netip.MustParseAddr("127.0.0.1"), uid: uid} }
	remote := func(address string) origin {
		return origin{address: netip.MustParseAddr(address), lookupErr: platform.ErrNotLocal}
	}
	for _, c := range []struct {
		name    string
		from    origin
		claim   string
		want    Principal
		refusal string
	}{
		{"owner", local(owner), "3000001", Principal{Super: true, Proof: Owner, Account: "3000001"}, ""},
		{"owner as another", local(owner), "alice", Principal{Proof: Owner, Account: "3000001"}, ""},
		{"owner as hdfs", local(owner), "hdfs", Principal{Super: true, Proof: Owner, Account: "3000001"}, ""},
		{"root as the owner", local(0), "3000001", Principal{Super: true, Proof: Owner, Account: "root"}, ""},
		{"another user", local(other), "3000002", Principal{Proof: Local, Account: "3000002"}, ""},
		{"another user as the owner", local(other), "3000001", Principal{}, "may not act as"},
		{"another user as hdfs", local(other), "hdfs", Principal{}, "may not act as"},
		{"trusted as the owner", remote("192.0.2.7"), "3000001", Principal{Super: true, Proof: Trusted}, ""},
		{"outside the trusted network", remote("192.0.2.200"), "alice", Principal{}, "--trust 192.0.2.200/32"},
		{"failed look-up", origin{lookupErr: errors.New("no netlink")}, "root", Principal{}, "no netlink"},
		{"no name", local(owner), "", Principal{}, "not a user name"},
		{"a path as a name", local(owner), "../x", Principal{}, "not a user name"},
		{"a long name", local(owner), strings.Repeat("a", 256), Principal{}, "not a user name"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := gate.admit(c.from, c.claim)
			if c.refusal != "" {
				if _, denied := errors.AsType[*DeniedError](err); !denied || !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("got %+v, %v; want a refusal with %q", got, err, c.refusal)
				}
				return
			}
			if err != nil || got.User != c.claim || got.Super != c.want.Super || got.Proof != c.want.Proof || got.Account != c.want.Account {
				t.Fatalf("got %+v, %v; want %+v", got, err, c.want)
			}
			if got.Administers() != (c.want.Proof == Owner) {
				t.Errorf("Administers() = %v", got.Administers())
			}
		})
	}
}

func TestGateAdmitsByOriginAlone(t *testing.T) {
	gate := NewGate(NewKeys([]byte("secret")), 3_000_001, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/25")})
	for _, from := range []origin{{uid: 3_000_002}, {address: netip.MustParseAddr("192.0.2.7"), lookupErr: platform.ErrNotLocal}} {
		if err := gate.admitOrigin(from); err != nil {
			t.Errorf("%+v gives %v", from, err)
		}
	}
	err := gate.admitOrigin(origin{address: netip.MustParseAddr("192.0.2.200"), lookupErr: platform.ErrNotLocal})
	if err == nil || !strings.Contains(err.Error(), "--trust 192.0.2.200/32") {
		t.Errorf("a stranger gives %v", err)
	}
}
