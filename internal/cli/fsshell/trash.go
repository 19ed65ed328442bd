package fsshell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/trash"
)

var expungeCommand = command{
	name: "expunge", usage: "[-immediate] [-fs <path>]",
	help: `Deletes what has been in your trash for longer than fs.trash.interval, and starts the clock for the rest.
-immediate  delete everything in it
-fs         on this file system, not the default one`,
	switches: "immediate", valued: "fs", maxArgs: 2,
	run: func(s *shell, given flags, _ []string) error {
		l, err := parseLocation(cmp.Or(given["fs"], "/"))
		if err != nil {
			return err
		}
		v, err := s.volume(l)
		if err != nil {
			return err
		}
		bin, keep, err := s.trashOf(v)
		now := time.Now()
		switch {
		case err != nil:
			return err
		case given.has("immediate"):
			return cmp.Or(bin.Checkpoint(now), bin.Expunge(time.Time{}))
		}
		return cmp.Or(bin.Expunge(now.Add(-keep)), bin.Checkpoint(now))
	},
}

// trashOf also says how long the trash keeps a file. The cluster's setting overrules the client's.
func (s *shell) trashOf(v volume) (bin trash.Bin[info], keep time.Duration, err error) {
	minutes, err := s.settingsFor(v).Float("fs.trash.interval", 0)
	if r, ok := v.(*remote); ok && err == nil {
		var defaults hdfs.Defaults
		defaults, err = r.Defaults()
		keep = defaults.TrashInterval
	}
	const century = 100 * 365 * 24 * 60
	return trash.Bin[info]{Tree: v, Root: v.TrashRoot()}, cmp.Or(keep, time.Duration(min(max(minutes, 0), century)*float64(time.Minute))), err
}

// moveToTrash does nothing if there is no trash, or if the item is in it.
//
//nolint:staticcheck // Hadoop's words
func (s *shell) moveToTrash(it item) (moved bool, err error) {
	bin, keep, err := s.trashOf(it.volume)
	if err != nil || keep == 0 || trash.Within(it.path, bin.Root) {
		return false, err
	}
	const remedy = "Consider using -skipTrash option"
	switch target, err := bin.Move(it.path, time.Now()); {
	case errors.Is(err, trash.ErrHoldsTrash):
		return false, fmt.Errorf("Cannot move \"%s\" to the trash, as it contains the trash. %s", it.qualified(), remedy)
	case errors.Is(err, fs.ErrNotExist):
		return false, problem(it.shown, notFound)
	case err != nil:
		return false, fmt.Errorf("Failed to move %s to trash %s: %s. %s", it.qualified(), it.volume.URI()+target, describe(err), remedy)
	default:
		fmt.Fprintf(s.env.Stderr, "Moved: '%s' to trash at: %s\n", it.qualified(), it.volume.URI()+target)
		return true, nil
	}
}
