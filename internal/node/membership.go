package node

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"net"
	"path/filepath"
	"slices"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// establish takes the directory and the ports, and then founds or joins a cluster unless the node has one.
// In this order, a failure on this machine spends no join token.
func (n *Node) establish(ctx context.Context) error {
	if err := n.config.check(); err != nil {
		return err
	}
	var token *cluster.JoinToken
	if n.config.Join != "" {
		parsed, err := cluster.ParseJoinToken(n.config.Join)
		if err != nil {
			return err
		}
		token = &parsed
	}
	if err := n.takeDirectory(func() (*identity, error) { return n.acceptDirectory(token) }); err != nil {
		return err
	}
	var peers []string
	var last mesh.Member
	if n.identity != nil {
		last, n.config.Only = n.identity.self(), n.identity.Only
		for _, member := range n.identity.Members {
			if member.ID != n.identity.Node {
				peers = append(peers, member.Address(mesh.Peer).String())
			}
		}
	}
	rejoins := n.identity.leftBehindBy(token)
	if token != nil && (n.identity == nil || rejoins) {
		peers = token.Addresses
	}
	var err error
	if n.self, err = n.listen(ctx, peers, last); err == nil && n.identity == nil {
		err = n.createIdentity(ctx, token)
	} else if err == nil && rejoins {
		err = n.rejoin(ctx, token)
	}
	if err == nil {
		n.self.ID, n.keys = n.identity.Node, auth.NewKeys(n.identity.Secret)
	}
	return err
}

// takeDirectory locks the data directory, unless accept refuses it. Accept returns its identity, if it has one.
func (n *Node) takeDirectory(accept func() (*identity, error)) (err error) {
	if _, err = accept(); err != nil {
		return err
	}
	if n.lock, err = LockDir(n.config.Dir); err != nil {
		return err
	}
	n.onClose(func() { _ = n.lock.Close() }) // the kernel releases it in any case
	// Another process may have used the directory between the first look and the lock.
	if n.identity, err = accept(); err != nil {
		return err
	}
	n.openLog()
	if err := durable.MkdirAll(n.config.FS, n.storePath(""), 0o700); err != nil {
		return err
	}
	return n.finishSettingAside()
}

func (n *Node) acceptDirectory(token *cluster.JoinToken) (*identity, error) {
	dir := n.config.Dir
	if datadir.IsGroup(dir) {
		return nil, fmt.Errorf("%s holds several nodes.\nStart them with `hyrax up --data %[1]s`", dir)
	}
	id, err := inspect(n.config.FS, dir)
	if err != nil {
		return nil, err
	}
	if id == nil {
		return nil, n.checkDisksUnowned()
	}
	if err := n.checkOnly(id); err != nil {
		return nil, err
	}
	if id.Excluded != nil && !id.leftBehindBy(token) {
		return nil, id.Excluded.explain(dir)
	}
	if n.config.Embedded && len(id.Members) > 1 {
		return nil, fmt.Errorf("the node in %s is one of a cluster of %d, and it is not running.\nStart it with `hyrax up`", dir, len(id.Members))
	}
	if token == nil {
		return id, nil
	}
	certificates, err := auth.NewKeys(id.Secret).NodeTLS(id.Node.String())
	if err == nil && certificates.Pin() != token.Pin {
		err = fmt.Errorf("%s belongs to cluster %s, but the token is for cluster %s, so it was left untouched.\n"+
			"Give --data an empty directory to join, or leave out --join", dir, certificates.Pin(), token.Pin)
	}
	return id, err
}

func (n *Node) createIdentity(ctx context.Context, token *cluster.JoinToken) error {
	id := &identity{Node: newNodeID(), Secret: make([]byte, auth.SecretSize), Founder: token == nil, Only: n.config.Only}
	_, _ = rand.Read(id.Secret) // never fails
	if token != nil {
		welcome, err := token.Join(ctx, id.Only)
		if err != nil {
			return fmt.Errorf("cannot join the cluster: %w", err)
		}
		id.Secret, id.Members, id.Epoch = welcome.Secret, welcome.Members, welcome.Epoch
	}
	n.self.ID = id.Node
	id.Members = append(id.Members, n.self)
	n.identity = id
	return id.save(n.config.FS, n.storePath(""))
}

