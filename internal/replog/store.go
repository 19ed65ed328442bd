package replog

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// The first byte of a key says whose it is.
const (
	callSpace    = 'c' // generation, client, call id: the answer
	metaSpace    = 'g' // the group's own records
	machineSpace = 'm'
	refusalSpace = 'r' // as callSpace: the last attempt that was refused, unless it was the first
	originSpace  = 'o' // node: its last applied proposal
)

// store is the Pebble database that holds the applied state.
type store struct {
	db      *pebble.DB
	options *pebble.Options
	cache   *cache

	mu     sync.RWMutex // readers hold it against close
	closed bool
}

func openStore(g *Group) (*store, error) {
	s := &store{cache: newCache(int(g.cfg.HotSize))}
	s.options = &pebble.Options{
		FS:                    g.cfg.FS,
		DisableWAL:            true,
		CacheSize:             g.cfg.CacheSize - int64(s.cache.limit),
		MemTableSize:          8 << 20,
		L0CompactionThreshold: 8, L0StopWritesThreshold: 32, // a flush spans most keys, so each compaction rewrites much
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             pebbleLogger{g.cfg.Logger, g.fail},
		EventListener: &pebble.EventListener{
			BackgroundError: g.fail,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { g.fail(info.Details) },
		},
	}
	// Without Pebble's log, only an ingestion that goes straight to disk is durable.
	s.options.Experimental.DisableIngestAsFlushable = func() bool { return true }
	s.options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	s.options.EnsureDefaults()
	err := g.unlessWedged(func() (err error) {
		s.db, err = pebble.Open(g.cfg.FS.PathJoin(g.cfg.Dir, stateDir), s.options)
		return err
	})
	return s, err
}

// unlessWedged runs f, and abandons it a while after the group has failed. After
// a disk error Pebble may never return: it stops for good, or retries for ever.
func (g *Group) unlessWedged(f func() error) error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-g.failed:
	}
	select {
	case err := <-done:
		return err
	case <-time.After(time.Second):
		return g.Err()
	}
}

func (s *store) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.cache.forgetSnapshot()
	return s.db.Close()
}

// ReadLocal runs read on one consistent view of what this node has applied,
// which may lag behind the group. Read must not call the group.
func (g *Group) ReadLocal(read func(Reader) error) error {
	g.store.mu.RLock()
	defer g.store.mu.RUnlock()
	if g.store.closed || g.ctx.Err() != nil {
		return context.Cause(g.ctx)
	}
	snapshot := g.store.cache.snapshot(g.store.db)
	defer snapshot.release()
	r := reader{source: snapshot.Snapshot, cache: g.store.cache, version: snapshot.version}
	err := read(&r)
	if r.err != nil {
		g.fail(r.err)
		return g.Err()
	}
	return err
}

// fatalError is a fatal message from Pebble, with the error that it was about.
type fatalError struct {
	text  string
	cause error
}

func (e fatalError) Error() string { return e.text }
func (e fatalError) Unwrap() error { return e.cause }

// pebbleLogger keeps Pebble from ending the process.
type pebbleLogger struct {
	log   *slog.Logger
	fatal func(error)
}

func (l pebbleLogger) Infof(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }

func (l pebbleLogger) Fatalf(format string, args ...any) {
	fatal := fatalError{text: fmt.Sprintf(format, args...)}
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			fatal.cause = err
		}
	}
	l.fatal(fatal)
	select {} // Pebble relies on Fatalf not returning
}
