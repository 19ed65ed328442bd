package hdfsload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/faults/storm"
)

const (
	maxFiles = 8
	// A file of largeBlocks can outgrow the journal. Others have many small blocks.
	largeBlocks = 2 << 20
)

var blockSizes = []int64{512, 2048, 2048, 64 << 10, 64 << 10, largeBlocks}

// writer changes the files of one directory, one call at a time. A call may fail, but the writer must then
// find the files in a state that the call could have left, and from there on it holds the cluster to that.
type writer struct {
	load          *Load
	ctx           context.Context
	client, other *hdfs.Client
	random        *rand.Rand
	dir           string

	files map[string][]byte
	names int
	diary []string
	err   error
}

func (w *writer) note(format string, args ...any) {
	w.diary = append(w.diary, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (w *writer) step() bool {
	names := slices.Sorted(maps.Keys(w.files))
	w.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	var err error
	switch choice := w.random.IntN(12); {
	case len(names) > maxFiles:
		err = w.remove(names[0])
	case len(names) < 2 || choice < 3:
		err = w.create()
	case choice < 6:
		err = w.append(names[0])
	case choice == 6:
		err = w.rename(names[0])
	case choice == 7:
		err = w.truncate(names[0])
	case choice == 8:
		err = w.concat(names[0], names[1])
	case choice < 11: // fewer than two replicas would not outlive a lost node
		replicas := 2 + w.random.IntN(3)
		err = w.outcome(w.client.SetReplication(names[0], replicas), "set the replication of %s to %d", names[0], replicas)
	default:
		err = w.remove(names[0])
	}
	if err != nil {
		w.err = w.explain(err)
		w.load.wronged.Store(true)
	}
	return err == nil
}

func (w *writer) explain(err error) error {
	const shown = 40
	return fmt.Errorf("%w\nwhat its writer did last:\n  %s", err, strings.Join(w.diary[max(len(w.diary)-shown, 0):], "\n  "))
}

func (w *writer) newName() string {
	w.names++
	return fmt.Sprint(w.dir, "/", w.names)
}

// outcome notes how a call ended. No one else touches these files, so a call that
// finds one missing, or in its way, has met its own effect or has lost an earlier one.
func (w *writer) outcome(err error, format string, args ...any) (wrong error) {
	call := fmt.Sprintf(format, args...)
	if w.note("%s: %v", call, err); err == nil {
		w.load.Acknowledged.Add(1)
	} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s was applied twice, or an earlier change was lost: %w", call, err)
	}
	return nil
}

func (w *writer) create() error {
	name, blockSize := w.newName(), blockSizes[w.random.IntN(len(blockSizes))]
	out, err := w.client.CreateWith(name, hdfs.CreateOptions{BlockSize: blockSize})
	if wrong := w.outcome(err, "create %s with blocks of %d", name, blockSize); wrong != nil {
		return wrong
	}
	if err == nil {
		return w.write(name, out)
	}
	if exists, err := w.exists(name); err != nil || !exists {
		return err
	}
	return w.settle(name, nil, 0)
}

func (w *writer) append(name string) error {
	options := hdfs.AppendOptions{NewBlock: w.random.IntN(4) == 0}
	out, err := w.client.AppendWith(name, options)
	if wrong := w.outcome(err, "append to %s of %d bytes, %+v", name, len(w.files[name]), options); wrong != nil {
		return wrong
	}
	if err == nil {
		return w.write(name, out)
	}
	return w.settle(name, w.files[name], len(w.files[name]))
}

// write adds to a file, and then closes it or leaves it for another client to recover.
func (w *writer) write(name string, out *hdfs.Writer) error {
	defer out.Abort()
	content, blockSize := slices.Clip(w.files[name]), int(out.Opened().BlockSize())
	synced, flushed, cuts := len(content), 0, w.load.PowerCuts()
	var err error
	for n := 1 + w.random.IntN(3); n > 0 && err == nil; n-- {
		size := 1 + w.random.IntN(min(blockSize*3/2, 20_000))
		if blockSize == largeBlocks && len(content) < 1<<20 && w.random.IntN(12) == 0 {
			size += 1 << 20
		}
		more := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(w.random.Uint32()), byte(w.random.Uint32()), byte(w.random.Uint32())}).Read(more) // never fails
		content = append(content, more...)
		_, err = out.Write(more)
		switch choice := w.random.IntN(3); {
		case err != nil || choice == 0:
			w.note("write up to %d: %v", len(content), err)
		case choice == 1:
			if err = out.Flush(); err == nil {
				flushed = len(content)
			}
			w.note("flush up to %d: %v", len(content), err)
		default:
			if err = out.Sync(); err == nil {
				synced = len(content)
			}
			w.note("sync up to %d: %v", len(content), err)
		}
		if err == nil && w.random.IntN(4) == 0 {
			// A reader of an open file may fail during a fault, but must not be told what is false.
			if got, err := w.other.ReadFile(name); err == nil {
				if wrong := compare(name+", while open,", got, content, w.promised(synced, flushed, cuts)); wrong != nil {
					return wrong
				}
			}
		}
	}
	if err == nil && w.random.IntN(5) > 0 {
		if err = out.Close(); w.outcome(err, "close %s at %d", name, len(content)) == nil && err == nil {
			w.load.Bytes.Add(int64(len(content) - len(w.files[name])))
			w.files[name] = content
			return nil
		}
	}
	out.Abort()
	got, err := w.recover(name)
	if err != nil {
		return err
	}
	w.load.Bytes.Add(int64(max(synced, flushed) - len(w.files[name])))
	w.files[name] = got
	return compare(name, got, content, w.promised(synced, flushed, cuts))
}

