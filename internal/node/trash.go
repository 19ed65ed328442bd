package node

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/trash"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

// startTrash has the namespace's leader empty the trash.
func (n *Node) startTrash(context.Context) error {
	keep := n.config.Site.TrashInterval
	if keep == 0 {
		return nil
	}
	every := cmp.Or(n.config.Site.TrashCheckpoint, keep)
	n.namespace.WhileLeader(func(ctx context.Context) {
		// A term may be shorter than the interval, so it starts with a sweep, which leaves recent deletes where they are.
		for quiet := every; ; quiet = 0 {
			if err := n.sweepTrash(ctx, keep, quiet); ctx.Err() == nil {
				n.logFailure("empty the trash", err)
			}
			if !wait.Sleep(ctx, every) {
				return
			}
		}
	})
	return nil
}

func (n *Node) sweepTrash(ctx context.Context, keep, quiet time.Duration) error {
	now := n.config.Now()
	// A restore puts files back in the trash that had been taken out. Their owners get a whole interval to do that again.
	if epoch := n.loadIdentity().Epoch; epoch != 0 && now.Sub(epochTime(epoch)) < keep {
		return nil
	}
	client := n.clientAs(rpc.Call{Principal: auth.Principal{User: auth.AccountName(uint32(os.Geteuid())), Super: true}}).WithContext(ctx)
	defer client.Close()
	return trash.Sweep(client, now, keep, now.Add(-quiet))
}
