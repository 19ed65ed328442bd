package heartbeat

import (
	"context"
	"errors"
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
	// maxNews bounds unreported news. Past it, a survey takes their place.
	maxNews        = 100 * MaxReplicas
	surveyInterval = time.Hour
)

// Reporter is a DataNode's end. Make it before the block store, which needs Notify.
type Reporter struct {
	leader rpc.Caller
	log    *slog.Logger
	store  *blockstore.Store

	mu   sync.Mutex
	news []uint64

	hasNews, surveyDue chan struct{}
	heard              chan struct{}
	stop               context.CancelFunc
	workers            sync.WaitGroup
}

// NewReporter returns a reporter that calls the leading NameNode through leader.
func NewReporter(leader rpc.Caller, log *slog.Logger) *Reporter {
	return &Reporter{leader: leader, log: log, hasNews: make(chan struct{}, 1), surveyDue: make(chan struct{}, 1), heard: make(chan struct{})}
}

// Heard is closed once a leader has taken a heartbeat, and so places blocks here.
func (r *Reporter) Heard() <-chan struct{} { return r.heard }

// Notify takes the block store's word that a replica was finalized or found corrupt.
func (r *Reporter) Notify(replica blockstore.Replica) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.news) == maxNews {
		wait.Wake(r.surveyDue)
		return
	}
	r.news = append(r.news, replica.ID)
	wait.Wake(r.hasNews)
}

// Start reports on store until Close, and answers the leader's questions on peers.
func (r *Reporter) Start(store *blockstore.Store, peers *rpc.Server) {
	ctx, stop := context.WithCancel(context.Background())
	r.store, r.stop = store, stop
	InspectMethod.Handle(peers, r.inspect)
	r.workers.Go(func() { r.beat(ctx) })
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
		orders, err := BeatMethod.Call(ctx, r.leader, &Beat{Space{Capacity: usage.Capacity, Used: usage.Used, Free: usage.Free, Replicas: usage.Replicas}, done})
		if err != nil {
			r.log.Debug("a heartbeat failed", "error", err)
			wait.Sleep(ctx, retryDelay)
			continue
		}
		if done == (Receipt{}) {
			close(r.heard)
		}
		r.delete(orders.Delete)
		if orders.Survey || orders.Receipt.Term != done.Term {
			wait.Wake(r.surveyDue)
		}
		done = orders.Receipt
	}
}

func (r *Reporter) delete(blocks []uint64) {
	if len(blocks) == 0 {
		return
	}
	if err := r.store.Delete(blocks...); err != nil { // the next survey finds what is left
		r.log.Warn("cannot delete replicas", "error", err)
	}
}

func (r *Reporter) reportNews(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.hasNews:
		}
		wait.Sleep(ctx, newsDelay)
		r.mu.Lock()
		news := r.news
		r.news = nil
		r.mu.Unlock()
		if err := r.report(ctx, news); err != nil {
			wait.Wake(r.surveyDue)
		}
	}
}

// report tells the leader how the given replicas are now.
func (r *Reporter) report(ctx context.Context, blocks []uint64) error {
	for page := range slices.Chunk(blocks, MaxReplicas) {
		var report Report
		for _, block := range page {
			replica, err := r.inspect(ctx, &Inspect{Block: block})
			if err != nil {
				return err
			}
			report.Replicas = append(report.Replicas, *replica)
		}
		verdict, err := ReportMethod.Call(ctx, r.leader, &report)
		if err != nil {
			return err
		}
		r.delete(verdict.Delete)
	}
	return nil
}

func (r *Reporter) surveyWhenDue(ctx context.Context) {
	for delay := surveyInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.surveyDue:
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
			page.Replicas = append(page.Replicas, describe(replica))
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

func (r *Reporter) inspect(_ context.Context, question *Inspect) (*Replica, error) {
	look := r.store.Stat
	if question.Seal {
		look = r.store.Seal
	}
	replica, err := look(question.Block)
	if errors.Is(err, blockstore.ErrNotFound) {
		return &Replica{Block: question.Block, Missing: true}, nil
	}
	return new(describe(replica)), err
}

func describe(r blockstore.Replica) Replica {
	return Replica{Block: r.ID, Stamp: r.Stamp, Length: r.Length, Finalized: r.State == blockstore.Finalized, Corrupt: r.Corrupt}
}
