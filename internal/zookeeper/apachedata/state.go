package apachedata

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// A node's owner is 0, a session, or one of these. A TTL is in the low bits.
const (
	containerOwner int64 = math.MinInt64
	ttlOwner       int64 = -1 << 56
	ttlBits        int64 = 1<<40 - 1
)

type node struct {
	data                              []byte
	acl                               []wire.ACL // nil if it is not known
	czxid, mzxid, pzxid, ctime, mtime int64
	version, creates, aclVersion      int32
	owner                             int64
}

func (n *node) lifetime() (lifetime tree.Lifetime, ttl int64) {
	switch {
	case n.owner == 0:
		return tree.Lasting, 0
	case n.owner == containerOwner:
		return tree.Container, 0
	case n.owner&^ttlBits == ttlOwner:
		return tree.Timed, n.owner & ttlBits
	}
	return tree.Ephemeral, 0
}

// state is a tree under replay. Until that ends, a node may lack its parent.
type state struct {
	nodes        map[string]*node
	sessions     map[int64]bool
	owned        map[int64]map[string]bool // the ephemeral nodes, by session
	zxid         int64
	transactions int
	fromNothing  bool    // there was no snapshot
	jumped       bool    // to a new epoch, which hides whether the last one's end is missing
	digest       *uint64 // of the tree, as the last transaction has it
}

func newState() *state {
	s := &state{nodes: map[string]*node{}, sessions: map[int64]bool{}, owned: map[int64]map[string]bool{}}
	for _, path := range []string{"/", "/zookeeper", "/zookeeper/config", wire.QuotaRoot} {
		s.nodes[path] = &node{data: []byte{}, acl: wire.OpenACL}
	}
	return s
}

// parent returns nil for the root, and for what is no path.
func (s *state) parent(path string) *node {
	if path == "/" || !strings.HasPrefix(path, "/") {
		return nil
	}
	parent, _ := wire.Split(path)
	return s.nodes[parent]
}

func (s *state) put(path string, n *node) {
	s.remove(path)
	s.nodes[path] = n
	if lifetime, _ := n.lifetime(); lifetime == tree.Ephemeral {
		if s.owned[n.owner] == nil {
			s.owned[n.owner] = map[string]bool{}
		}
		s.owned[n.owner][path] = true
	}
}

func (s *state) remove(path string) {
	if old := s.nodes[path]; old != nil {
		delete(s.owned[old.owner], path)
		delete(s.nodes, path)
	}
}

// create replaces what the snapshot has of the node, since the logs have its whole life. A parent's counters only rise.
func (s *state) create(path string, n *node, creates int32) {
	if parent := s.parent(path); parent != nil {
		if s.put(path, n); creates > parent.creates {
			parent.creates, parent.pzxid = creates, n.czxid
		}
	}
}

func (s *state) delete(path string, zxid int64) {
	if parent := s.parent(path); parent != nil {
		parent.pzxid = max(parent.pzxid, zxid)
	}
	s.remove(path)
}

func (s *state) closeSession(at stamp, paths []string) {
	for _, path := range slices.AppendSeq(paths, maps.Keys(s.owned[at.session])) {
		s.delete(path, at.zxid)
	}
	delete(s.sessions, at.session)
	delete(s.owned, at.session)
}

// finish ends every session under one more zxid, and checks what is left.
func (s *state) finish(c *Contents) error {
	c.Zxid, c.Transactions, c.Sessions = s.zxid, s.transactions, len(s.sessions)
	for path, n := range s.nodes {
		if latest := max(n.mzxid, n.pzxid); latest > s.zxid {
			return fmt.Errorf("the logs end at zxid %#x, but the snapshot has %s as of %#x. Give the dataLogDir of zoo.cfg, or take another member's directory", s.zxid, path, latest)
		}
	}
	if s.jumped && s.digest != nil && *s.digest != s.treeDigest() {
		return errors.New("the tree does not match the digest in its last transaction, so a log is missing or damaged. Take another member's directory")
	}
	for session, paths := range s.owned {
		c.Ephemerals += len(paths)
		s.closeSession(stamp{session: session, zxid: s.zxid + 1}, nil)
	}
	s.countQuotas()
	strange := map[string]int{}
	for _, path := range slices.Sorted(maps.Keys(s.nodes)) {
		n := s.nodes[path]
		if err := wire.CheckPath(path); err != nil {
			return fmt.Errorf("%w. Delete that node first", err)
		} else if path != "/" && s.parent(path) == nil || n.acl == nil {
			return fmt.Errorf("%s has lost its parent or its ACL. Take another member's directory", path)
		}
		imported := tree.Imported{Path: path, Data: n.data, Node: tree.Node{
			Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.pzxid, Ctime: n.ctime, Mtime: n.mtime, Version: n.version, ACLVersion: n.aclVersion, Creates: n.creates,
		}}
		if imported.Lifetime, imported.Owner = n.lifetime(); !slices.Equal(n.acl, wire.OpenACL) {
			imported.ACL = n.acl
		}
		for _, entry := range imported.ACL {
			if !slices.Contains([]string{wire.Anyone.Scheme, tree.IP, tree.Digest, tree.SASL, tree.X509}, entry.Scheme) {
				strange[entry.Scheme]++
			}
		}
		c.Nodes = append(c.Nodes, imported)
	}
	for _, scheme := range slices.Sorted(maps.Keys(strange)) {
		c.Notes = append(c.Notes, fmt.Sprintf("%d ACL entries have the scheme %q, which no client of Hyrax can prove", strange[scheme], scheme))
	}
	return nil
}

// countQuotas fills the nodes of quotas' stats, whose changes are not logged.
func (s *state) countQuotas() {
	used := map[string]*wire.Quota{}
	for path := range s.nodes {
		if stats, is := strings.CutPrefix(path, wire.QuotaRoot+"/"); is && strings.HasSuffix(stats, "/"+wire.QuotaStats) {
			used["/"+strings.TrimSuffix(stats, "/"+wire.QuotaStats)] = &wire.Quota{HardCount: -1, HardBytes: -1}
		}
	}
	for path, n := range s.nodes {
		for above := path; len(used) > 0 && above != "/" && strings.HasPrefix(above, "/"); above, _ = wire.Split(above) {
			if q := used[above]; q != nil {
				q.Count, q.Bytes = q.Count+1, q.Bytes+int64(len(n.data))
			}
		}
	}
	for limited, q := range used {
		s.nodes[wire.QuotaRoot+limited+"/"+wire.QuotaStats].data = []byte(q.String())
	}
}
