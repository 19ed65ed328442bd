package fsshell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/wait"
)

var appendCommand = command{
	name: "appendToFile", usage: "[-n] <localsrc> ... <dst>",
	help: `Adds local files to the end of a file, which it makes if need be. The source - is standard input.
A failed append is undone, unless it read standard input or a pipe, whose bytes cannot be read again.
-n  start a new block`,
	switches: "n",
	run:      runAppend,
}

func runAppend(s *shell, given flags, args []string) error {
	if len(args) < 2 {
		return errors.New("missing destination argument")
	}
	r, err := s.route(args, s.expandLocal, s.expand)
	if err != nil {
		return err
	}
	stdin := slices.Contains(args[:len(args)-1], "-")
	if stdin && len(args) > 2 {
		return errors.New("stdin (-) must be the sole input argument when present")
	} else if !stdin { // not every append can be undone, so every source is tried first
		files := slices.DeleteFunc(slices.Clone(r.sources), isStream) // to close a pipe would end its writer
		s.eachExisting(files, reading(func(item, io.ReadSeeker) error { return nil }))
	}
	if s.failed {
		return nil
	}
	return inHDFS(func(to *remote, target item) error {
		var out *hdfs.Writer
		client, streams := to.Client, stdin || slices.ContainsFunc(r.sources, isStream)
		if streams { // what has been read is kept, even after an interrupt
			client = to.WithContext(context.WithoutCancel(s.ctx))
		}
		if target.exists() {
			out, err = client.AppendWith(target.path, hdfs.AppendOptions{NewBlock: given.has("n")})
		} else {
			out, err = client.CreateWith(target.path, hdfs.CreateOptions{})
		}
		if err != nil {
			return err
		}
		if stdin {
			return cmp.Or(s.pour(out, s.env.Stdin), out.Close())
		}
		for _, source := range r.sources {
			if err == nil {
				err = reading(func(_ item, in io.ReadSeeker) error { return s.pour(out, in) })(source)
			}
		}
		if err == nil {
			if err = out.Close(); err == nil {
				return nil
			}
		}
		if !streams && !to.undo(out) {
			s.warn(problem(target.shown, "A part of the append may remain").Error())
		}
		_ = out.Close() // keeps what was not undone
		return err
	})(r.destination)
}

func isStream(it item) bool { return it.exists() && !it.isDir() && !it.info.Mode().IsRegular() }

// undo takes back what a writer wrote, even after an interrupt, and reports whether it could.
// It leaves a writer on Apache's cluster open, since only Close frees the file there.
func (r *remote) undo(w *hdfs.Writer) bool {
	ctx := context.WithoutCancel(r.ctx)
	if !r.cluster.IsHyrax(ctx) || w.Discard() != nil {
		return false
	}
	now, err := r.WithContext(ctx).Stat(w.Opened().Path()) // Discard leaves alone a file that was taken from its writer
	return errors.Is(err, fs.ErrNotExist) || err == nil && now.Size() == w.Opened().Size()
}

var truncateCommand = command{
	name: "truncate", usage: "[-w] <length> <path> ...",
	help: `Cuts files to a length.
-w  wait until each can be written again`,
	switches: "w", minArgs: 2,
	run: runTruncate,
}

func runTruncate(s *shell, given flags, args []string) error {
	length, err := parseNumber(args[0], 64)
	if err != nil {
		s.warn("Illegal length, a non-negative integer expected")
		return err
	} else if length < 0 {
		return tool.UsageError("length must be >= 0")
	}
	items, err := s.expandAll(args[1:], s.expand)
	for _, it := range items {
		if it.exists() && !it.isDir() && it.info.Size() < length {
			return tool.UsageError(fmt.Sprintf("Cannot truncate to a larger file size. Current size: %d, truncate size: %d.", it.info.Size(), length))
		}
	}
	var awaited []item
	s.eachExisting(items, inHDFS(func(r *remote, it item) error {
		if it.isDir() {
			return problem(it.shown, isDirectory)
		}
		switch done, err := r.Truncate(it.path, length); {
		case err != nil:
			return err
		case done:
			fmt.Fprintf(s.out, "Truncated %s to length: %d\n", it.shown, length)
		case given.has("w"):
			awaited = append(awaited, it)
		default:
			fmt.Fprintf(s.out, "Truncating %s to length: %d. Wait for block recovery to complete before further updating this file.\n", it.shown, length)
		}
		return nil
	}))
	s.each(awaited, inHDFS(func(r *remote, it item) error {
		fmt.Fprintf(s.out, "Waiting for %s ...\n", it.shown)
		for s.out.Flush() == nil && wait.Sleep(s.ctx, pollInterval) {
			if closed, err := r.IsClosed(it.path); err != nil {
				return err
			} else if closed {
				fmt.Fprintf(s.out, "Truncated %s to length: %d\n", it.shown, length)
				break
			}
		}
		return nil
	}))
	return err
}

var concatCommand = command{
	name: "concat", usage: "<target path> <src path> <src path> ...",
	help: "Moves the sources' blocks to the end of the target, and deletes the sources. All must be in one directory.",
	run:  runConcat,
}

//nolint:staticcheck,revive // Hadoop's words
func runConcat(s *shell, _ flags, args []string) error {
	const usage = "<target path> <src path> <src path> ..."
	items, err := s.expandAll(args, s.expand)
	switch {
	case err != nil || s.failed:
		return err
	case len(items) == 0:
		return errors.New("Target path not specified. " + usage)
	case len(items) < 3:
		return errors.New("The number of source paths is less than 2. " + usage)
	case !items[0].exists() || items[0].isDir():
		return fmt.Errorf("Target path %s does not exist or is not file.", items[0].qualified())
	}
	var sources []string
	for _, it := range items[1:] {
		if !it.exists() || it.isDir() {
			return fmt.Errorf("%s does not exist or is not file.", it.qualified())
		} else if it.volume != items[0].volume {
			return problem(it.shown, "Does not match target filesystem")
		}
		sources = append(sources, it.path)
	}
	return inHDFS(func(r *remote, target item) error { return r.Concat(target.path, sources...) })(items[0])
}
