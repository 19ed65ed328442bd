package namespace

import (
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

// SetReplication changes how many replicas a file's blocks are to have. For a large file it leaves the rest to Reap.
type SetReplication struct {
	Path        string
	Replication int64
}

// Fields implements record.Record.
func (s *SetReplication) Fields(c *record.Codec) {
	record.String(c, &s.Path)
	record.Number(c, &s.Replication)
}

func (s *SetReplication) apply(t *tx) error {
	if err := checkReplication(s.Path, s.Replication); err != nil {
		return err
	}
	return t.update(s.Path, func(trail *trail, n *Inode) error {
		if err := t.User.Check(access.Write, n.Object, trail.path); err != nil {
			return err
		}
		if n.Dir {
			return refuse(NotFound, "Path is not a file: %v", trail.path)
		}
		n.Replication = uint16(s.Replication)
		t.setReplication(n.last, n.Replication)
		t.setReplication(n.Tail, n.Replication)
		t.replicate(n.ID, &replication{count: n.Replication}, new(reapBudget))
		return nil
	})
}

func (t *tx) setReplication(id BlockID, count uint16) {
	if b, found := t.Block(id); found && b.Replication != count {
		b.Replication = count
		t.saveBlock(&b)
	}
}

// replication is a SetReplication that has reached the block ending at resumeEnd.
type replication struct {
	count     uint16
	resumeEnd int64
}

func (r *replication) Fields(c *record.Codec) {
	record.Number(c, &r.count)
	record.Number(c, &r.resumeEnd)
}

func (t *tx) replicate(file InodeID, r *replication, budget *int) {
	at := key(replicationSpace, file)
	if t.eachExtent(file, &r.resumeEnd, budget, func(_ []byte, id BlockID) { t.setReplication(id, r.count) }) {
		if _, stored := t.Reader.Get(at); stored { // a needless tombstone would slow every Reap
			t.store.Delete(at)
		}
	} else {
		t.put(at, r)
		t.result.Buried = true
	}
}
