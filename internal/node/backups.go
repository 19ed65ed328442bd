package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/node/backup"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const backupRetry = 10 * time.Second

// Backup writes a copy of the metadata to a new file in dir, and returns its path.
func (n *Node) Backup(ctx context.Context, dir string) (string, error) {
	return n.backUp(ctx, dir, n.self.ID.String())
}

func (n *Node) backUp(ctx context.Context, dir, maker string) (string, error) {
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("%q is not an absolute path", dir)
	}
	manifest := backup.Manifest{
		Cluster: n.pin.String(), Secret: n.loadIdentity().Secret, Epoch: n.loadIdentity().Epoch, Made: n.config.Now(),
		Node: n.self.ID, Members: n.mesh.Members(), Groups: groupNames(n.config.Only),
	}
	switch founded, err := n.cluster.TreeFounded(ctx); {
	case err != nil:
		return "", fmt.Errorf("cannot back up to %s: %w", dir, err)
	case !founded && n.namespace != nil: // while members of an older release run
		manifest.Groups = groupsBeforeTree
	}
	path := filepath.Join(dir, backup.Name(manifest.Cluster, manifest.Made, maker))
	err := backup.Write(path, manifest, func(group string, w io.Writer) error { return n.Groups()[group].WriteImage(ctx, w) })
	if errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w.\nThe node writes the backup: give a directory that its user can write to", err)
	}
	if err != nil {
		return "", fmt.Errorf("cannot back up to %s: %w", dir, err)
	}
	return path, nil
}

// startBackups gives each directory its own schedule, so that one that hangs or is full holds up no other.
func (n *Node) startBackups(context.Context) error {
	var schedules sync.WaitGroup
	for _, dir := range n.config.Backup.Dirs {
		schedules.Go(func() { n.backUpOnSchedule(dir) })
	}
	n.onClose(schedules.Wait)
	return nil
}

func (n *Node) backUpOnSchedule(dir string) {
	every, keep := cmp.Or(n.config.Backup.Every, time.Hour), cmp.Or(n.config.Backup.Keep, 24)
	maker := "auto-" + n.self.ID.String()
	// The schedule goes on from the last backup, so restarts neither put it off nor push older backups out.
	var delay time.Duration
	if _, last := n.ownBackups(dir, maker); !last.IsZero() {
		delay = min(every-n.config.Now().Sub(last), every)
	}
	select {
	case <-n.ready:
	case <-n.ctx.Done():
	}
	for wait.Sleep(n.ctx, delay) && n.ctx.Err() == nil {
		path, err := n.backUp(n.ctx, dir, maker)
		if delay = every; err != nil {
			if delay = min(every, backupRetry); n.ctx.Err() == nil {
				n.log.Error("a scheduled backup failed", "error", err)
			}
			continue
		}
		n.log.Info("backed up the metadata", "file", path)
		older, _ := n.ownBackups(dir, maker)
		older = slices.DeleteFunc(older, func(other string) bool { return other == path }) // the clock may have been set back
		for _, old := range older[:max(len(older)-keep+1, 0)] {
			n.logFailure("delete an old backup", os.Remove(old))
		}
	}
}

// ownBackups returns a schedule's files, oldest first, and the time of the newest. It deletes the drafts that a crash left.
func (n *Node) ownBackups(dir, maker string) (paths []string, last time.Time) {
	entries, _ := os.ReadDir(dir) // writing there reports what is wrong
	for _, entry := range entries {
		name, draft := strings.CutSuffix(entry.Name(), durable.DraftSuffix)
		switch cluster, made, by, ok := backup.ParseName(name); {
		case !ok || cluster != n.pin.String() || by != maker:
		case draft:
			n.logFailure("delete an unfinished backup", os.Remove(filepath.Join(dir, entry.Name())))
		default:
			paths, last = append(paths, filepath.Join(dir, name)), made
		}
	}
	return paths, last
}
