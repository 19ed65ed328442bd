package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

// A node enters a new epoch in three steps. It builds the new groups in nextFolder; it saves an identity of
// that epoch, which names a folder for the old groups; and it moves both. A crash before the second step
// changes nothing, and after it the next start finishes the third.
const nextFolder = "next"

// An epoch is the time at which it began, in milliseconds, so that two recoveries of one cluster differ.
func nextEpoch(now time.Time, after uint64) uint64 {
	return max(uint64(max(now.UnixMilli(), 0)), after+1)
}

func epochTime(epoch uint64) time.Time { return time.UnixMilli(int64(epoch)) }

func (n *Node) clearNext() error {
	if err := n.config.FS.RemoveAll(n.storePath(nextFolder)); err != nil {
		return err
	}
	return durable.MkdirAll(n.config.FS, n.storePath(nextFolder), 0o700)
}

// enterEpoch puts the groups in nextFolder in place, and returns where the old ones now are.
func (n *Node) enterEpoch(id identity) (aside string, err error) {
	id.Founder, id.Excluded = false, nil
	id.SettingAside = fmt.Sprintf("before-%s", epochTime(id.Epoch).UTC().Format("20060102T150405.000Z"))
	aside = n.storePath(id.SettingAside)
	if err := durable.MkdirAll(n.config.FS, aside, 0o700); err != nil {
		return "", err
	}
	// It is copied whatever it holds, since it may be there to be mended.
	old, err := readFile(n.config.FS, n.storePath(identityFile))
	if err == nil {
		err = durable.WriteFile(n.config.FS, filepath.Join(aside, identityFile), old)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err := id.save(n.config.FS, n.storePath("")); err != nil {
		return "", err
	}
	n.identity = &id
	return aside, n.finishSettingAside()
}

func (n *Node) finishSettingAside() error {
	if n.identity == nil || n.identity.SettingAside == "" {
		return nil
	}
	disk, store, next, aside := n.config.FS, n.storePath(""), n.storePath(nextFolder), n.storePath(n.identity.SettingAside)
	move := func(name, from, to string) error {
		if _, err := disk.Stat(filepath.Join(from, name)); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err := disk.Rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
		return errors.Join(durable.SyncDir(disk, to), durable.SyncDir(disk, from))
	}
	waiting, err := disk.List(next)
	if err != nil {
		return err
	}
	for _, name := range waiting {
		if err := move(name, store, aside); err != nil {
			return err
		}
		if err := move(name, next, store); err != nil {
			return err
		}
	}
	if err := n.updateIdentity(func(id *identity) { id.SettingAside = "" }); err != nil {
		return err
	}
	return disk.Remove(next)
}

// rejoin follows the cluster into a later epoch. The node keeps its id and its blocks, and is sent the groups anew.
func (n *Node) rejoin(ctx context.Context, token *cluster.JoinToken) error {
	if err := n.clearNext(); err != nil {
		return err
	}
	for _, name := range groupNames(n.identity.Only) {
		if err := durable.MkdirAll(n.config.FS, filepath.Join(n.storePath(nextFolder), name), 0o700); err != nil {
			return err
		}
	}
	welcome, err := token.Join(ctx, n.identity.Only)
	if err != nil {
		return fmt.Errorf("cannot join the cluster again: %w", err)
	}
	id := *n.identity
	n.self.ID = id.Node
	id.Epoch, id.Established, id.HasTree = welcome.Epoch, false, false
	id.Members = append(slices.DeleteFunc(welcome.Members, func(m mesh.Member) bool { return m.ID == id.Node }), n.self)
	aside, err := n.enterEpoch(id)
	if err == nil {
		n.log.Warn("joined the restored or recovered cluster; this node's own metadata is set aside", "in", aside)
	}
	return err
}
