package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const stopPatience = time.Minute

func newDown() *cobra.Command {
	var which target
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop this machine's node",
		Long:  "Stop this machine's node, or all the nodes of hyrax up --nodes, and wait until that is done. The data stays.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := dirToStop(cmd.Context(), which)
			if err != nil {
				return err
			}
			stopped, err := stopAll(cmd.Context(), dir)
			switch {
			case err != nil:
				return err
			case stopped:
				fmt.Fprintf(cmd.OutOrStdout(), "Stopped Hyrax in %s.\n", dir)
			default:
				fmt.Fprintf(cmd.OutOrStdout(), "No node is running in %s. Name another with --data or --cluster.\n", dir)
			}
			return nil
		},
	}
	which.define(cmd)
	return cmd
}

// dirToStop picks the directory that `hyrax up` would, since a variable left in a shell must never stop another cluster.
func dirToStop(ctx context.Context, which target) (string, error) {
	if which.cluster == "" {
		return dataDir(which.data)
	}
	cluster, err := which.find(ctx)
	if err != nil {
		return "", err
	}
	status, err := callNode(ctx, cluster, node.StatusMethod, &struct{}{})
	switch {
	case err != nil:
		return "", err
	case status.Dir == "":
		return "", node.ErrNotAdministrator
	}
	return status.Dir, nil
}

// stopAll reports whether anything was running.
func stopAll(ctx context.Context, dir string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	dirs := datadir.Nodes(dir)
	if datadir.IsGroup(dir) {
		dirs = append(dirs, dir) // the parent holds this one, and ends after its nodes
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return node.LockHolder(dir) == "" })
	var stops errgroup.Group
	for _, dir := range dirs {
		stops.Go(func() error { return stopOne(ctx, dir) })
	}
	return len(dirs) > 0, stops.Wait()
}

func stopOne(ctx context.Context, dir string) error {
	for holder := node.LockHolder(dir); holder != ""; holder = node.LockHolder(dir) {
		if !datadir.IsGroup(dir) {
			// No answer is fine: the node may be starting, or may have stopped before it replied.
			if _, err := callNode(ctx, locate.Running(dir), node.StopMethod, &struct{}{}); rpc.ClassOf(err) != "" {
				return err
			}
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("the node in %s has not stopped after %v.\nIt is safe to kill it: %s", dir, stopPatience, holder)
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		time.Sleep(lockPoll)
	}
	return nil
}
