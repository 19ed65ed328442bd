package zkcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/zookeeper"
	"github.com/hyrax-data/hyrax/internal/zookeeper/apachedata"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
)

// runImport reads everything before it changes anything, so that damage leaves the ensemble as it was.
func runImport(ctx context.Context, env tool.Env, o options, args []string) (err error) {
	cancel := slices.Equal(args, []string{"-cancel"})
	contents := &apachedata.Contents{}
	switch {
	case o.servers != "":
		return errors.New("import goes through a node on this machine, and not ZooKeeper's port. Leave out -server, and set HYRAX_DATA or --cluster")
	case cancel:
	case len(args) < 1 || len(args) > 2 || slices.ContainsFunc(args, func(arg string) bool { return arg == "" || strings.HasPrefix(arg, "-") }):
		return errors.New("give `import DATADIR [DATALOGDIR]` or `import -cancel`")
	default:
		if contents, err = apachedata.Read(args[0], append(args, "")[1]); err != nil {
			return err
		}
	}
	for _, note := range contents.Notes {
		fmt.Fprintln(env.Stderr, "Note:", note)
	}
	cluster, err := locate.Find(ctx, locate.Options{Cluster: env.Cluster})
	if err != nil {
		return err
	}
	node := cluster.NewClient(zookeeper.ImportMethod.Protocol)
	defer node.Close()
	if err := zookeeper.Import(ctx, node, contents.Nodes, contents.Zxid); err != nil {
		if ctx.Err() != nil {
			fmt.Fprintln(env.Stderr, "Interrupted:", err)
		}
		return err
	}
	if cancel {
		fmt.Fprintln(env.Stdout, "The unfinished import is gone, and the ensemble serves an empty tree.")
		return nil
	}
	fmt.Fprintf(env.Stdout, "Read %s and %d transactions, up to zxid %#x.\nImported %d nodes into the cluster at %s.\nDropped %d sessions and %d ephemeral nodes.\n",
		cmp.Or(contents.Snapshot, "no snapshot"), contents.Transactions, contents.Zxid, len(contents.Nodes)-tree.FirstNodes,
		cmp.Or(cluster.Dir, strings.Join(cluster.Addresses(), ",")), contents.Sessions, contents.Ephemerals)
	return nil
}
