package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/daemon"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	// majorityPatience is how long a start stays silent about the nodes that it waits for.
	majorityPatience = 8 * time.Second
	// yieldPatience is how long an embedded node's clients get to finish when `hyrax up` wants its directory.
	yieldPatience = 30 * time.Second
	// silencePatience covers a lock's holder that is starting or stopping, and so does not answer.
	silencePatience = 3 * time.Second
	lockPoll        = 20 * time.Millisecond
	dirCheck        = 200 * time.Millisecond
)

// runNode runs one node in this process until it is stopped.
func runNode(ctx context.Context, config node.Config, out announcer) error {
	n, err := startNode(ctx, config)
	if err != nil {
		return err
	}
	out.started()
	defer func() {
		if n.DirIntact() {
			n.Close()
		}
	}()
	ready := make(chan error, 1)
	go func() { ready <- n.AwaitReady(ctx) }()
	slow, check := time.After(majorityPatience), time.Tick(dirCheck)
	if out.hasty {
		slow = time.After(time.Second)
	}
	for {
		select {
		case err := <-ready:
			if slow = nil; err == nil {
				out.ready(describe(n.Status(), n.Health(ctx), config.Dir))
			} else if ctx.Err() == nil {
				return err
			}
		case <-slow:
			out.waiting("The node has started, and waits for a majority of its cluster. Start the other nodes.")
		case <-check:
			if !n.DirIntact() {
				return fmt.Errorf("the data directory %s was removed or moved, so the node stopped", config.Dir)
			}
		case <-n.Stopping():
			return n.Err()
		case <-ctx.Done():
			return nil
		}
	}
}

// startNode takes the directory over from an embedded node, if one has it.
func startNode(ctx context.Context, config node.Config) (*node.Node, error) {
	node.PaceCollector()
	began, heard, told := time.Now(), time.Now(), false
	for {
		n, err := node.Start(ctx, config)
		if !errors.Is(err, daemon.ErrLocked) || config.Embedded {
			return n, err
		}
		switch status, callErr := askToYield(ctx, config.Dir, time.Since(began) > yieldPatience); {
		case callErr == nil && status.Embedded:
			heard = time.Now()
		case callErr == nil || time.Since(heard) > silencePatience || ctx.Err() != nil:
			return nil, err
		}
		if !told && heard.Sub(began) > time.Second {
			told = true
			fmt.Fprintf(os.Stderr, "Waiting up to %v for the commands that use the embedded node to finish.\n", yieldPatience)
		}
		time.Sleep(lockPoll)
	}
}

// askToYield leaves a node that is not embedded alone.
func askToYield(ctx context.Context, dir string, force bool) (*node.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, silencePatience)
	defer cancel()
	client := locate.Running(dir).NewPlainClient(node.AdminProtocol)
	defer client.Close()
	status, err := node.StatusMethod.Call(ctx, client, &struct{}{})
	if err != nil || !status.Embedded {
		return status, err
	}
	method := node.YieldMethod
	if force {
		method = node.StopMethod
	}
	if _, err := method.Call(ctx, client, &struct{}{}); rpc.ClassOf(err) != "" {
		return nil, err
	}
	return status, nil
}

func describe(status node.Status, health node.Health, dir string) string {
	var text strings.Builder
	if status.Only == "" {
		fmt.Fprintf(&text, "Hyrax is ready at hdfs://%s, with its data in %s.", status.HDFS[0], dir)
	} else {
		fmt.Fprintf(&text, "Hyrax is ready at %s, with its data in %s.\nIt serves only ZooKeeper, as that directory was made with --only.", connectString(status), dir)
	}
	switch nodes := health.Nodes; {
	case len(health.Silent) > 0:
		fmt.Fprintf(&text, "\nThe cluster has %d nodes, but the voter that was at %s does not answer. Until it is back with its data, there is no failover.",
			nodes, health.Silent[0])
	case nodes > 1 && health.Voters < cluster.Voters:
		fmt.Fprintf(&text, "\nThe cluster has %d nodes and one votes, so there is no failover until %d are up.", nodes, cluster.Voters)
	case nodes > 1:
		fmt.Fprintf(&text, "\nThe cluster has %d nodes, and carries on if any one fails.", nodes)
	}
	if status.Only == "" && (dataOption(dir) != "" || os.Getenv(locate.ClusterVariable)+os.Getenv("HADOOP_CONF_DIR") != "") {
		fmt.Fprintf(&text, "\nTo point the tools at it: export HYRAX_CLUSTER=%s", status.HDFS[0])
	}
	return text.String()
}
