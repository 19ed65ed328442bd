package fsshell

import (
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/wait"
)

// pollInterval is how often a command asks whether the cluster has finished.
const pollInterval = 200 * time.Millisecond

var setrepCommand = command{
	name: "setrep", usage: "[-R] [-w] <rep> <path> ...",
	help: `Sets the replication of files, and of every file under a directory.
-w  wait until the cluster has that many replicas
-R  accepted, and has no effect`,
	switches: "R w", minArgs: 2,
	run: func(s *shell, given flags, args []string) error {
		replicas, err := parseNumber(args[0], 16)
		if err != nil {
			s.warn("Illegal replication, a positive integer expected")
			return err
		} else if replicas < 1 {
			return tool.UsageError("replication must be >= 1")
		}
		var awaited []item
		err = s.visitAll(args[1:], true, inHDFS(func(r *remote, it item) error {
			if it.isDir() {
				return nil
			}
			if err := r.SetReplication(it.path, int(replicas)); err != nil {
				return err
			}
			if fmt.Fprintf(s.out, "Replication %d set: %s\n", replicas, it.shown); given.has("w") {
				awaited = append(awaited, it)
			}
			return nil
		}))
		s.each(awaited, inHDFS(func(r *remote, it item) error {
			return s.awaitReplicas(r, it, int(replicas))
		}))
		return err
	},
}

func (s *shell) awaitReplicas(r *remote, it item, replicas int) error {
	for poll := 0; ; poll++ {
		file, err := r.Client.Open(it.path)
		if err != nil {
			return err
		}
		pending := slices.ContainsFunc(file.Blocks(), func(b hdfs.Block) bool { return len(b.Replicas) != replicas })
		_ = file.Close() // nothing was read
		if pending && poll%10 == 0 && r.lacksBlock(it.path) {
			return problem(it.shown, "Not waiting, as a block has no sound replica to copy; see hyrax fsck")
		}
		if poll == 0 {
			if pending && r.hasFewerNodes(replicas) {
				return problem(it.shown, fmt.Sprintf("Not waiting, as the cluster has fewer than %d nodes in service", replicas))
			}
			fmt.Fprintf(s.out, "Waiting for %s ...", it.shown)
		}
		if !pending {
			fmt.Fprintln(s.out, " done")
			return nil
		}
		if poll%50 == 49 {
			fmt.Fprint(s.out, ".")
		}
		if s.out.Flush() != nil || !wait.Sleep(s.ctx, pollInterval) {
			return nil // run reports either
		}
	}
}

// lacksBlock is false for a cluster that does not say.
func (r *remote) lacksBlock(path string) bool {
	findings, err := admin.ExamineMethod.Call(r.ctx, r.namenode, &admin.Examine{Path: path})
	return err == nil && len(findings.Entries) == 1 && slices.ContainsFunc(findings.Entries[0].Blocks, func(b admin.Block) bool { return b.Missing() })
}

// hasFewerNodes is false for a cluster that does not say.
func (r *remote) hasFewerNodes(than int) bool {
	nodes, err := admin.NodesMethod.Call(r.ctx, r.namenode, &struct{}{})
	return err == nil && len(slices.DeleteFunc(*nodes, func(n admin.Node) bool { return n.Service != admin.InService })) < than
}
