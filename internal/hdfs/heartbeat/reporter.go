package heartbeat

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	retryDelay = 100 * time.Millisecond
	// newsDelay lets news of many replicas share one report.
	newsDelay = time.Second
	// maxNews bounds unreported news, and waiting deletes. Past it, a survey takes their place.
	maxNews        = 100 * MaxReplicas
	surveyInterval = time.Hour
	// writerDelay spaces out the tries to delete a replica that is being written.
	writerDelay = 500 * time.Millisecond
	// maxEvictions bounds the reports in a row on replicas that a verdict evicts. More wait their turn.
	maxEvictions = 2
)

// Reporter is a DataNode's end. Make it before the block store, which needs Notify.
type Reporter struct {
	leader rpc.Caller
	log    *slog.Logger
	store  *blockstore.Store

	mu     sync.Mutex
	news   []uint64
	doomed []uint64 // ordered deleted, and not yet so

	// reporting is held from looking at replicas for a Report until its Verdict is carried out.
	reporting chan struct{}

	hasNews, urgent, hasDoomed, surveyDue chan struct{}
	heard                                 chan struct{}
	stop                                  context.CancelFunc
	workers                               sync.WaitGroup
}

// NewReporter returns a reporter that calls the leading NameNode through leader.
func NewReporter(leader rpc.Caller, log *slog.Logger) *Reporter {
	signal := func() chan struct{} { return make(chan struct{}, 1) }
	return &Reporter{
		leader: leader, log: log, heard: make(chan struct{}),
		reporting: signal(), hasNews: signal(), urgent: signal(), hasDoomed: signal(), surveyDue: signal(),
	}
}

// Heard is closed once a leader has taken a heartbeat, and so places blocks here.
func (r *Reporter) Heard() <-chan struct{} { return r.heard }

// Notify takes the block store's word that a replica was finalized or found corrupt.
func (r *Reporter) Notify(replica blockstore.Replica) {
	if r.enqueue(&r.news, r.hasNews, replica.ID); replica.Corrupt {
		wait.Wake(r.urgent)
	}
}

func (r *Reporter) enqueue(queue *[]uint64, signal chan<- struct{}, blocks ...uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(*queue) >= maxNews {
		wait.Wake(r.surveyDue)
	} else if len(blocks) > 0 {
		*queue = append(*queue, blocks...)
		wait.Wake(signal)
	}
}

func (r *Reporter) drain(queue *[]uint64) (blocks []uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	blocks, *queue = *queue, nil
	return blocks
}

// Start reports on store until Close, and answers the leader's questions on peers.
func (r *Reporter) Start(store *blockstore.Store, peers *rpc.Server) {
	ctx, stop := context.WithCancel(context.Background())
	r.store, r.stop = store, stop
	InspectMethod.Handle(peers, r.inspect)
	SettleMethod.Handle(peers, r.settle)
	r.workers.Go(func() { r.beat(ctx) })
	r.workers.Go(func() { r.deleteDoomed(ctx) })
	r.workers.Go(func() { r.reportNews(ctx) })
	r.workers.Go(func() { r.surveyWhenDue(ctx) })
}

// Close stops reporting.
func (r *Reporter) Close() {
	r.stop()
	r.workers.Wait()
}

func (r *Reporter) beat(ctx context.Context) {
	var done Receipt
	for ctx.Err() == nil {
		usage, err := r.store.Usage()
		if err != nil { // with no space reported, the node gets no new blocks
			r.log.Warn("cannot measure the block store", "error", err)
		}
		space := Space{Capacity: usage.Capacity, Used: usage.Used, Free: usage.Free, Replicas: usage.Replicas, FailedDisks: usage.FailedDisks}
		orders, err := BeatMethod.Call(ctx, r.leader, &Beat{Space: space, Done: done})
		if err != nil {
			r.log.Debug("a heartbeat failed", "error", err)
			wait.Sleep(ctx, retryDelay)
			continue
		}
		if done == (Receipt{}) {
			close(r.heard)
		}
		// Orders that are queued count as done: if the node dies first, its next survey makes up for them.
		r.enqueue(&r.doomed, r.hasDoomed, orders.Delete...)
		if r.enqueue(&r.news, r.hasNews, orders.Report...); len(orders.Report) > 0 {
			wait.Wake(r.urgent)
		}
		if orders.Survey || orders.Receipt.Term != done.Term {
			wait.Wake(r.surveyDue)
		}
		done = orders.Receipt
	}
}

