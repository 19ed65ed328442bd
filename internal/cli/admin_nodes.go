package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	decommissionPoll = 500 * time.Millisecond
	shortestIDPrefix = 6
	namingNodes      = "NODE is an id from hyrax admin nodes or its first six digits, or else a host or HOST:PORT."
)

// membersCommand gives a command the cluster that it is aimed at, and that cluster's members.
func membersCommand(cmd *cobra.Command, run func(*cobra.Command, *locate.Cluster, cluster.Roster, []string) error) *cobra.Command {
	var which target
	which.define(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		found, err := which.find(cmd.Context())
		if err != nil {
			return err
		}
		roster, err := callNode(cmd.Context(), found, node.RosterMethod, &struct{}{})
		if err != nil {
			return err
		}
		return run(cmd, found, *roster, args)
	}
	return cmd
}

func newNodes() *cobra.Command {
	cmd := &cobra.Command{Use: "nodes", Short: "List the members, with their votes and storage", Args: cobra.NoArgs}
	return membersCommand(cmd, func(cmd *cobra.Command, found *locate.Cluster, roster cluster.Roster, _ []string) error {
		// The members are worth listing most when there is no leader to describe their storage.
		storage, err := callNode(cmd.Context(), found, admin.NodesMethod, &struct{}{})
		if err != nil {
			storage = new([]admin.Node)
		}
		if err := printNodes(cmd.OutOrStdout(), roster, *storage); err != nil {
			return err
		}
		return err
	})
}

