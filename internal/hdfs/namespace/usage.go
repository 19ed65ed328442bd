package namespace

import (
	"math"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
	"github.com/hyrax-data/hyrax/internal/record"
)

// Usage totals a tree. Every directory keeps its own, so that moving a tree of
// any size in or out of a quota takes the same work.
type Usage struct {
	Files, Directories int64
	Length             int64
	// Space counts each file by its replication, and a block being written as full.
	Space int64
}

func (u *Usage) fields(c *record.Codec) {
	record.Number(c, &u.Files)
	record.Number(c, &u.Directories)
	record.Number(c, &u.Length)
	record.Number(c, &u.Space)
}

// Names is what a name quota counts.
func (u Usage) Names() int64 { return u.Files + u.Directories }

func (u Usage) plus(v Usage) Usage {
	return Usage{u.Files + v.Files, u.Directories + v.Directories, u.Length + v.Length, u.Space + v.Space}
}

func (u Usage) negated() Usage { return Usage{-u.Files, -u.Directories, -u.Length, -u.Space} }

// Usage totals the inode and all below it.
func (n *Inode) Usage() Usage {
	if n.Dir {
		return n.below.plus(Usage{Directories: 1})
	}
	reserved := n.Length
	if n.Tail != 0 {
		reserved += n.BlockSize
	}
	return Usage{Files: 1, Length: n.Size(), Space: reserved * int64(n.Replication)}
}

// change is what a command has done in one directory, and is yet to be stored.
type change struct {
	dir      InodeID
	at       place
	children int64
	touched  bool
	usage    Usage
}

// settle stores the pending changes in their directories and all above them, and enforces quotas on the net result.
// A directory's counts are out of date until then.
func (t *tx) settle() error {
	pending := t.pending
	if t.pending = pending[:0]; len(pending) == 0 {
		return nil
	}
	if len(pending) == 2 && pending[0].dir == pending[1].dir { // as when a name changes, which the directories above need not hear of
		first, second := pending[0], pending[1]
		pending = []change{{dir: first.dir, children: first.children + second.children, touched: first.touched || second.touched, usage: first.usage.plus(second.usage)}}
	}
	merged := make([]change, 0, 8)
	var at place
	var above map[InodeID]int // where in merged, for a command with many changes
	if len(pending) > 2 {
		above = map[InodeID]int{}
	}
	for _, c := range pending {
		for c.dir != rootPlace.parent && (c.touched || c.usage != Usage{}) {
			i, known := above[c.dir]
			if above == nil {
				i = slices.IndexFunc(merged, func(m change) bool { return m.dir == c.dir })
				known = i >= 0
			}
			if !known {
				if i, at = len(merged), (place{}); !t.get(key(directorySpace, c.dir), &at) {
					break // it was deleted, and its parent has been charged for that
				}
				if merged = append(merged, change{dir: c.dir, at: at}); above != nil {
					above[c.dir] = i
				}
			}
			m := &merged[i]
			m.children, m.touched, m.usage = m.children+c.children, m.touched || c.touched, m.usage.plus(c.usage)
			c = change{dir: m.at.parent, usage: c.usage}
		}
	}
	var dir entry
	for _, c := range merged {
		if !c.touched && c.usage == (Usage{}) {
			continue
		}
		dir = entry{place: c.at}
		at := c.at.key()
		t.need(at, &dir.Inode)
		if dir.Children, dir.below = dir.Children+c.children, dir.below.plus(c.usage); c.touched {
			dir.ModTime = t.now
		}
		if err := t.checkQuota(&dir, c.usage); err != nil {
			return err
		}
		t.put(at, &dir.Inode)
	}
	return nil
}

// NoQuota is the quota of a directory that has none.
const NoQuota = -1

// Quota limits a directory's Usage.
type Quota struct{ Names, Space int64 }

// Quota returns a directory's limits.
func (n *Inode) Quota() Quota { return Quota{n.quota.Names - 1, n.quota.Space - 1} }

// checkQuota refuses only growth, so that a directory over its quota can be brought back.
func (t *tx) checkQuota(dir *entry, added Usage) error {
	switch quota, usage := dir.Quota(), dir.Usage(); {
	case t.quotaWaived:
	case added.Names() > 0 && quota.Names != NoQuota && usage.Names() > quota.Names:
		return refuse(OverNameQuota, "The NameSpace quota (directories and files) of directory %v is exceeded: quota=%d file count=%d",
			t.pathOf(dir.place), quota.Names, usage.Names())
	case added.Space > 0 && quota.Space != NoQuota && usage.Space > quota.Space:
		return refuse(OverSpaceQuota, "The DiskSpace quota of %v is exceeded: quota = %d B but diskspace consumed = %d B. "+
			"A block that is being written counts in full, times its replication", t.pathOf(dir.place), quota.Space, usage.Space)
	}
	return nil
}

// pathOf returns nil if a directory above the place was deleted.
func (v View) pathOf(at place) fspath.Path {
	path := fspath.Path{}
	for at != rootPlace {
		dir := at.parent
		path = append(path, at.name)
		if at = (place{}); !v.get(key(directorySpace, dir), &at) {
			return nil
		}
	}
	slices.Reverse(path)
	return path
}

// KeepQuota leaves one of a directory's quotas as it is.
const KeepQuota = math.MaxInt64

// SetQuota is the superuser's. It may set a quota that is exceeded already.
type SetQuota struct {
	Path string
	Quota
}

// Fields implements record.Record.
func (s *SetQuota) Fields(c *record.Codec) {
	record.String(c, &s.Path)
	record.Number(c, &s.Names)
	record.Number(c, &s.Space)
}

func (s *SetQuota) apply(t *tx) error {
	if err := t.User.CheckSuper(); err != nil {
		return err
	}
	if s.Names < NoQuota || s.Names == 0 || s.Space < NoQuota {
		return refuse(BadArgument, "a name quota must be at least 1 and a space quota at least 0, not %d and %d; -1 clears one", s.Names, s.Space)
	}
	return t.update(s.Path, func(trail *trail, n *Inode) error {
		if !n.Dir {
			return refuse(IsFile, "`%v': Is not a directory", trail.path)
		}
		if s.Names != KeepQuota {
			n.quota.Names = s.Names + 1
		}
		if s.Space != KeepQuota {
			n.quota.Space = s.Space + 1
		}
		return nil
	})
}
