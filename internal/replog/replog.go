// Package replog replicates a deterministic state machine with Raft.
//
// Invariants:
//   - A command is answered only after a majority has synced it and this node
//     has applied it.
//   - The Raft log is the only write-ahead log. One Pebble batch holds some
//     commands' effects, their retry records and the applied index, and the log is
//     truncated only below the index that Pebble has flushed.
//   - A node's proposals are applied at most once, in the order it made them.
//   - A refused command changes nothing.
//   - A disk error stops the group; nothing is answered after it.
//
// The loop owns Raft, the log and all writes to the state, and one goroutine at a time takes a turn at it.
// A turn takes whatever queued up during one sync into the next: that is group commit.
package replog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

// MaxCommand is the size limit of a command, in bytes.
const MaxCommand = 16 << 20

const (
	tickInterval      = 50 * time.Millisecond
	electionTicks     = 10
	queueLength       = 256
	heartbeatTicks    = 2
	heartbeatInterval = heartbeatTicks * tickInterval
	// Patience is how long a call is held without a leader.
	Patience = 3 * time.Second
)

var (
	// ErrClosed is returned after Close.
	ErrClosed = errors.New("the node is shutting down")
	// ErrNoLeader ends a call that waited 3 s for a leader. A proposal that
	// gets it may or may not have been applied.
	ErrNoLeader = errors.New("the cluster has had no leader for 3 s; start its stopped nodes, or repair the network between them")
	// ErrNotLeader refuses what only the leader can do.
	ErrNotLeader = errors.New("this node is not the leader")
	// ErrResultLost ends a proposal without a Call whose entry reached this node
	// inside a snapshot: it was applied or refused, and its result is unknown.
	ErrResultLost = errors.New("the command was processed, but its result was lost while this node caught up")
	// ErrDiskFull refuses a proposal that would use the disk's reserve.
	ErrDiskFull = errors.New("the disk is full")
)

// Machine is the replicated state machine.
type Machine interface {
	// Apply runs a command. It must depend on nothing but tx and command, and
	// must not change command. An error refuses the command: its writes are
	// dropped, and Propose returns that very error.
	Apply(tx *Tx, command []byte) (result []byte, err error)
}

// Observer is a Machine that needs to know when readers can see what it has applied.
type Observer interface {
	// Reveal must call show, which does that for every command so far, or else replaces the whole state by a snapshot.
	// It runs on the group's loop, before those commands are answered.
	Reveal(show func() error, replaced bool) error
	// Answered follows the answers to those commands, on the loop.
	Answered()
}

// Config describes one member of a group.
type Config struct {
	// Name tells the groups on one mesh apart.
	Name string
	// Dir is made if it is missing.
	Dir string
	FS  vfs.FS
	Net *mesh.Node
	// Bootstrap founds a group of one if Dir holds none. Without it, an empty
	// member waits for a leader to add it.
	Bootstrap bool
	Machine   Machine
	// Version is the newest command version that Machine understands. Meeting a
	// newer one stops the group, since skipping it would fork the state.
	Version uint8
	// CacheSize bounds the state held in memory, in bytes. The default is 32 MiB.
	CacheSize int64
	// HotSize is the part of that which holds single keys, for quick lookups. The default is an eighth.
	HotSize int64
	// Now is the wall clock with which a leader stamps commands. No timeout depends on it.
	Now func() time.Time
	// Logger defaults to silence.
	Logger *slog.Logger

	tuning tuning
}

// tuning holds what tests shrink. Zero means the default.
type tuning struct {
	flushBytes int // log written between flushes, which bounds replay at a restart
	tailBytes  int // applied log kept in memory for members that lag
}

// Group is this node's member of a replicated group. It is safe for concurrent use.
type Group struct {
	cfg   Config
	store *store

	turn sync.Mutex // guards loop
	loop *loop
	wake chan struct{}

	proposals chan *proposal
	gathering gathering
	reads     chan *readWaiter
	inbox     chan inbound
	tasks     chan func(*loop)

	opened  time.Time
	turned  atomic.Int64 // when the loop last ticked, in nanoseconds since opened
	view    atomic.Pointer[view]
	changed atomic.Pointer[chan struct{}]

	ctx     context.Context // ends when the group closes or fails; its cause says which
	stop    context.CancelCauseFunc
	failed  chan struct{}
	failing sync.Once
	err     error

	mu      sync.Mutex // orders spawn before Close's wait
	workers sync.WaitGroup
	closed  func() error
}

