package namenode

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// After softLimit without a renewal, another client's create recovers a file;
	// after hardLimit the leader does so unasked. Both are Apache's.
	softLimit = time.Minute
	hardLimit = 20 * time.Minute

	// A recovery that fails is repeated after a delay that doubles between these.
	minRecoveryRetry, maxRecoveryRetry = 500 * time.Millisecond, 10 * time.Second
	recoveriesAtOnce                   = 16
)

// leases holds when each client was last heard from. A new leader counts from
// its own start.
type leases struct {
	mu      sync.Mutex
	start   time.Time
	renewed map[string]time.Time
}

func newLeases(now time.Time) *leases { return &leases{start: now, renewed: map[string]time.Time{}} }

func (l *leases) renew(holder string, now time.Time) {
	if len(holder) > namespace.MaxLabel { // no longer name holds a file
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed[holder] = now
}

// silence returns how long ago a holder was heard from.
func (l *leases) silence(holder string, now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if renewed, known := l.renewed[holder]; known {
		return now.Sub(renewed)
	}
	return now.Sub(l.start)
}

// forget drops the quiet clients that are not among holders.
func (l *leases) forget(holders map[string]bool, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.renewed, func(name string, renewed time.Time) bool { return !holders[name] && now.Sub(renewed) > softLimit })
}

func (c *call) renewLease(r *pb.RenewLeaseRequestProto) (*pb.RenewLeaseResponseProto, error) {
	c.leases.renew(r.GetClientName(), c.now())
	return nil, nil
}

func (c *call) recoverLease(r *pb.RecoverLeaseRequestProto) (*pb.RecoverLeaseResponseProto, error) {
	file, err := c.file(r.GetSrc(), 0)
	if err == nil && file.Open() {
		file, err = c.file(r.GetSrc(), access.Write)
	}
	if err == nil {
		err = c.recover(&file)
	}
	result, err := asResult(err, namespace.BeingWritten, namespace.Recovering)
	return &pb.RecoverLeaseResponseProto{Result: result}, err
}

func (c *call) abandoned(file *namespace.Inode, limit time.Duration) bool {
	return file.Holder == namespace.Recoverer || c.leases.silence(file.Holder, c.now()) > limit
}

// submitOnceFree submits a command that needs a file closed, and first recovers it from a writer that is past the soft limit.
func (c *call) submitOnceFree(path string, command namespace.Command, step int) (*namespace.Result, error) {
	result, refusal := c.submitStep(command, step)
	if refusal != nil {
		return c.resubmitOnceFree(path, command, step, refusal)
	}
	return result, nil
}

func (c *call) resubmitOnceFree(path string, command namespace.Command, step int, refusal error) (*namespace.Result, error) {
	if !namespace.Is(refusal, namespace.BeingWritten) && !namespace.Is(refusal, namespace.Recovering) {
		return nil, refusal
	}
	file, err := c.file(path, 0)
	if err != nil || file.Open() && !c.abandoned(&file, softLimit) {
		return nil, refusal
	}
	if err := c.recover(&file); err != nil {
		return nil, err
	}
	return c.submitStep(command, step)
}

// expireLeases recovers the files of writers that are past the hard limit, and finishes recoveries that were cut short.
func (c *call) expireLeases() {
	var swept time.Time
	for retry := minRecoveryRetry; c.ctx.Err() == nil; wait.Sleep(c.ctx, min(c.leaseSweep, minRecoveryRetry)) {
		if since := time.Since(swept); since < c.leaseSweep && (!c.stuck.Load() || since < retry) {
			continue
		}
		if swept, retry = time.Now(), min(2*retry, maxRecoveryRetry); !c.stuck.Swap(false) {
			retry = minRecoveryRetry
		}
		var expired []namespace.Inode
		holders := map[string]bool{}
		err := c.read(func(v namespace.View) error {
			safeMode := v.SafeMode()
			v.OpenFiles(0, func(file *namespace.Inode, _ fspath.Path) bool {
				if holders[file.Holder] = true; !safeMode && c.abandoned(file, hardLimit) {
					expired = append(expired, *file)
				}
				return true
			})
			return nil
		})
		if err == nil {
			c.leases.forget(holders, c.now())
		}
		var recoveries errgroup.Group
		recoveries.SetLimit(recoveriesAtOnce)
		for _, file := range expired {
			recoveries.Go(func() error { return c.recover(&file) })
		}
		if err := recoveries.Wait(); err != nil && c.ctx.Err() == nil {
			c.warnStuck.Do(func() { c.Logger.Warn("cannot yet close a file whose writer is gone", "error", err) })
		}
	}
}
