package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/replog"
)

func newBackup() *cobra.Command {
	var from target
	cmd := &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the running cluster's metadata to a file",
		Long: `Have this machine's node write the cluster's metadata to a new file in DIR, and print its path. Calls go on
meanwhile. The file holds no blocks, but it does hold the cluster's secret, so treat it as a password.
Run this as the node's owner or root. For a schedule, see hyrax up --backup-dir.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			cluster, err := from.find(cmd.Context())
			if err != nil {
				return err
			}
			path, err := callNode(cmd.Context(), cluster, node.BackupMethod, &dir)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), *path)
			}
			return err
		},
	}
	from.define(cmd)
	return cmd
}

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE|DIR",
		Short: "Take a stopped node, and so the cluster, back to a backup",
		Long: `Put a backup, or the newest in DIR, into a stopped node's data directory or into an empty one. That node
becomes the only voter, and the others join it again with their blocks. The metadata that is replaced is set aside.`,
		Example: "  hyrax down && hyrax admin restore /backups && hyrax up --detach",
		Args:    cobra.ExactArgs(1),
	}
	as := cmd.Flags().String("as", "", "in a directory that holds no node, take the place of the lost one with this `ID`")
	return recoveryCommand(cmd, func(r *node.Recovery, args []string) (err error) {
		if r.Backup, err = filepath.Abs(args[0]); err == nil && *as != "" {
			r.As, err = mesh.ParseID(*as)
		}
		return err
	})
}

func newRecover() *cobra.Command {
	return recoveryCommand(&cobra.Command{
		Use:   "recover",
		Short: "Go on from one stopped node after the majority is lost",
		Long: `Make a stopped node the only voter of its cluster. Use it when most voters are gone for good, and not while
they could still be started: changes that only they hold are lost. The other nodes then join again with their blocks.
With several survivors, leave the others running and it checks that this one has the newest metadata.`,
		Example: "  hyrax down && hyrax admin recover && hyrax up --detach",
		Args:    cobra.NoArgs,
	}, func(*node.Recovery, []string) error { return nil })
}

func recoveryCommand(cmd *cobra.Command, complete func(*node.Recovery, []string) error) *cobra.Command {
	var recovery node.Recovery
	data := cmd.Flags().String("data", "", "the node's data `DIR` (default: HYRAX_DATA, or ~/.local/share/hyrax)")
	cmd.Flags().BoolVar(&recovery.DryRun, "dry-run", false, "check everything and say what would be lost, but change nothing")
	cmd.Flags().BoolVar(&recovery.Force, "force", false, "even if other nodes still have a leader, or newer metadata")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := dataDir(*data)
		if err := errors.Join(err, complete(&recovery, args)); err != nil {
			return err
		}
		done, err := node.Recover(cmd.Context(), node.Config{Dir: dir}, recovery)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if describeLoss(out, done); recovery.DryRun {
			fmt.Fprintln(out, "This was a dry run: nothing was changed.")
			return nil
		}
		if done.Aside != "" {
			fmt.Fprintf(out, "The metadata that was replaced is in %s.\n", done.Aside)
		}
		if group := filepath.Dir(dir); datadir.IsGroup(group) {
			for _, other := range datadir.Nodes(group) {
				if other != dir && node.LockHolder(other) == "" {
					err = errors.Join(err, node.LeaveBehind(other, dir))
				}
			}
			fmt.Fprintf(out, "Start the nodes with `hyrax up%s`: the others join this one again, with their blocks.\n", dataOption(group))
			return err
		}
		fmt.Fprintf(out, "Start this node with `hyrax up%s`.\n", dataOption(dir))
		if len(done.Others) > 0 {
			fmt.Fprintln(out, "Then start each of these with --join and a token from `hyrax token`, or if it is lost run `hyrax admin remove ID`:")
		}
		for _, member := range done.Others {
			fmt.Fprintf(out, "  %s  %s\n", member.ID, member.Front())
		}
		return nil
	}
	return cmd
}

func describeLoss(out io.Writer, done node.Recovered) {
	if done.Backup != "" {
		fmt.Fprintf(out, "%s holds cluster %s as it was on %s.\n", done.Backup, done.Cluster, done.End.Time.Local().Format(time.RFC1123))
	}
	switch {
	case done.Only != "":
	case done.Backup != "":
		fmt.Fprintln(out, "Every change to files since then is undone. Blocks that were written since stay on the disks, unused;")
		fmt.Fprintln(out, "the bytes that were deleted or truncated since are gone, and reading them fails.")
		fmt.Fprintln(out, "`hyrax fsck /` lists the files that lack blocks, and marks as CHANGED those that were appended to since.")
	default:
		describeEnd(out, "namespace of cluster "+done.Cluster, done.End)
		fmt.Fprintln(out, "Later changes that only other nodes took are lost, even if they were acknowledged, and so are blocks that")
		fmt.Fprintln(out, "only lost nodes hold. `hyrax fsck /` lists the files that lack blocks.")
	}
	switch {
	case done.TreeEnd.Index == 0 && done.TreeEnd.Time.IsZero():
		fmt.Fprintln(out, "There is no ZooKeeper tree to go on from, so it starts empty.")
	case done.Backup != "":
		fmt.Fprintln(out, "Every change to the ZooKeeper tree since then is undone, and every session ends.")
	default:
		describeEnd(out, "ZooKeeper tree", done.TreeEnd)
		fmt.Fprintln(out, "Later changes to it are lost, even if they were acknowledged, and every session ends.")
	}
}

func describeEnd(out io.Writer, what string, end replog.Mark) {
	fmt.Fprintf(out, "This node has the %s up to entry %d of term %d", what, end.Index, end.Term)
	if !end.Time.IsZero() {
		fmt.Fprintf(out, ", and its last change is from %s", end.Time.Local().Format(time.RFC1123))
	}
	fmt.Fprintln(out, ".")
}
