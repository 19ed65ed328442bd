package namespace

import (
	"cmp"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

// MaxLabel is the limit, in bytes, on the name of an owner, group or client.
const MaxLabel = 1024

// update changes the inode at a path.
func (t *tx) update(path string, change func(*trail, *Inode) error) error {
	trail, err := t.find(path)
	if err != nil {
		return err
	}
	if err := change(trail, &trail.last().Inode); err != nil {
		return err
	}
	t.save(trail.last())
	return nil
}

// SetMode changes the permissions of a path that the user owns.
type SetMode struct {
	Path string
	Mode access.Mode
}

// Fields implements record.Record.
func (s *SetMode) Fields(c *record.Codec) {
	record.String(c, &s.Path)
	record.Number(c, &s.Mode)
}

func (s *SetMode) apply(t *tx) error {
	return t.update(s.Path, func(trail *trail, n *Inode) error {
		n.Mode = s.Mode & access.AllModes
		return t.User.CheckOwner(n.Object, trail.path)
	})
}

// SetOwner changes the owner and the group, each unless it is empty.
type SetOwner struct{ Path, Owner, Group string }

// Fields implements record.Record.
func (s *SetOwner) Fields(c *record.Codec) {
	record.String(c, &s.Path)
	record.String(c, &s.Owner)
	record.String(c, &s.Group)
}

func (s *SetOwner) apply(t *tx) error {
	if max(len(s.Owner), len(s.Group)) > MaxLabel {
		return refuse(Impossible, "the name of an owner or group is limited to %d bytes", MaxLabel)
	}
	return t.update(s.Path, func(trail *trail, n *Inode) error {
		if err := t.User.CheckOwner(n.Object, trail.path); err != nil {
			return err
		}
		n.Owner, n.Group = cmp.Or(s.Owner, n.Owner), cmp.Or(s.Group, n.Group)
		return t.User.CheckChown(s.Owner, s.Group)
	})
}

// SetTimes changes the times of a path that the user may write, each unless it is -1.
type SetTimes struct {
	Path                string
	ModTime, AccessTime int64
}

// Fields implements record.Record.
func (s *SetTimes) Fields(c *record.Codec) {
	record.String(c, &s.Path)
	record.Number(c, &s.ModTime)
	record.Number(c, &s.AccessTime)
}

func (s *SetTimes) apply(t *tx) error {
	return t.update(s.Path, func(trail *trail, n *Inode) error {
		if s.ModTime != -1 {
			n.ModTime = s.ModTime
		}
		if s.AccessTime != -1 {
			n.AccessTime = s.AccessTime
		}
		return t.User.Check(access.Write, n.Object, trail.path)
	})
}

// Accessed records that files have been read. It passes over paths that are gone.
type Accessed struct{ Paths []string }

// Fields implements record.Record.
func (a *Accessed) Fields(c *record.Codec) { record.List(c, &a.Paths, record.String) }

func (a *Accessed) apply(t *tx) error {
	for _, path := range a.Paths {
		if trail, err := t.look(path); err == nil && !trail.last().Dir {
			trail.last().AccessTime = t.now
			t.save(trail.last())
		}
	}
	return nil
}