// Open starts this node's member of a group from what its directory holds.
func Open(cfg Config) (*Group, error) {
	g := newGroup(cfg)
	l, err := openLoop(g)
	if err != nil {
		g.stop(err)
		return nil, cmp.Or(g.Err(), fmt.Errorf("open the %s group in %s: %w", cfg.Name, cfg.Dir, withRemedy(err)))
	}
	g.loop, g.closed = l, sync.OnceValue(g.shutDown)
	g.noteProgress()
	g.listen()
	g.spawn(g.run)
	return g, nil
}

func newGroup(cfg Config) *Group {
	cfg.setDefaults()
	g := &Group{
		cfg:       cfg,
		opened:    time.Now(),
		proposals: make(chan *proposal, queueLength),
		gathering: gathering{timer: time.NewTimer(0)},
		wake:      make(chan struct{}, 1),
		reads:     make(chan *readWaiter, 256),
		inbox:     make(chan inbound, 256),
		tasks:     make(chan func(*loop)),
		failed:    make(chan struct{}),
	}
	g.ctx, g.stop = context.WithCancelCause(context.Background())
	return g
}

func (c *Config) setDefaults() {
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	c.Logger = c.Logger.With("group", c.Name)
	if c.FS == nil {
		c.FS = vfs.Default
	}
	if c.CacheSize == 0 {
		c.CacheSize = 32 << 20
	}
	if c.HotSize == 0 {
		c.HotSize = c.CacheSize / 8
	}
	if c.tuning.flushBytes == 0 {
		c.tuning.flushBytes = 8 << 20
	}
	if c.tuning.tailBytes == 0 {
		c.tuning.tailBytes = 4 << 20
	}
	if c.Now == nil {
		c.Now = time.Now
	}
}

// spawn runs f in a goroutine that Close waits for, unless the group has stopped.
func (g *Group) spawn(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.workers.Go(f)
	return true
}

func (g *Group) fail(err error) {
	g.failing.Do(func() {
		g.err = fmt.Errorf("the %s group in %s has stopped: %w", g.cfg.Name, g.cfg.Dir, withRemedy(err))
		g.stop(g.err)
		close(g.failed)
	})
}

// Failed is closed when an error has stopped the group. It must still be closed.
func (g *Group) Failed() <-chan struct{} { return g.failed }

// Err returns the error that stopped the group, or nil.
func (g *Group) Err() error {
	select {
	case <-g.failed:
		return g.err
	default:
		return nil
	}
}

// Close stops the member, and waits for the functions given to WhileLeader.
func (g *Group) Close() error { return g.closed() }

func (g *Group) shutDown() error {
	g.mu.Lock()
	g.stop(ErrClosed)
	g.mu.Unlock()
	return g.unlessWedged(func() error {
		g.workers.Wait()
		g.turn.Lock()
		defer g.turn.Unlock()
		if g.Err() == nil && g.loop.unflushed > 0 {
			// This only shortens the next start, so its failure loses nothing.
			if flushed, err := g.store.db.AsyncFlush(); err == nil {
				select {
				case <-flushed:
				case <-g.failed:
				}
			}
		}
		return errors.Join(g.loop.log.Close(), g.store.close())
	})
}

// Changed returns a channel that is closed when this node next applies a
// command or its Status changes. Take the channel first, then read.
func (g *Group) Changed() <-chan struct{} {
	for {
		if c := g.changed.Load(); c != nil {
			return *c
		}
		if c := make(chan struct{}); g.changed.CompareAndSwap(nil, &c) {
			return c
		}
	}
}

func (g *Group) announceChange() {
	if c := g.changed.Swap(nil); c != nil {
		close(*c)
	}
}

// send queues v for the loop.
func send[T any](ctx context.Context, g *Group, to chan<- T, v T) error {
	select {
	case to <- v:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-g.ctx.Done():
		return context.Cause(g.ctx)
	}
}

// await waits for done, which the loop closes.
func (g *Group) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-g.ctx.Done():
		return context.Cause(g.ctx)
	}
}

// inLoop runs f in a turn. After an error, f may still be running.
func (g *Group) inLoop(ctx context.Context, f func(*loop)) error {
	done := make(chan struct{})
	if err := send(ctx, g, g.tasks, func(l *loop) { f(l); close(done) }); err != nil {
		return err
	}
	return g.await(g.ctx, done)
}
