package cli

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// target is the node that down, token or env talks to. None of them starts an embedded one.
type target struct{ data, cluster string }

func (t *target) define(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.data, "data", "", "use the node whose data is in `DIR`")
	cmd.Flags().StringVar(&t.cluster, locate.Flag, "", "use the node at `HOST[:PORT]`")
}

func (t *target) find(ctx context.Context) (*locate.Cluster, error) {
	if t.data != "" && t.cluster != "" {
		return nil, errors.New("give --data or --cluster, not both")
	}
	if t.data != "" {
		dir, err := dataDir(t.data)
		return locate.Running(dir), err
	}
	// The node that plain `hyrax up` started comes before HADOOP_CONF_DIR, which may be stale or Apache's.
	if dir, err := datadir.Default(); err == nil && t.cluster == "" && os.Getenv(locate.ClusterVariable) == "" {
		if status, err := callNode(ctx, locate.Running(dir), node.StatusMethod, &struct{}{}); err == nil && !status.Embedded {
			return locate.Running(dir), nil
		}
	}
	found, err := locate.Find(ctx, locate.Options{Cluster: t.cluster})
	if err == nil && found.Dir != "" {
		return locate.Running(found.Dir), nil
	}
	return found, err
}

func callNode[Req, Resp any](ctx context.Context, cluster *locate.Cluster, method rpc.Method[Req, Resp], request *Req) (*Resp, error) {
	client := cluster.NewPlainClient(node.AdminProtocol)
	defer client.Close()
	response, err := method.Call(ctx, client, request)
	if rpc.ClassOf(err) == rpc.ClassNoSuchProtocol {
		return nil, errors.New(cluster.URI + " is not a Hyrax cluster.\nUnset HADOOP_CONF_DIR, or name the node with --data or --cluster")
	}
	return response, err
}

// shellWord quotes text so that a POSIX shell reads it as one word.
func shellWord(text string) string {
	if regexp.MustCompile(`^[\w./:@%+,=-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
