// Package crashtest writes files while a test crashes the cluster, and then
// checks that every file that was closed is whole.
package crashtest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
)

const (
	dir       = "/crash"
	writers   = 4
	blockSize = 2 << 20
)

// sizes covers a packed replica, a plain one, and a file of two blocks.
var sizes = []int{0, 1, 4096, 70_000, 70_000, 1<<20 + 300_000, blockSize + 1}

// Ledger remembers which files were closed. The zero value is ready.
type Ledger struct {
	mu     sync.Mutex
	next   int
	closed []int
}

func name(file int) string { return fmt.Sprintf("%s/%d", dir, file) }

func content(file int) []byte {
	data := make([]byte, sizes[file%len(sizes)])
	_, _ = rand.NewChaCha8([32]byte{byte(file), byte(file >> 8)}).Read(data) // never fails
	return data
}

// WriteUntil has several writers close the given number of files, and calls
// crash while they go on.
func (l *Ledger) WriteUntil(t testing.TB, client *hdfs.Client, files int, crash func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	outcomes, crashing := make(chan error), make(chan struct{})
	for range writers {
		running.Go(func() {
			for err := error(nil); err == nil; {
				err = l.write(client.WithContext(ctx))
				select {
				case outcomes <- err:
				case <-crashing:
				case <-ctx.Done():
				}
			}
		})
	}
	for range files {
		if err := <-outcomes; err != nil {
			t.Fatalf("before the crash: %v", err)
		}
	}
	close(crashing)
	crash()
}

func (l *Ledger) write(client *hdfs.Client) error {
	l.mu.Lock()
	file := l.next
	l.next++
	l.mu.Unlock()
	w, err := client.CreateWith(name(file), hdfs.CreateOptions{BlockSize: blockSize})
	if err != nil {
		return err
	}
	if _, err := w.Write(content(file)); err != nil {
		w.Abort()
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = append(l.closed, file)
	return nil
}

// Check reads every closed file back, and returns how many there are.
func (l *Ledger) Check(t testing.TB, client *hdfs.Client) int {
	t.Helper()
	for _, file := range l.closed {
		if got, err := client.ReadFile(name(file)); err != nil || !bytes.Equal(got, content(file)) {
			t.Fatalf("%s was closed with %d bytes, and reads back as %d others: %v", name(file), len(content(file)), len(got), err)
		}
	}
	return len(l.closed)
}
