package yarn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"time"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
)

const queueFilePeriod = time.Second

// QueueFile says where a node's queues are described. The zero value is the default queues.
//
// The cluster has one configuration, which outlives its leaders. A node replaces it whenever its own file
// changes, and at its start if its files are newer or it gave the present one.
type QueueFile struct {
	Policy, Path string        // see queues.Choose
	Site         conf.Settings // those of queues.SiteKeys
	SiteModified time.Time
}

// Read refuses a file that the scheduler could not use.
func (f QueueFile) Read() (*store.Queues, error) {
	read := &store.Queues{Policy: f.Policy, Site: f.Site}
	if f.Policy == "" {
		read.Policy = queues.Fair
	} else if f.Policy != queues.Fair || len(f.Site) > 0 {
		read.Modified = f.SiteModified.UnixMilli()
	}
	info, err := os.Stat(f.Path)
	if err == nil {
		read.Modified = max(read.Modified, info.ModTime().UnixMilli())
		read.File, err = os.ReadFile(f.Path)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		_, err = manager.ParseQueues(read)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the queues in %s: %w", f.Path, err)
	}
	return read, nil
}

func sameQueues(a, b *store.Queues) bool {
	return a.Policy == b.Policy && bytes.Equal(a.File, b.File) && maps.Equal(a.Site, b.Site)
}

func (s *Service) watchQueues() {
	var last *store.Queues
	complaint := ""
	for again := true; again; again = wait.Sleep(s.ctx, queueFilePeriod) {
		own, err := s.config.Queues.Read()
		if err == nil && last == nil {
			err = s.offerQueues(own)
		} else if err == nil && !sameQueues(own, last) {
			err = s.setQueues(s.ctx, own)
		}
		if err == nil {
			if last, complaint = own, ""; s.config.Queues.Path == "" {
				return
			}
		} else if err.Error() != complaint && s.ctx.Err() == nil && !errors.Is(err, replog.ErrNoLeader) {
			complaint = err.Error()
			s.config.Logger.Warn("the queues stay as they were", "error", err)
		}
	}
}

func (s *Service) offerQueues(own *store.Queues) error {
	present := &store.Queues{Policy: queues.Fair}
	err := s.config.Group.Read(s.ctx, func(r replog.Reader) error {
		if stored := store.LoadQueues(r); stored != nil {
			present = stored
		}
		return nil
	})
	if err != nil || sameQueues(own, present) || (own.Modified <= present.Modified && present.From != s.config.Mesh.Self()) {
		return err
	}
	return s.setQueues(s.ctx, own)
}

func (s *Service) setQueues(ctx context.Context, own *store.Queues) error {
	own.From = s.config.Mesh.Self()
	_, err := manager.SetQueues.Call(ctx, s.manager, own)
	if err == nil {
		s.config.Logger.Info("the cluster uses this node's queues", "policy", own.Policy, "file", s.config.Queues.Path)
	}
	return err
}

func (s *Service) refreshQueues(ctx context.Context, _ *struct{}) (*struct{}, error) {
	if !rpc.CallFrom(ctx).Principal.Super {
		return nil, rpc.Errorf(rpc.ClassAccessControl, "only the superuser may refresh the queues")
	}
	if s.config.Queues.Policy == "" {
		return nil, errors.New("this node has no file of queues: start it with --conf DIR, or call one that has")
	}
	own, err := s.config.Queues.Read()
	if err != nil {
		return nil, err
	}
	return nil, s.setQueues(ctx, own)
}