func (r *Reporter) deleteDoomed(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.hasDoomed:
		}
		for page := range slices.Chunk(r.drain(&r.doomed), MaxReplicas) {
			if ctx.Err() == nil {
				r.delete(page)
			}
		}
	}
}

// delete waits for a replica's writer to end. That writer then hears from the
// NameNode that its file is gone, and not from here that every node has failed.
func (r *Reporter) delete(blocks []uint64) {
	busy, err := r.store.DeleteIdle(blocks...)
	if err != nil { // the next survey finds what is left
		r.log.Warn("cannot delete replicas", "error", err)
	}
	if len(busy) > 0 {
		time.AfterFunc(writerDelay, func() { r.enqueue(&r.doomed, r.hasDoomed, busy...) })
	}
}

func (r *Reporter) reportNews(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.hasNews:
		}
		select {
		case <-ctx.Done():
			return
		case <-r.urgent:
		case <-time.After(newsDelay):
		}
		if err := r.report(ctx, r.drain(&r.news)); err != nil {
			wait.Wake(r.surveyDue)
		}
	}
}

// report tells the leader how the given replicas are now.
func (r *Reporter) report(ctx context.Context, blocks []uint64) error {
	blocks = slices.Sorted(slices.Values(blocks))
	for page := range slices.Chunk(slices.Compact(blocks), MaxReplicas) {
		for range maxEvictions {
			var err error
			if page, err = r.reportOnce(ctx, page); err != nil {
				return err
			}
		}
		r.enqueue(&r.news, r.hasNews, page...)
	}
	return nil
}

// reportOnce makes one Report, carries out its Verdict, and returns the blocks to report on again.
func (r *Reporter) reportOnce(ctx context.Context, blocks []uint64) ([]uint64, error) {
	if len(blocks) == 0 {
		return nil, nil
	}
	select {
	case r.reporting <- struct{}{}:
		defer func() { <-r.reporting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var report Report
	seen := map[uint64]blockstore.Replica{}
	for _, block := range blocks {
		replica, err := r.store.Stat(block)
		described, err := answer(block, replica, err)
		if err != nil {
			return nil, err
		}
		report.Replicas, seen[block] = append(report.Replicas, *described), replica
	}
	verdict, err := ReportMethod.Call(ctx, r.leader, &report)
	if err != nil {
		return nil, err
	}
	r.delete(verdict.Delete)
	// The verdict is on the replica as it was seen, not on one that a writer or a copy has renewed since.
	var evicted []blockstore.Replica
	for _, block := range verdict.Evict {
		if replica := seen[block]; replica.ID == block {
			evicted = append(evicted, replica)
		}
	}
	return verdict.Evict, r.store.Evict(evicted...)
}

func (r *Reporter) surveyWhenDue(ctx context.Context) {
	for delay := surveyInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.surveyDue:
		case <-r.store.Lost():
		case <-time.After(delay):
		}
		delay = surveyInterval
		if err := r.survey(ctx); err != nil && ctx.Err() == nil {
			r.log.Warn("a block report failed", "error", err)
			delay = 10 * time.Second
		}
	}
}

// survey compares every replica with the namespace. It rests between pages, so
// as to take about a fifth of a core.
func (r *Reporter) survey(ctx context.Context) error {
	for from := uint64(1); from != 0; {
		start := time.Now()
		replicas, err := r.store.List(from, MaxReplicas)
		if err != nil {
			return err
		}
		page := Survey{From: from}
		for _, replica := range replicas {
			page.Replicas = append(page.Replicas, Describe(replica))
		}
		doubts, err := SurveyMethod.Call(ctx, r.leader, &page)
		if err != nil {
			return err
		}
		if err := r.report(ctx, doubts.Blocks); err != nil {
			return err
		}
		if from = doubts.Next; from != 0 {
			wait.Sleep(ctx, min(4*time.Since(start), time.Second))
		}
	}
	return nil
}
