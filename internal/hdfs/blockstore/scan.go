package blockstore

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	maxSuspects = 1024
	scanFile    = "scan"
	scanPage    = 256
	// seekCost is what each replica counts for beside its bytes, so that small ones too are scanned at leisure.
	seekCost = 16 << 10
	// scanSaveEvery bounds the scanning that a crash repeats.
	scanSaveEvery = time.Minute
)

// Verify reads a whole replica against its checksums. Corrupt then says, and records, what that found.
func (s *Store) Verify(ctx context.Context, id uint64) (Replica, error) {
	v, _, err := s.locate(id)
	if err == nil {
		err = v.verify(id, func(int) error { return ctx.Err() })
	}
	if err != nil {
		return Replica{}, err
	}
	return s.Stat(id)
}

// Suspect has the scanner read a replica next.
func (s *Store) Suspect(id uint64) {
	if v, _, err := s.locate(id); err == nil {
		v.suspect(id)
	}
}

func (s *volume) suspect(id uint64) {
	select {
	case s.suspects <- id:
	default: // the next round finds it
	}
}

// verify records whether a replica is corrupt. It calls pace before each read.
func (s *volume) verify(id uint64, pace func(bytes int) error) (err error) {
	for range 3 {
		if err = s.verifyOnce(id, pace); !errors.Is(err, errChanged) {
			break
		}
	}
	if errors.Is(err, ErrCorrupt) {
		return nil
	}
	return err
}

func (s *volume) verifyOnce(id uint64, pace func(bytes int) error) error {
	r, err := s.Open(id)
	if err != nil {
		return err
	}
	defer r.Close()
	buf := make([]byte, r.Scheme.Ceil(min(windowSize, r.Length)))
	for start := int64(0); start < r.Length; start += int64(len(buf)) {
		data := buf[:min(int64(len(buf)), r.Length-start)]
		if err := pace(len(data)); err != nil {
			return err
		}
		if err := r.readVerified(data, start); err != nil {
			return err
		}
	}
	if r.Corrupt { // the error has passed, as a loose cable's does
		s.setCorrupt(r.d, false)
	}
	return nil
}

// A scanner reads all of a volume's replicas once in each period.
type scanner struct {
	*volume
	ctx     context.Context
	limiter *rate.Limiter

	round scanRound
	saved time.Time
}

// scanRound is how far the scanner has come.
type scanRound struct {
	Began time.Time
	Next  uint64 // the least id that is yet to be read
	Done  bool
}

func (s *volume) scanLoop() {
	ctx, cancel := context.WithCancel(context.Background())
	go func() { <-s.stop; cancel() }()
	sc := &scanner{volume: s, ctx: ctx, limiter: rate.NewLimiter(rate.Inf, windowSize), saved: time.Now()}
	if s.cfg.ScanBandwidth > 0 {
		sc.limiter.SetLimit(rate.Limit(s.cfg.ScanBandwidth))
	}
	if readNote(s.cfg.FS, sc.path(), &sc.round) != nil {
		sc.round = scanRound{Done: true} // which starts one now
	}
	for ctx.Err() == nil {
		if sc.round.Done || s.cfg.ScanPeriod <= 0 {
			sc.rest()
		} else if err := sc.scanPage(); err != nil && ctx.Err() == nil {
			s.cfg.Logger.Warn("cannot scan the replicas", "error", s.noted(diskError(err)))
			wait.Sleep(ctx, retryDelay)
		}
	}
	if !sc.round.Done {
		sc.save()
	}
}

func (sc *scanner) path() string { return sc.cfg.FS.PathJoin(sc.cfg.Dir, scanFile) }

// rest waits for a suspect, or for the next round.
func (sc *scanner) rest() {
	var due <-chan time.Time
	if period := sc.cfg.ScanPeriod; period > 0 {
		due = time.After(min(period, time.Until(sc.round.Began.Add(period))))
	}
	select {
	case <-sc.ctx.Done():
	case id := <-sc.suspects:
		sc.scan(id)
	case <-due:
		sc.round = scanRound{Began: time.Now()}
	}
}

func (sc *scanner) scanPage() error {
	replicas, err := sc.List(sc.round.Next, scanPage)
	if err != nil {
		return err
	}
	for _, replica := range replicas {
		for len(sc.suspects) > 0 && sc.ctx.Err() == nil {
			sc.scan(<-sc.suspects)
		}
		if replica.State != Writing {
			sc.scan(replica.ID)
		}
		if sc.ctx.Err() != nil {
			return nil
		}
		if sc.round.Next = replica.ID + 1; time.Since(sc.saved) > scanSaveEvery {
			sc.save()
		}
	}
	if sc.round.Done = len(replicas) < scanPage; sc.round.Done {
		sc.save()
	}
	return nil
}

func (sc *scanner) scan(id uint64) {
	pace := func(bytes int) error { return sc.limiter.WaitN(sc.ctx, min(bytes, sc.limiter.Burst())) }
	err := pace(seekCost)
	if err == nil {
		err = sc.verify(id, pace)
	}
	if err != nil && sc.ctx.Err() == nil && !errors.Is(err, ErrNotFound) {
		sc.cfg.Logger.Warn("cannot scan a replica", "block", id, "error", err)
	}
}

func (sc *scanner) save() {
	sc.saved = time.Now()
	if err := writeNote(sc.cfg.FS, sc.path(), sc.round); err != nil {
		sc.cfg.Logger.Warn("cannot save the scanner's position", "error", sc.noted(diskError(err)))
	}
}
