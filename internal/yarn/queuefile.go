package yarn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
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

// QueueFile says where a node's queues are described. With no Dir, the node has no say in them.
//
// The cluster has one configuration, which outlives its leaders. A node replaces it whenever its own file changes,
// and at its start if its files are newer or it gave the present one. A file that is gone or empty replaces
// nothing, since the default queues let everyone in.
type QueueFile struct {
	Dir  string
	Site conf.Settings // those of queues.SiteKeys
}

// Read refuses a file that the scheduler could not use.
func (f QueueFile) Read() (*store.Queues, error) {
	policy, path, err := queues.Choose(f.Site, f.Dir)
	if err != nil {
		return nil, err
	}
	read := &store.Queues{Policy: policy, Site: f.Site}
	for _, name := range []string{path, filepath.Join(f.Dir, "yarn-site.xml")} {
		if info, err := os.Stat(name); err == nil {
			read.Modified = max(read.Modified, info.ModTime().UnixMilli())
		}
	}
	read.File, err = os.ReadFile(path)
	switch named := policy == queues.Fair && f.Site.String(queues.AllocationKey, "") != ""; {
	case err == nil && len(bytes.TrimLeft(read.File, "\ufeff \t\r\n")) == 0:
		err = errors.New("the file is empty")
	case err == nil || (errors.Is(err, fs.ErrNotExist) && !named):
		_, err = manager.ParseQueues(read)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the queues in %s: %w", path, err)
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
			last, complaint = own, ""
		} else if err.Error() != complaint && s.ctx.Err() == nil && !errors.Is(err, replog.ErrNoLeader) {
			complaint = err.Error()
			s.config.Logger.Warn("the queues stay as they were", "error", err)
		}
	}
}

func (s *Service) presentQueues(ctx context.Context) (present *store.Queues, err error) {
	err = s.config.Group.Read(ctx, func(r replog.Reader) error {
		present = store.LoadQueues(r)
		return nil
	})
	return cmp.Or(present, &store.Queues{Policy: queues.Fair}), err
}

func (s *Service) offerQueues(own *store.Queues) error {
	present, err := s.presentQueues(s.ctx)
	yields := own.Modified <= present.Modified && present.From != s.config.Mesh.Self() && (own.File == nil || present.File != nil)
	if err != nil || yields || sameQueues(own, present) {
		return err
	}
	return s.setQueues(s.ctx, own)
}

func (s *Service) setQueues(ctx context.Context, own *store.Queues) error {
	present, err := s.presentQueues(ctx)
	if err != nil {
		return err
	}
	if own.File == nil && own.Policy != queues.FIFO && present.File != nil {
		return fmt.Errorf("%s has no file of queues, and the cluster has had one: put it back, or for the defaults write <allocations/> to fair-scheduler.xml", s.config.Queues.Dir)
	}
	own.From = s.config.Mesh.Self()
	_, err = manager.SetQueues.Call(ctx, s.manager, own)
	if err == nil {
		s.config.Logger.Info("the cluster uses this node's queues", "policy", own.Policy, "directory", s.config.Queues.Dir)
	}
	return err
}

func (s *Service) refreshQueues(ctx context.Context, _ *struct{}) (*struct{}, error) {
	if !rpc.CallFrom(ctx).Principal.Super {
		return nil, rpc.Errorf(rpc.ClassAccessControl, "only the superuser may refresh the queues")
	}
	if s.config.Queues.Dir == "" {
		return nil, errors.New("this node has no file of queues: start it with --conf DIR, or call one that has")
	}
	own, err := s.config.Queues.Read()
	if err != nil {
		return nil, err
	}
	return nil, s.setQueues(ctx, own)
}
