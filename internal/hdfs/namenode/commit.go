package namenode

import (
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/commit"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
)

var opKinds = map[commit.Kind]namespace.OpKind{
	commit.KindRename:  namespace.OpRename,
	commit.KindDelete:  namespace.OpDelete,
	commit.KindMkdirs:  namespace.OpMkdirs,
	commit.KindTouch:   namespace.OpTouch,
	commit.KindReplace: namespace.OpReplace,
	commit.KindPrune:   namespace.OpPrune,
}

func (s *service) serveCommits() {
	serve(s, s.handlers, commit.BeginMethod, (*call).begin)
	serve(s, s.handlers, commit.ApplyMethod, (*call).applyBatch)
}

func (c *call) begin(r *commit.BeginRequest) (*commit.BeginResponse, error) {
	result, err := c.submit(&namespace.Begin{Dir: r.Dir, MustBeNew: r.MustBeNew})
	if err != nil {
		return nil, err
	}
	return &commit.BeginResponse{Epoch: result.Epoch}, nil
}

func (c *call) applyBatch(r *commit.ApplyRequest) (*commit.ApplyResponse, error) {
	batch := &namespace.Batch{Dir: r.Dir, Epoch: r.Epoch, Step: r.Step, Replication: int64(c.Site.Replication), BlockSize: c.Site.BlockSize}
	for _, op := range r.Ops {
		kind, known := opKinds[op.Kind]
		if !known {
			return nil, fmt.Errorf("this node does not know the batch operation %d; upgrade it", op.Kind)
		}
		batch.Ops = append(batch.Ops, namespace.Op{Kind: kind, Path: op.Path, To: op.To})
	}
	_, err := c.submit(batch)
	return nil, err
}
