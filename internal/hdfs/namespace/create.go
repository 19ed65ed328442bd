package namespace

import (
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/record"
)

// Defaults and limits for files.
const (
	DefaultBlockSize   = 128 << 20
	DefaultReplication = 3
	MinBlockSize       = 512
	MaxBlockSize       = 1 << 40
	MaxReplication     = 512
	MaxBlocksPerFile   = 100_000
)

// Create makes an empty file that Holder has open. It sets Result.Inode, and may
// set Result.Buried.
type Create struct {
	Path        string
	Holder      string
	Mode        access.Mode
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
}

func (r *Create) apply(t *tx) (err error) {
	switch {
	case r.Holder == "" || len(r.Holder) > MaxLabel:
		return refuse(Impossible, "a writer needs a client name of 1 to %d bytes", MaxLabel)
	case r.Replication < 1 || r.Replication > MaxReplication:
		return refuse(Impossible, "the replication of %.300s must be from 1 to %d, not %d", r.Path, MaxReplication, r.Replication)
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
		err = t.prepareParent(trail, r.Parents, trail.last().Mode)
	}
	if err != nil {
		return Inode{}, err
	}
	file := t.newInode(&trail.parent().Inode, false, r.Mode)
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
		return refuse(BeingWritten, "Failed to create %v for %s because %s is writing it", trail.path, r.Holder, old.Holder)
	}
	return refuse(Exists, "%v already exists", trail.path)
}