func printNodes(out io.Writer, roster cluster.Roster, storage []admin.Node) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tADDRESS\tRACK\tROLE\tSTATE\tREPLICAS\tUSED\tFREE")
	for _, member := range roster.Members {
		role, rest := "spare", "unknown\t-\t-\t-"
		if slices.Contains(roster.Voters, member.ID) {
			role = "voter"
		}
		if i := slices.IndexFunc(storage, func(n admin.Node) bool { return n.ID == member.ID }); i >= 0 {
			n := storage[i]
			if rest = describeState(n, roster) + "\t-\t-\t-"; member.Ports[mesh.Data] != 0 {
				rest = fmt.Sprintf("%s\t%d\t%s\t%s", describeState(n, roster), n.Replicas, gibibytes(n.Used), gibibytes(n.Free))
			}
			if n.Leader {
				role = "leader"
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", member.ID, member.Front(), member.Location(), role, rest)
	}
	return table.Flush()
}

func gibibytes(bytes int64) string { return fmt.Sprintf("%.1fG", float64(bytes)/(1<<30)) }

func describeState(n admin.Node, roster cluster.Roster) string {
	words := []string{"down"}
	if n.Alive {
		words[0] = "up"
	}
	note := func(holds bool, word string) {
		if holds {
			words = append(words, word)
		}
	}
	note(n.Service == admin.Decommissioning, "decommissioning")
	note(n.Service == admin.Decommissioned, "decommissioned")
	note(roster.Displaced(n.ID) && !n.Alive, "replaced")
	note(slices.Contains(roster.Leaving, n.ID), "leaving")
	note(n.FailedDisks > 0, fmt.Sprintf("failed-disks=%d", n.FailedDisks))
	return strings.Join(words, ",")
}

// findMembers returns the one member that each name stands for.
func findMembers(ctx context.Context, roster cluster.Roster, names []string) ([]mesh.ID, error) {
	var ids []mesh.ID
	for _, name := range names {
		matches := matchMembers(roster.Members, strings.ToLower(name))
		if len(matches) == 0 {
			addresses, _ := net.DefaultResolver.LookupHost(ctx, name) // one that is no host matches nothing
			matches = matchMembers(roster.Members, addresses...)
		}
		switch len(matches) {
		case 0:
			return nil, fmt.Errorf("%q is not a member.\nGive an id or an address from `hyrax admin nodes`", name)
		case 1:
			ids = append(ids, matches[0])
		default:
			return nil, fmt.Errorf("%q could be any of the nodes %s.\nGive the id; `hyrax admin nodes` tells them apart", name, matches)
		}
	}
	return ids, nil
}

func matchMembers(members []mesh.Member, names ...string) (ids []mesh.ID) {
	for _, m := range members {
		if slices.ContainsFunc(names, func(name string) bool {
			return m.GoesBy(name) || name == m.Front().String() || len(name) >= shortestIDPrefix && strings.HasPrefix(m.ID.String(), name)
		}) {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

func retire(ctx context.Context, found *locate.Cluster, roster cluster.Roster, names []string, undo bool) ([]mesh.ID, error) {
	ids, err := findMembers(ctx, roster, names)
	if err == nil {
		_, err = callNode(ctx, found, admin.RetireMethod, &admin.Retire{Nodes: ids, Undo: undo})
	}
	return ids, err
}

func newDecommission() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "decommission NODE...",
		Short:   "Move the blocks off nodes",
		Long:    "Place no more blocks on the nodes, and copy theirs to others. They go on serving, and stay members until they are removed.\n" + namingNodes,
		Example: "  hyrax admin decommission 10.0.0.4 --wait && hyrax admin remove 10.0.0.4",
		Args:    cobra.MinimumNArgs(1),
	}
	untilDone := cmd.Flags().Bool("wait", false, "return only when no block needs the nodes")
	return membersCommand(cmd, func(cmd *cobra.Command, found *locate.Cluster, roster cluster.Roster, names []string) error {
		ids, err := retire(cmd.Context(), found, roster, names, false)
		if err != nil {
			return err
		}
		for _, id := range ids {
			fmt.Fprintf(cmd.OutOrStdout(), "Decommissioning node %s.\n", id)
		}
		if inSafeMode(cmd.Context(), found) {
			fmt.Fprintln(cmd.ErrOrStderr(), "The cluster is in safe mode, so no block is copied until `hyrax dfsadmin -safemode leave`.")
		}
		for _, id := range ids {
			if *untilDone {
				if err := awaitDecommission(cmd.Context(), found, id); err != nil {
					return err
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Node %s is decommissioned, and can be removed.\n", id)
			}
		}
		return nil
	})
}

func inSafeMode(ctx context.Context, found *locate.Cluster) bool {
	answer, _ := callNode(ctx, found, hdfspb.SetSafeMode, &hdfspb.SetSafeModeRequestProto{Action: hdfspb.SafeModeActionProto_SAFEMODE_GET.Enum()})
	return answer.GetResult() // it only adds a hint, so a failure counts as no
}

func awaitDecommission(ctx context.Context, found *locate.Cluster, id mesh.ID) error {
	for {
		nodes, err := callNode(ctx, found, admin.NodesMethod, &struct{}{})
		if err != nil && rpc.ClassOf(err) != rpc.ClassStandby {
			return fmt.Errorf("%w\nThe decommissioning goes on; see `hyrax admin nodes`", err)
		}
		if err == nil {
			switch i := slices.IndexFunc(*nodes, func(n admin.Node) bool { return n.ID == id }); {
			case i < 0 || (*nodes)[i].Service == admin.InService:
				return fmt.Errorf("node %s was removed or put back in service meanwhile", id)
			case (*nodes)[i].Service == admin.Decommissioned:
				return nil
			}
		}
		wait.Sleep(ctx, decommissionPoll) // the next call reports the end of ctx
	}
}

func newRecommission() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recommission NODE...",
		Short: "Put decommissioned nodes back in service",
		Long:  "Put nodes that are decommissioned, or on their way there, back in service.\n" + namingNodes,
		Args:  cobra.MinimumNArgs(1),
	}
	return membersCommand(cmd, func(cmd *cobra.Command, found *locate.Cluster, roster cluster.Roster, names []string) error {
		ids, err := retire(cmd.Context(), found, roster, names, true)
		if err != nil {
			return err
		}
		for _, id := range ids {
			fmt.Fprintf(cmd.OutOrStdout(), "Node %s is in service.\n", id)
		}
		return nil
	})
}

func newRemove() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NODE",
		Short: "Remove a decommissioned or dead node for good",
		Long: `Remove a member for good. Its vote goes to another first. If it runs it stops, and its data directory
cannot be used again. Run this on a member's machine, as the node's owner or root.
` + namingNodes,
		Args: cobra.ExactArgs(1),
	}
	force := cmd.Flags().Bool("force", false, "even if it is in service, or holds the last copy of a block")
	return membersCommand(cmd, func(cmd *cobra.Command, found *locate.Cluster, roster cluster.Roster, names []string) error {
		ids, err := findMembers(cmd.Context(), roster, names)
		if err == nil {
			_, err = callNode(cmd.Context(), found, node.RemoveMethod, &node.Removal{Node: ids[0], Force: *force})
		}
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Removed node %s.\n", ids[0])
		}
		return err
	})
}
