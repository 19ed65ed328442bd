// Package hdfsload keeps an HDFS cluster busy while a test makes it fail, and then checks that nothing
// that was acknowledged is lost, that nothing was applied twice, and that every block has its replicas.
package hdfsload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/faults"
	"github.com/hyrax-data/hyrax/internal/faults/storm"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	root    = "/faults"
	writers = 3
	racers  = 3
	// Watchers are racers that only look. No change holds them up, so they go on asking a node that is cut off.
	watchers = 3
	// pause is the most that a client rests between calls. It lets many runs share few cores.
	pause = 60 * time.Millisecond
)

// Config describes a Load.
type Config struct {
	Addresses []string // of every node
	Seed      uint64
	// PowerCuts is storm.Cluster's. Flushed bytes may go with the power.
	PowerCuts func() int64
}

// Load is clients at work. Each writer has files of its own, which it compares with what it was told. The racers share one file.
type Load struct {
	Config
	clients []*hdfs.Client
	writers []*writer
	race    faults.History[move, sighting]

	wronged  atomic.Bool // a writer has found something wrong
	stopping atomic.Bool
	abandon  context.CancelFunc
	running  sync.WaitGroup

	// Acknowledged counts the writers' changes, and Bytes what they were promised.
	Acknowledged, Bytes atomic.Int64
}

// Start needs a cluster that serves. Close the Load afterwards.
func Start(ctx context.Context, config Config) (*Load, error) {
	l := &Load{Config: config}
	ctx, l.abandon = context.WithCancel(ctx)
	for i := range writers + racers + watchers {
		first := i % len(config.Addresses)
		client, err := hdfs.Connect(ctx, hdfs.Options{Cluster: strings.Join(slices.Concat(config.Addresses[first:], config.Addresses[:first]), ",")})
		if err == nil {
			l.clients = append(l.clients, client.WithContext(ctx))
			err = client.MkdirAll(fmt.Sprint(root, "/", i%writers), 0o755)
		}
		if err != nil {
			l.Close()
			return nil, err
		}
	}
	if err := errors.Join(l.clients[0].WriteFile(place(0), nil), l.clients[0].Chtimes(place(0), time.Time{}, time.UnixMilli(1))); err != nil {
		l.Close()
		return nil, err
	}
	for i, client := range l.clients {
		random := rand.New(rand.NewPCG(config.Seed, uint64(i+1)))
		step := func() bool { return l.raceOnce(ctx, client, random, i >= writers+racers) }
		if i < writers {
			w := &writer{load: l, ctx: ctx, client: client, other: l.clients[writers+i%racers], random: random, dir: fmt.Sprint(root, "/", i), files: map[string][]byte{}}
			l.writers, step = append(l.writers, w), w.step
		}
		l.running.Go(func() {
			for !l.stopping.Load() && ctx.Err() == nil && step() {
				wait.Sleep(ctx, rand.N(pause))
			}
		})
	}
	return l, nil
}

// Work waits until the writers have had so many more changes acknowledged. If they do not, it stops the Load.
func (l *Load) Work(ctx context.Context, changes int64) error {
	changes += l.Acknowledged.Load()
	err := storm.Eventually(ctx, func(context.Context) error {
		if l.Acknowledged.Load() < changes && !l.wronged.Load() {
			return errors.New("the writers get nothing done")
		}
		return nil
	})
	if err != nil || l.wronged.Load() {
		return errors.Join(l.Stop(), err)
	}
	return nil
}

// Stop lets each client finish what it has begun, which a cluster that is healed must let it do, and returns what they found wrong.
func (l *Load) Stop() error {
	l.stopping.Store(true)
	defer time.AfterFunc(storm.Patience, l.abandon).Stop()
	l.running.Wait()
	found := []error{faults.Linearizable(&l.race, marker{time: 1}, marker.after)}
	for _, w := range l.writers {
		found = append(found, w.err)
	}
	return errors.Join(found...)
}

// CheckFiles reads every file back. Call it after Stop.
func (l *Load) CheckFiles() error {
	var found []error
	for _, w := range l.writers {
		found = append(found, w.checkAll())
	}
	return errors.Join(found...)
}

// Calls counts the calls that were answered, of those whose answers are checked.
func (l *Load) Calls() int64 { return l.Acknowledged.Load() + int64(l.race.Answered()) }

// Close ends the clients.
func (l *Load) Close() {
	l.abandon()
	l.running.Wait()
	for _, client := range l.clients {
		_ = client.Close() // they hold nothing that matters
	}
}
