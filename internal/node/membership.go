package node

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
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

const controlCacheSize = 4 << 20

// establish takes the directory and the ports, and then founds or joins a cluster unless the node has one.
// In this order, a failure on this machine spends no join token.
func (n *Node) establish(ctx context.Context) error {
	var token *cluster.JoinToken
	if n.config.Join != "" {
		parsed, err := cluster.ParseJoinToken(n.config.Join)
		if err != nil {
			return err
		}
		token = &parsed
	}
	if err := n.takeDirectory(token); err != nil {
		return err
	}
	var peers []string
	var last mesh.Member
	if n.identity != nil {
		last = n.identity.self()
		for _, member := range n.identity.Members {
			if member.ID != n.identity.Node {
				peers = append(peers, member.Address(mesh.Peer).String())
			}
		}
	} else if token != nil {
		peers = token.Addresses
	}
	var err error
	if n.self, err = n.listen(ctx, peers, last); err == nil && n.identity == nil {
		err = n.createIdentity(ctx, token)
	}
	if err == nil {
		n.self.ID, n.keys = n.identity.Node, auth.NewKeys(n.identity.Secret)
	}
	return err
}

func (n *Node) takeDirectory(token *cluster.JoinToken) (err error) {
	if _, err = n.acceptDirectory(token); err != nil {
		return err
	}
	if n.lock, err = LockDir(n.config.Dir); err != nil {
		return err
	}
	n.onClose(func() { _ = n.lock.Close() }) // the kernel releases it in any case
	// Another process may have used the directory between the first look and the lock.
	if n.identity, err = n.acceptDirectory(token); err != nil {
		return err
	}
	n.openLog()
	return durable.MkdirAll(n.config.FS, n.storePath(""), 0o700)
}

func (n *Node) acceptDirectory(token *cluster.JoinToken) (*identity, error) {
	dir := n.config.Dir
	if datadir.IsGroup(dir) {
		return nil, fmt.Errorf("%s holds several nodes.\nStart them with `hyrax up --data %[1]s`", dir)
	}
	id, err := inspect(n.config.FS, dir)
	if id == nil {
		return nil, err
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
	random := make([]byte, 8+auth.SecretSize)
	_, _ = rand.Read(random) // never fails
	// The top bits stay clear of the ids that Raft reserves, and the low one of zero.
	id := &identity{Node: mesh.ID(binary.BigEndian.Uint64(random)>>1 | 1), Secret: random[8:], Founder: token == nil}
	if token != nil {
		welcome, err := token.Join(ctx)
		if err != nil {
			return fmt.Errorf("cannot join the cluster: %w", err)
		}
		id.Secret, id.Members = welcome.Secret, welcome.Members
	}
	n.self.ID = id.Node
	id.Members = append(id.Members, n.self)
	n.identity = id
	return id.save(n.config.FS, n.storePath(""))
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

// rememberMembers never shortens the list: a node that is replaying its log sees early, shorter ones.
func (n *Node) rememberMembers(members []mesh.Member) {
	n.logFailure("save the member list", n.updateIdentity(func(id *identity) {
		unlisted := slices.DeleteFunc(slices.Clone(id.Members), func(old mesh.Member) bool {
			return slices.ContainsFunc(members, func(m mesh.Member) bool { return m.ID == old.ID })
		})
		id.Members = slices.Concat(members, unlisted)
	}))
}

func (n *Node) startCluster(context.Context) error {
	certificates, err := n.keys.NodeTLS(n.self.ID.String())
	if err != nil {
		return err
	}
	transport := mesh.TLS{Self: n.self, Identity: certificates}
	n.pin, n.mesh, n.clients = certificates.Pin(), mesh.New(n.self, transport, n.log), rpc.NewServer(n.log)
	n.mesh.Learn(n.identity.Members...)
	n.onClose(n.mesh.Close)
	if n.control, err = n.openReplog("control", cluster.Machine{}, cluster.CommandVersion, controlCacheSize); err != nil {
		return err
	}
	n.cluster = cluster.Start(cluster.Config{
		Mesh: n.mesh, Control: n.control, Secret: n.identity.Secret, Pin: n.pin, Changed: n.rememberMembers, Logger: n.log,
	})
	n.onClose(n.cluster.Close)
	go transport.Serve(n.listeners[mesh.Peer], n.mesh, n.cluster.ServeStranger, n.log)
	return nil
}

// openGroup starts this node's member of a replicated group, whose members then follow the cluster's.
func (n *Node) openGroup(name string, machine replog.Machine, version uint8, cacheSize int64) (*replog.Group, error) {
	group, err := n.openReplog(name, machine, version, cacheSize)
	if err == nil {
		n.cluster.Govern(group)
	}
	return group, err
}

func (n *Node) openReplog(name string, machine replog.Machine, version uint8, cacheSize int64) (*replog.Group, error) {
	if err := n.checkNotLost(name); err != nil {
		return nil, err
	}
	id := n.loadIdentity()
	group, err := replog.Open(replog.Config{
		Name: name, Dir: n.storePath(name), FS: n.config.FS, Net: n.mesh, Bootstrap: id.Founder && !id.Established,
		Machine: machine, Version: version, CacheSize: cacheSize, Now: n.config.Now, Logger: n.log,
	})
	if err != nil {
		return nil, err
	}
	n.onClose(func() { n.logFailure("close the "+name+" group", group.Close()) })
	go func() {
		select {
		case <-group.Failed():
			n.fail(group.Err())
		case <-n.ctx.Done():
		}
	}()
	return group, nil
}

// checkNotLost refuses to start a service empty under the old id. That would forget votes, make
// every block look deleted, or pass over a disk that is not mounted.
func (n *Node) checkNotLost(name string) error {
	names, err := n.config.FS.List(n.storePath(name))
	if n.loadIdentity().Established && len(names) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("%s is missing or empty, so the node will not start.\n"+
			"Put it back, or give --data an empty directory and join the cluster again", n.storePath(name))
	}
	return nil
}

// storePath returns the path, on Config.FS, of a service's durable state.
func (n *Node) storePath(name string) string { return filepath.Join(n.config.Dir, storeFolder, name) }
