package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/commit"
	"github.com/hyrax-data/hyrax/internal/locate"
)

// scaleRow measures Hyrax alone, with a large namespace against an empty one.
const scaleRow = "hdfs-scale"

const directorySize = 1000

// A namespace is one node with 20 million empty files: a twentieth in /wide, and the rest in directories of 1,000.
type namespace struct {
	*bench
	server *harness.Server
	found  *locate.Cluster
	client *hdfs.Client
	peak   int64
}

func (n *namespace) note(what, figure string) {
	log.Printf("%s: %s", what, figure)
	n.scaled = append(n.scaled, [2]string{what, figure})
}

func (n *namespace) start() (err error) {
	if n.server, err = harness.StartHyrax(filepath.Join(n.dir, scaleRow)); err != nil {
		return err
	}
	if n.found, err = locate.Find(context.Background(), locate.Options{Cluster: "127.0.0.1:8020"}); err == nil {
		n.client = hdfs.NewClient(n.found)
	}
	return err
}

func (b *bench) runScale() error {
	if !slices.Contains(b.rowsFor(hyrax), scaleRow) {
		return nil
	}
	n := &namespace{bench: b}
	if err := n.start(); err != nil {
		return err
	}
	defer func() { n.server.Stop() }()
	wide := int(1000 * b.scale) // counts of files are in thousands
	err := n.fill("/empty", threads, func(i int) string { return treePath("/empty", i) })
	if err != nil {
		return err
	}
	empty, err := n.rates("/empty", threads)
	if err != nil {
		return err
	}
	filling, err := measure(n.server.PID(), func() error {
		return errors.Join(n.fill("/wide", wide, func(i int) string { return fmt.Sprintf("/wide/part-%07d", i) }),
			n.fill("/full", 19*wide, func(i int) string { return treePath("/full", i) }))
	})
	if err != nil {
		return err
	}
	n.peak = max(n.peak, filling.memory)
	n.note(fmt.Sprintf("Making %d files", 20*wide*directorySize), formatDuration(filling.elapsed))
	for _, stop := range []string{"kill -9", "a stop"} {
		if _ = n.client.Close(); stop == "a stop" {
			n.server.Stop()
		}
		n.server.Kill()
		if err := n.start(); err != nil {
			return err
		}
		n.note("Restart after "+stop, formatDuration(n.server.Startup))
	}
	full, err := n.rates("/full", 19*wide)
	if err != nil {
		return err
	}
	for i, name := range []string{"Stat of any file", "Create in any directory", "Rename of any file"} {
		n.note(name+", a second", fmt.Sprintf("%s, or %s of %s when empty", formatRate(full[i]), formatRatio(empty[i], full[i]), formatRate(empty[i])))
	}
	err = errors.Join(n.list(wide*directorySize), n.deleteWide())
	n.note("Peak memory", formatBytes(n.peak))
	return errors.Join(err, n.client.Close())
}

func treePath(top string, i int) string {
	return fmt.Sprintf("%s/%03d/%05d/part-%03d", top, i/directorySize/100, i/directorySize, i%directorySize)
}

// fill makes files by the thousand, as a job's commit does.
func (n *namespace) fill(top string, thousands int, path func(int) string) error {
	calls := n.found.NewClient(commit.Protocol)
	defer calls.Close()
	w, err := commit.Begin(context.Background(), calls, commit.BeginRequest{Dir: top})
	for i := 0; i < thousands && err == nil; i++ {
		ops := []commit.Op{commit.Mkdirs(filepath.Dir(path(i * directorySize)))}
		for j := range directorySize {
			ops = append(ops, commit.Touch(path(i*directorySize+j)))
		}
		err = w.ApplyAll(context.Background(), ops...)
	}
	return err
}

// rates times calls spread evenly over a tree of so many directories.
func (n *namespace) rates(top string, directories int) (costs []time.Duration, err error) {
	count, client := directories*directorySize, goFiles{n.client}
	const calls = 1000 // for each thread
	own := func(thread, i int) string { return treePath(top, (i*threads+thread)*(count/calls/threads)) }
	for _, load := range []struct {
		times int
		call  func(thread, i int) error
	}{
		{20 * calls, func(int, int) error { return client.stat(treePath(top, rand.IntN(count))) }},
		{calls, func(t, i int) error { return client.write(own(t, i)+".new", bytes.NewReader(nil)) }},
		{calls, func(t, i int) error { return client.rename(own(t, i), own(t, i)+".moved") }},
	} {
		s, failure := each(n.server.PID(), threads, load.times, threads*load.times, load.call)
		costs, n.peak, err = append(costs, s.elapsed), max(n.peak, s.memory), errors.Join(err, failure)
	}
	return costs, err
}

func (n *namespace) list(want int) error {
	s, err := measure(n.server.PID(), func() error {
		for _, err := range n.client.Entries("/wide", "") {
			if want--; err != nil {
				return err
			}
		}
		if want != 0 {
			return fmt.Errorf("the listing is off by %d entries", want)
		}
		return nil
	})
	n.peak = max(n.peak, s.memory)
	n.note("Listing the directory that holds a twentieth of them", formatDuration(s.elapsed))
	return err
}

// deleteWide also times another client's calls while the files are freed.
func (n *namespace) deleteWide() error {
	const watch = 15 * time.Second
	var slowest, deleting time.Duration
	s, err := measure(n.server.PID(), func() error {
		var both errgroup.Group
		both.Go(func() (err error) {
			for i, began := 0, time.Now(); err == nil && time.Since(began) < watch; i++ {
				start := time.Now()
				err = n.client.MkdirAll(fmt.Sprint("/meanwhile/", i), 0o755)
				slowest = max(slowest, time.Since(start))
			}
			return err
		})
		start := time.Now()
		err := n.client.RemoveAll("/wide")
		deleting = time.Since(start)
		return errors.Join(err, both.Wait())
	})
	n.peak = max(n.peak, s.memory)
	n.note("Deleting that directory", formatDuration(deleting))
	n.note("Slowest mkdir in the next "+watch.String(), formatDuration(slowest))
	return err
}
