package namespace

import (
	"cmp"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

// The limits for files.
const (
	MinBlockSize     = 512
	MaxBlockSize     = 1 << 40
	MaxReplication   = 512
	MaxBlocksPerFile = 100_000
)

// Create makes an empty file that Holder has open. It sets Result.Inode, and may
// set Result.Buried.
type Create struct {
	Path   string
	Holder string
	Permission
	Replication int64
	BlockSize   int64
	Parents     bool // make the missing ones
	Overwrite   bool // replace a file that exists
	MustExist   bool // do nothing else
}

// Fields implements record.Record.
func (r *Create) Fields(c *record.Codec) {
	record.String(c, &r.Path)
	record.String(c, &r.Holder)
	record.Number(c, &r.Mode)
	record.Number(c, &r.Replication)
	record.Number(c, &r.BlockSize)
	record.Bool(c, &r.Parents)
	record.Bool(c, &r.Overwrite)
	record.Bool(c, &r.MustExist)
	record.Number(c, &r.Umask)
}

func checkHolder(name string) error {
	if name == "" || len(name) > MaxLabel || name == Recoverer {
		return refuse(Impossible, "a writer needs a client name of 1 to %d bytes, other than %s", MaxLabel, Recoverer)
	}
	return nil
}

func checkReplication(path string, count int64) error {
	if count < 1 || count > MaxReplication {
		return refuse(Impossible, "the replication of %.300s must be from 1 to %d, not %d", path, MaxReplication, count)
	}
	return nil
}

func (r *Create) apply(t *tx) (err error) {
	switch err := cmp.Or(checkHolder(r.Holder), checkReplication(r.Path, r.Replication)); {
	case err != nil:
		return err
	case r.BlockSize < MinBlockSize || r.BlockSize > MaxBlockSize:
		return refuse(Impossible, "the block size of %.300s must be from %d to %d bytes, not %d", r.Path, MinBlockSize, int64(MaxBlockSize), r.BlockSize)
	}
	t.result.Inode, err = r.make(t)
	return err
}

// make leaves the file closed if there is no holder.
func (r *Create) make(t *tx) (Inode, error) {
	trail, err := t.target(r.Path)
	switch {
	case err != nil:
	case trail.found():
		err = r.overwrite(t, trail)
	case r.MustExist:
		err = refuse(NotFound, "Can't overwrite non-existent %v", trail.path)
	default:
		err = t.prepareParent(trail, r.Parents, Permission{Mode: trail.last().Mode})
	}
	if err != nil {
		return Inode{}, err
	}
	file := t.newInode(&trail.parent().Inode, false, r.Permission)
	if file.AccessTime = t.now; r.Holder != "" {
		file.Holder, file.opener = r.Holder, t.User.Name
	}
	file.Replication, file.BlockSize = uint16(r.Replication), r.BlockSize
	return t.link(trail.parent(), trail.name(), file).Inode, nil
}

func (r *Create) overwrite(t *tx, trail *trail) error {
	if err := t.checkWritable(trail); err != nil {
		return err
	}
	switch old := trail.last(); {
	case old.Dir:
		return refuse(Exists, "%v already exists as a directory", trail.path)
	case r.Overwrite:
		if err := t.User.Check(access.Write, old.Object, trail.path); err != nil {
			return err
		}
		return t.remove(trail)
	case old.Open():
		return beingWritten("create", trail.path, &old.Inode)
	}
	return refuse(Exists, "%v already exists", trail.path)
}
