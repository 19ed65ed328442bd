package heartbeat

import (
	"context"
	"errors"

	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
)

func (r *Reporter) inspect(ctx context.Context, question *Inspect) (*Replica, error) {
	look := r.store.Stat
	if question.Seal {
		look = r.store.Seal
	}
	if question.Verify {
		select {
		case r.reporting <- struct{}{}:
			<-r.reporting
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	replica, err := look(question.Block)
	if err == nil && question.Verify {
		replica, err = r.store.Verify(ctx, question.Block)
	}
	described, err := answer(question.Block, replica, err)
	if described.Missing {
		usage, err := r.store.Usage()
		described.Unsure = err != nil || usage.FailedDisks > 0
	}
	return described, err
}

func (r *Reporter) settle(_ context.Context, order *Settle) (*Replica, error) {
	replica, err := r.store.Settle(blockstore.Revision{ID: order.Block, Oldest: order.Oldest, Stamp: order.Stamp, Length: order.Length, Excess: blockstore.Cut})
	return new(Describe(replica)), err
}

// answer describes what a look at the store gave.
func answer(block uint64, replica blockstore.Replica, err error) (*Replica, error) {
	if errors.Is(err, blockstore.ErrNotFound) {
		return &Replica{Block: block, Missing: true}, nil
	}
	return new(Describe(replica)), err
}

// Describe gives a replica as the NameNode hears of it.
func Describe(r blockstore.Replica) Replica {
	return Replica{Block: r.ID, Stamp: r.Stamp, Length: r.Length, Finalized: r.State == blockstore.Finalized, Corrupt: r.Corrupt, Cuts: r.Cuts}
}
