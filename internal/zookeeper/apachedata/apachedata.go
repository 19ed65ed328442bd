// Package apachedata reads the data directory of an Apache ZooKeeper server, of release 3.4 or later. It writes nothing there.
//
// A snapshot is taken while writes go on, so it has every transaction up to the zxid in its name and some parts of later ones.
// Transactions hold results and not requests, so replaying all that follow that zxid gives the server's last state.
package apachedata

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
)

const versionFolder = "version-2"

// Contents is a server's last state, without what ends with its sessions.
type Contents struct {
	Nodes []tree.Imported // in the order of their paths
	Zxid  int64           // the last one taken

	Snapshot     string // the file, or "" if the logs go back to the start
	Transactions int    // replayed on it
	// Sessions and Ephemerals count what was dropped.
	Sessions, Ephemerals int
	// Notes tell of what was passed over.
	Notes []string
}

// file is a snapshot or a log, with the zxid in its name.
type file struct {
	path string
	zxid int64
}

// Read takes a server's dataDir, and its dataLogDir or "". Either may be given as its version-2 folder.
// A snapshot with no log is taken only if its own directory is given as logDir, since logs that were overlooked would be lost writes.
func Read(dataDir, logDir string) (*Contents, error) {
	snapshots, err := list(dataDir, "snapshot")
	if err != nil {
		return nil, err
	}
	logs, err := list(cmp.Or(logDir, dataDir), "log")
	switch {
	case err != nil:
		return nil, err
	case len(snapshots)+len(logs) == 0:
		return nil, fmt.Errorf("%s has no snapshot and no transaction log. Give the dataDir of zoo.cfg", dataDir)
	case len(logs) == 0 && (logDir == "" || filepath.Clean(logDir) != filepath.Clean(dataDir)):
		return nil, fmt.Errorf("%s has no transaction log. Give the dataLogDir of zoo.cfg after the dataDir, or the dataDir twice to take a snapshot alone", cmp.Or(logDir, dataDir))
	}
	contents := &Contents{}
	s, err := contents.loadNewest(snapshots)
	if err != nil {
		return nil, err
	}
	for i, log := range logs {
		if i+1 < len(logs) && logs[i+1].zxid <= s.zxid+1 {
			continue // all of it is in the snapshot
		}
		data, err := os.ReadFile(log.path)
		if err != nil {
			return nil, err
		}
		torn, err := s.replay(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w. Take another member's directory", log.path, err)
		} else if torn > 0 {
			contents.Notes = append(contents.Notes, fmt.Sprintf("%s: dropped the unfinished last record, at offset %d", log.path, torn))
		}
	}
	if err := s.finish(contents); err != nil {
		return nil, fmt.Errorf("%s: %w", dataDir, err)
	}
	return contents, nil
}

// list returns the files named KIND.ZXID or KIND.ZXID.COMPRESSION, oldest first.
func list(dir, kind string) (files []file, err error) {
	if info, err := os.Stat(filepath.Join(dir, versionFolder)); err == nil && info.IsDir() {
		dir = filepath.Join(dir, versionFolder)
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name, isKind := strings.CutPrefix(entry.Name(), kind+".")
		number, compression, _ := strings.Cut(name, ".")
		known := compression == "" || kind == "snapshot" && decompressors[compression] != nil
		if zxid, err := strconv.ParseUint(number, 16, 63); isKind && known && err == nil {
			files = append(files, file{filepath.Join(dir, entry.Name()), int64(zxid)})
		}
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.zxid, b.zxid) })
	return files, err
}

func (c *Contents) loadNewest(snapshots []file) (*state, error) {
	if len(snapshots) == 0 {
		s := newState()
		s.fromNothing = true
		return s, nil
	}
	var failures []error
	for _, snapshot := range slices.Backward(snapshots) {
		data, err := os.ReadFile(snapshot.path)
		if err != nil {
			return nil, err
		}
		s, err := readSnapshot(data, strings.TrimPrefix(filepath.Ext(snapshot.path), "."))
		if err == nil {
			c.Snapshot, s.zxid = snapshot.path, snapshot.zxid
			return s, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", snapshot.path, err))
		c.Notes = append(c.Notes, fmt.Sprintf("%s: passed over, as %v", snapshot.path, err))
	}
	return nil, fmt.Errorf("no snapshot is whole. Take another member's directory.\n%w", errors.Join(failures...))
}
