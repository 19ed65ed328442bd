package replog

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog/wal"
)

// Mark is a place in a group's log.
type Mark struct {
	Term, Index uint64
	// Time is that of the last command up to there, or zero if the log no longer holds it.
	Time time.Time
}

// After reports whether a log that ends at m is more up to date than one that ends at other.
func (m Mark) After(other Mark) bool {
	return m.Term > other.Term || m.Term == other.Term && m.Index > other.Index
}

// End returns where this member's log ends.
func (g *Group) End(ctx context.Context) (Mark, error) {
	var end Mark
	if err := g.inLoop(ctx, func(l *loop) {
		end.Index = l.tail.last()
		end.Term, _ = l.tail.Term(end.Index) // the last is always there
	}); err != nil {
		return Mark{}, err
	}
	return end, nil
}

// WriteImage writes the whole state, with every command answered before the call. Commands go on meanwhile.
func (g *Group) WriteImage(ctx context.Context, w io.Writer) error {
	if err := g.Read(ctx, func(Reader) error { return nil }); err != nil {
		return err
	}
	return g.scanAll(func(it *pebble.Iterator) error {
		return writePairs(it, func(frame []byte) error {
			if err := errors.Join(context.Cause(ctx), context.Cause(g.ctx)); err != nil {
				return err
			}
			_, err := w.Write(frame)
			return err
		})
	})
}

// Digest is the hash of a member's state after an entry. Members agree on it.
type Digest struct {
	Index uint64
	Hash  [sha256.Size]byte
}

// Digest reads the whole of this member's state.
func (g *Group) Digest() (d Digest, err error) {
	hash := sha256.New()
	err = g.scanAll(func(it *pebble.Iterator) error {
		for more := it.First(); more; more = it.Next() {
			key := it.Key()
			value, err := it.ValueAndErr()
			switch {
			case err != nil:
				return err
			case string(key) == string(appliedKey):
				if _, err := decodeNumbers(value, new(uint64), &d.Index); err != nil {
					return err
				}
			case string(key) != string(installedKey): // each member's own
				_, _ = hash.Write(appendPair(nil, key, value)) // never fails
			}
		}
		return it.Error()
	})
	hash.Sum(d.Hash[:0])
	return d, err
}

func (g *Group) scanAll(scan func(*pebble.Iterator) error) error {
	g.store.mu.RLock()
	defer g.store.mu.RUnlock()
	if g.store.closed {
		return context.Cause(g.ctx)
	}
	it, err := g.store.db.NewIter(nil)
	if err != nil {
		return err
	}
	return errors.Join(scan(it), it.Close())
}

// Refounding makes, in the new directory Config.Dir, a group of one from what is left of another. Config.Net is not used.
type Refounding struct {
	Config
	Self mesh.ID
	// First runs as a command after all of the old group's, and before any other.
	First func(*Tx) error
}

// FromImage takes the state from what WriteImage wrote, and reads no further.
func (r Refounding) FromImage(image io.Reader) error {
	return r.build(func(g *Group, a *applier) error {
		files := g.newSnapshotFiles()
		defer files.remove()
		if err := files.receive(image, 0); err != nil {
			return err
		}
		return errors.Join(a.db.Ingest(g.ctx, files.paths), a.load())
	})
}

// FromMember takes the state from the directory of a member that is stopped, which still holds that member
// afterwards. It applies the whole log, since a majority may have answered for entries that this member
// did not know to be committed. It returns where the log ended.
func (r Refounding) FromMember(dir string) (end Mark, err error) {
	r.setDefaults()
	log, contents, err := wal.Open(r.FS, r.FS.PathJoin(dir, logDir))
	if err != nil {
		return end, withRemedy(err)
	}
	if err := errors.Join(log.Close(), durable.MkdirAll(r.FS, r.Dir, 0o700)); err != nil {
		return end, err
	}
	if _, err := vfs.Clone(r.FS, r.FS, r.FS.PathJoin(dir, stateDir), r.FS.PathJoin(r.Dir, stateDir), vfs.CloneSync); err != nil {
		return end, err
	}
	err = r.build(func(_ *Group, a *applier) error {
		if err := a.load(); err != nil {
			return err
		}
		if !continues(contents, a.index, a.term) {
			if err := a.checkInstalled(contents); err != nil {
				return withRemedy(err)
			}
			contents.Entries = nil
		}
		for _, entry := range contents.Entries {
			if e, err := decodeEnvelope(entry.GetData()); err == nil && entry.GetType() == raftpb.EntryNormal {
				end.Time = time.Unix(0, e.time)
			}
			if entry.GetIndex() > a.index {
				if err := a.replay(entry); err != nil {
					return err
				}
			}
		}
		end.Term, end.Index = a.term, a.index
		return nil
	})
	return end, err
}

// replay applies an entry outside Raft. Changes of members no longer matter.
func (a *applier) replay(entry *raftpb.Entry) error {
	a.begin()
	if entry.GetType() == raftpb.EntryNormal && len(entry.GetData()) > 0 {
		e, err := decodeEnvelope(entry.GetData())
		if a.tx.Fail(err); err == nil {
			a.run(&e, entry)
		}
	}
	return a.commit(entry.GetIndex(), entry.GetTerm())
}

func (r Refounding) build(fill func(*Group, *applier) error) (err error) {
	g := newGroup(r.Config)
	defer g.stop(ErrClosed)
	if err := g.makeFolders(); err != nil {
		return err
	}
	if g.store, err = openStore(g); err != nil {
		return err
	}
	return g.unlessWedged(func() (err error) {
		defer func() { err = errors.Join(err, g.store.close()) }()
		a := g.newApplier()
		if err := fill(g, &a); err != nil {
			return err
		}
		if a.index == 0 {
			return fmt.Errorf("the %s group's state is empty", r.Name)
		}
		return g.found(&a, uint64(r.Self), r.First)
	})
}
