package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/zookeeper/zoocfg"
)

// The servers of a zoo.cfg share no secret. Those that one user runs on one machine find each other through a roll in that
// user's home, which gives the data directory for each server's address. A new one then asks for a join token on another's
// Unix socket, as `hyrax token` does. The roll's lock is held until the new node has its identity, so only one founds.

// tokenPatience covers a server that is starting at the same time.
const tokenPatience = 5 * time.Second

type roll struct{ dir string }

func openRoll() (roll, error) {
	home, err := os.UserConfigDir()
	r := roll{filepath.Join(home, "hyrax", "servers")}
	if err == nil {
		err = os.MkdirAll(r.dir, 0o700)
	}
	return r, err
}

func (r roll) entry(server zoocfg.Server) string {
	return filepath.Join(r.dir, url.QueryEscape(server.Peer.String()))
}

func (r roll) nodeDir(server zoocfg.Server) string {
	dir, _ := os.ReadFile(r.entry(server)) // a server that never ran has none
	return string(dir)
}

// meet sets config.Join for a new node whose ensemble exists, and refuses to found one that might. Call release once the node has started.
// explicit is false for zkServer.sh, which people run on every server alike, and on Apache's data.
func (z *zooFile) meet(ctx context.Context, config *node.Config, explicit bool) (release func(), err error) {
	release = func() {}
	isNew := config.Join == "" && !node.HasJoined(config.Dir)
	others := slices.DeleteFunc(slices.Clone(z.Servers), func(s zoocfg.Server) bool { return z.self.Peer.Port == 0 || s.ID == z.self.ID })
	remote := slices.IndexFunc(others, func(s zoocfg.Server) bool { return !isThisMachine(ctx, s.Peer.Host) })
	if len(others) > 0 && remote < 0 {
		r, err := openRoll()
		if err == nil {
			err = replaceFile(r.entry(z.self), []byte(config.Dir), 0o600)
		}
		if !isNew {
			return release, nil // a member needs no roll
		}
		lock := flock.New(filepath.Join(r.dir, ".lock"))
		if err == nil {
			_, err = lock.TryLockContext(ctx, lockPoll)
		}
		if err != nil {
			return release, fmt.Errorf("cannot look for this user's other servers: %w.\nSet HOME or XDG_CONFIG_HOME to a directory that you can write to", err)
		}
		release = func() { _ = lock.Close() } // the kernel releases it in any case
		if config.Join, err = r.token(ctx, others); err != nil || config.Join != "" {
			return release, err
		}
	}
	if !isNew {
		return release, nil
	}
	const joinRemedy = "run `hyrax token --data DATADIR/hyrax` for a server that is up, and start this one with that in " + joinVariable
	found := fmt.Sprintf("`hyrax up --detach --only zookeeper --conf %s --data %s`", shellWord(z.path), shellWord(config.Dir))
	switch {
	case remote >= 0 && (!explicit || z.self.ID != z.Servers[0].ID):
		return release, fmt.Errorf("this server is new, and server.%d is on another machine, which it cannot take at its word.\n"+
			"To make the ensemble, run this once on server.%d, with its own paths: %s.\nTo join it, %s", others[remote].ID, z.Servers[0].ID, found, joinRemedy)
	case !explicit && z.HoldsApacheData():
		return release, fmt.Errorf("%s holds Apache ZooKeeper's data, and clients would find an empty tree. It was left untouched.\n"+
			"Start an empty ensemble with %s, and load it with %s", z.DataDir, found, z.importCommand(config.Dir))
	}
	for _, other := range others {
		if listens(ctx, other.Peer.String()) {
			return release, fmt.Errorf("this server is new, and something runs at the address of server.%d, %s.\nIf that is Apache's server, stop it. Otherwise %s",
				other.ID, other.Peer, joinRemedy)
		}
	}
	return release, nil
}

// token returns "" if none of the servers is a member of an ensemble.
func (r roll) token(ctx context.Context, servers []zoocfg.Server) (string, error) {
	members := slices.DeleteFunc(slices.Clone(servers), func(s zoocfg.Server) bool { return r.nodeDir(s) == "" || !node.HasJoined(r.nodeDir(s)) })
	if len(members) == 0 {
		return "", nil
	}
	patience, cancel := context.WithTimeout(ctx, tokenPatience)
	defer cancel()
	for {
		for _, member := range members {
			text, err := callNode(patience, locate.Running(r.nodeDir(member)), node.TokenMethod, &node.TokenRequest{Uses: 1, Lifetime: time.Minute})
			if err == nil && issuedAt(*text, member.Peer.Port) { // the directory may have been put to another use
				return *text, nil
			}
		}
		if !wait.Sleep(patience, lockPoll) {
			return "", errors.Join(ctx.Err(), fmt.Errorf("this server is new, and its ensemble is not serving: server.%d has its data in %s.\n"+
				"Start the servers that have run before, and then this one. If that is another ensemble's, delete %s", members[0].ID, r.nodeDir(members[0]), r.entry(members[0])))
		}
	}
}

func issuedAt(text string, port int) bool {
	token, err := cluster.ParseJoinToken(text)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddrPort(token.Addresses[0])
	return err == nil && int(address.Port()) == port
}

func isThisMachine(ctx context.Context, host string) bool {
	theirs, ours, err := routeToHost(ctx, host)
	return err == nil && (theirs == ours || theirs.IsLoopback())
}

func listens(ctx context.Context, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	conn, err := platform.Dial(ctx, address)
	return err == nil && conn.Close() == nil
}
