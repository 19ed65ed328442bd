package trash

import (
	"errors"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
)

// Sweep goes through every user's trash with a superuser's client. It deletes the checkpoints older than keep,
// and makes new ones, except where Current has changed since quietSince.
func Sweep(client *hdfs.Client, now time.Time, keep time.Duration, quietSince time.Time) error {
	var failed error // only the last, as there may be any number
	for home, err := range client.Entries("/user", "") {
		if err == nil && home.IsDir() {
			err = sweep(Bin[*hdfs.FileInfo]{client, path.Join(home.Path(), ".Trash")}, now, keep, quietSince)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			failed = err
		}
	}
	return failed
}

func sweep(bin Bin[*hdfs.FileInfo], now time.Time, keep time.Duration, quietSince time.Time) error {
	if err := bin.Expunge(now.Add(-keep)); err != nil {
		return err
	}
	found, err := bin.Tree.Stat(path.Join(bin.Root, current))
	if err != nil || found.ModTime().After(quietSince) {
		return err
	}
	return bin.Checkpoint(now)
}