// promised is how much of an open file must be there. A flush holds unless a machine has lost power since the file was opened.
func (w *writer) promised(synced, flushed int, cuts int64) int {
	if now := w.load.PowerCuts(); now == cuts && now%2 == 0 {
		return max(synced, flushed)
	}
	return synced
}

func (w *writer) rename(from string) error {
	to := w.newName()
	err := w.client.Rename(from, to)
	done, err := w.tookEffect(from, err, "rename %s to %s", from, to)
	if done {
		w.files[to] = w.files[from]
		delete(w.files, from)
	}
	return err
}

func (w *writer) remove(name string) error {
	done, err := w.tookEffect(name, w.client.Remove(name), "remove %s", name)
	if done {
		delete(w.files, name)
	}
	return err
}

func (w *writer) concat(target, source string) error {
	done, err := w.tookEffect(source, w.client.Concat(target, source), "concat %s onto %s", source, target)
	if done {
		w.files[target] = slices.Concat(w.files[target], w.files[source])
		delete(w.files, source)
	}
	return err
}

// tookEffect decides about a call that takes a name away.
func (w *writer) tookEffect(name string, err error, format string, args ...any) (bool, error) {
	if wrong := w.outcome(err, format, args...); wrong != nil || err == nil {
		return wrong == nil, wrong
	}
	exists, err := w.exists(name)
	return err == nil && !exists, err
}

func (w *writer) truncate(name string) error {
	content := w.files[name]
	size := w.random.IntN(len(content) + 1)
	_, err := w.client.Truncate(name, int64(size))
	if wrong := w.outcome(err, "truncate %s from %d to %d", name, len(content), size); wrong != nil {
		return wrong
	}
	if err == nil {
		content = content[:size]
	}
	if err := w.settle(name, content, size); err != nil {
		return err
	}
	if got := len(w.files[name]); got != size && got != len(content) {
		return fmt.Errorf("%s has %d bytes, not %d or %d", name, got, size, len(content))
	}
	return nil
}

// settle finds out what a file holds, which must be the start of content.
func (w *writer) settle(name string, content []byte, atLeast int) error {
	got, err := w.recover(name)
	if err != nil {
		return err
	}
	w.files[name] = got
	return compare(name, got, content, atLeast)
}

// recover has another client close a file, and reads it.
func (w *writer) recover(name string) (got []byte, err error) {
	err = storm.Eventually(w.ctx, func(context.Context) error {
		closed, err := w.other.RecoverLease(name)
		if err == nil && !closed {
			return errors.New("it stays open")
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot recover the lease of %s: %w", name, err)
	}
	got, err = w.read(name)
	w.note("recovered %s at %d: %v", name, len(got), err)
	return got, err
}

func (w *writer) read(name string) (got []byte, err error) {
	err = storm.Eventually(w.ctx, func(context.Context) (err error) {
		if got, err = w.other.ReadFile(name); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return got, err
}

func (w *writer) exists(name string) (exists bool, err error) {
	err = storm.Eventually(w.ctx, func(context.Context) error {
		_, err := w.other.Stat(name)
		if exists = err == nil; errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	w.note("%s exists: %v", name, exists)
	return exists, err
}

func compare(name string, got, content []byte, atLeast int) error {
	switch {
	case !bytes.HasPrefix(content, got):
		return fmt.Errorf("%s holds %d bytes that are not the start of the %d that were written", name, len(got), len(content))
	case len(got) < atLeast:
		return fmt.Errorf("%s has %d bytes, though %d were acknowledged", name, len(got), atLeast)
	}
	return nil
}

func (w *writer) checkAll() error {
	var listed []string
	err := storm.Eventually(w.ctx, func(context.Context) error {
		entries, err := w.other.ReadDir(w.dir)
		listed = nil
		for _, entry := range entries {
			listed = append(listed, w.dir+"/"+entry.Name())
		}
		return err
	})
	names := slices.Sorted(maps.Keys(w.files))
	if err == nil && !slices.Equal(listed, names) {
		err = fmt.Errorf("the files are %q, though %q were acknowledged", listed, names)
	}
	for _, name := range names {
		var got []byte
		if err == nil {
			got, err = w.read(name)
		}
		if err == nil {
			err = compare(name, got, w.files[name], len(w.files[name]))
		}
	}
	if err != nil {
		return w.explain(err)
	}
	return nil
}
