package heartbeat

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func take[T any](ctx context.Context, from chan *T) (*T, error) {
	select {
	case value := <-from:
		return value, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// The test plays the leader.
func TestAVerdictIsCarriedOutBeforeAnythingElseIsSaid(t *testing.T) {
	leader, node := rpc.NewServer(nil), rpc.NewServer(nil)
	orders, reports, verdicts := make(chan *Orders), make(chan *Report, 10), make(chan *Verdict)
	BeatMethod.Handle(leader, func(ctx context.Context, _ *Beat) (*Orders, error) { return take(ctx, orders) })
	SurveyMethod.Handle(leader, func(context.Context, *Survey) (*Doubts, error) { return nil, nil })
	ReportMethod.Handle(leader, func(ctx context.Context, report *Report) (*Verdict, error) {
		reports <- report
		return take(ctx, verdicts)
	})
	store, err := blockstore.Open(blockstore.Config{FS: vfs.NewMem(), Dir: "/blocks"})
	must(t, err)
	defer store.Close()
	for id := range uint64(3) {
		w, err := store.Create(id+1, 1, checksum.Default)
		must(t, err, w.Write(0, []byte("abc"), checksum.Default.Append(nil, []byte("abc"))), w.Finalize())
	}
	reporter := NewReporter(leader, slog.New(slog.DiscardHandler))
	reporter.Start(store, node)
	defer reporter.Close()

	orders <- &Orders{Receipt: Receipt{1, 1}, Report: []uint64{2, 1, 2, 9}}
	sound := func(block uint64) Replica { return Replica{Block: block, Stamp: 1, Length: 3, Finalized: true} }
	if got := (<-reports).Replicas; !slices.Equal(got, []Replica{sound(1), sound(2), {Block: 9, Missing: true}}) {
		t.Fatalf("the report is %+v", got)
	}
	verified := make(chan *Replica)
	go func() {
		replica, _ := InspectMethod.Call(t.Context(), node, &Inspect{Block: 1, Verify: true})
		verified <- replica
	}()
	settled, err := SettleMethod.Call(t.Context(), node, &Settle{Block: 2, Oldest: 1, Stamp: 2, Length: 1})
	must(t, err)
	verdicts <- &Verdict{Evict: []uint64{1, 2, 3}}
	// Block 2 has changed since the report, and 3 was not in it.
	if got := (<-reports).Replicas; !slices.Equal(got, []Replica{{Block: 1, Missing: true}, *settled, sound(3)}) || settled.Length != 1 {
		t.Errorf("after the eviction, the report is %+v", got)
	}
	verdicts <- &Verdict{}
	if replica := <-verified; replica == nil || !replica.Missing {
		t.Errorf("a replica that was being evicted was verified as %+v", replica)
	}
}