func newNodeID() mesh.ID {
	var random [8]byte
	_, _ = rand.Read(random[:]) // never fails
	// The top bits stay clear of the ids that Raft reserves, and the low one of zero.
	return mesh.ID(binary.BigEndian.Uint64(random[:])>>1 | 1)
}

func (n *Node) loadIdentity() identity {
	n.identityMu.Lock()
	defer n.identityMu.Unlock()
	return *n.identity
}

// updateIdentity writes the file only if change made a difference.
func (n *Node) updateIdentity(change func(*identity)) error {
	n.identityMu.Lock()
	defer n.identityMu.Unlock()
	changed := *n.identity
	if change(&changed); bytes.Equal(changed.encode(), n.identity.encode()) {
		return nil
	}
	if err := changed.save(n.config.FS, n.storePath("")); err != nil {
		return err
	}
	n.identity = &changed
	return nil
}

// rememberMembers drops only those that were removed: a node that is replaying its log sees early, shorter lists.
func (n *Node) rememberMembers(roster cluster.Roster) {
	n.logFailure("save the member list", n.updateIdentity(func(id *identity) {
		id.Members = slices.DeleteFunc(slices.Concat(roster.Members, unlisted(id.Members, roster.Members)), func(m mesh.Member) bool {
			return slices.Contains(roster.Removed, m.ID)
		})
	}))
}

// unlisted returns those of the members that are not in list.
func unlisted(members, list []mesh.Member) []mesh.Member {
	return slices.DeleteFunc(slices.Clone(members), func(member mesh.Member) bool {
		return slices.ContainsFunc(list, func(m mesh.Member) bool { return m.ID == member.ID })
	})
}

func (n *Node) startCluster(ctx context.Context) error {
	certificates, err := n.keys.NodeTLS(n.self.ID.String())
	if err != nil {
		return err
	}
	id := n.loadIdentity()
	transport := mesh.TLS{Self: n.self, Identity: certificates, Epoch: id.Epoch, Connect: n.config.Dial}
	n.pin, n.mesh, n.clients = certificates.Pin(), mesh.New(n.self, transport, n.log), rpc.NewLimitedServer(n.log, rpc.ClientLimits())
	n.mesh.Learn(id.Members...)
	n.onClose(n.mesh.Close)
	cluster.ServeStanding(n.mesh, n.log, n.describeStanding)
	go transport.Serve(n.listeners[mesh.Peer], n.mesh, n.serveStranger, n.log)
	// Before the groups run, so that old voters that start together cannot act as a cluster again.
	if err := n.checkStanding(ctx, id.Members); err != nil {
		return err
	}
	n.control, err = n.openGroup(replog.Config{Name: controlGroup, Machine: controlMachine{}, Version: controlVersion, CacheSize: controlCacheSize})
	if err != nil {
		return err
	}
	n.cluster = cluster.Start(cluster.Config{
		Mesh: n.mesh, Control: n.control, Secret: id.Secret, Pin: n.pin, Epoch: id.Epoch, Only: id.Only,
		Voters: n.config.Voters, DeadAfter: n.config.Site.DeadAfter, Changed: n.rememberMembers, Logger: n.log,
	})
	n.onClose(n.cluster.Close)
	return nil
}

func (n *Node) serveStranger(conn net.Conn) {
	select {
	case <-n.built:
		n.cluster.ServeStranger(conn)
	case <-n.ctx.Done():
		_ = conn.Close()
	}
}

// storePath returns the path, on Config.FS, of a service's durable state.
func (n *Node) storePath(name string) string { return filepath.Join(n.config.Dir, storeFolder, name) }
