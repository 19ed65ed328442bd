package fsck

import (
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/java"
)

type totals struct {
	dirs, files, bytes, blocks       int64
	openFiles, openBytes, openBlocks int64
	corruptFiles                     int64
	missing, corrupt                 loss

	readable, over, under, misplaced                   int64 // blocks
	replicas, expected, lacking, retired, beingRetired int64
}

// tally counts a finished block, and returns how many of its replicas are on decommissioned nodes.
func (c *checker) tally(block admin.Block, replication int) (retired int) {
	for _, id := range block.Retiring {
		if c.nodes[id].Service == admin.Decommissioned {
			retired++
		}
	}
	replicas := len(block.Live) + len(block.Retiring)
	c.replicas, c.expected = c.replicas+int64(replicas), c.expected+int64(replication)
	c.retired, c.beingRetired = c.retired+int64(retired), c.beingRetired+int64(len(block.Retiring)-retired)
	if block.OneRack {
		c.misplaced++
	}
	if block.Missing() {
		return retired
	}
	if c.readable++; len(block.Live) > replication {
		c.over++
	} else if replicas < replication {
		c.under, c.lacking = c.under+1, c.lacking+int64(replication-replicas)
	}
	return retired
}

func (t *totals) verdict() string {
	if t.corruptFiles > 0 {
		return "CORRUPT"
	}
	return "HEALTHY"
}

func ratio(n, of int64) string {
	if of == 0 {
		return "0.0"
	}
	return java.FormatFloat(float64(float32(n)/float32(of)), 32)
}

func share(n, of int64) string { return fmt.Sprint(n, unlessZero(of, " (%s %%)", ratio(100*n, of))) }

func unlessZero(n int64, format string, args ...any) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func (c *checker) summarize() error {
	defaults, err := c.Client.Defaults()
	if err != nil {
		return err
	}
	alive, racks := 0, map[string]bool{}
	for _, node := range c.nodes {
		if node.Alive {
			alive, racks[node.Location()] = alive+1, true
		}
	}
	c.printf("\nStatus: %s\n Number of data-nodes:\t%d\n Number of racks:\t\t%d\n Total dirs:\t\t\t%d\n Total symlinks:\t\t0\n", c.verdict(), alive, len(racks), c.dirs)
	c.printf("\nReplicated Blocks:\n Total size:\t%d B%s\n", c.bytes, unlessZero(c.openBytes, " (Total open files size: %d B)", c.openBytes))
	c.printf(" Total files:\t%d%s\n", c.files, unlessZero(c.openFiles, " (Files currently being written: %d)", c.openFiles))
	c.printf(" Total blocks (validated):\t%d%s%s\n", c.blocks, unlessZero(c.blocks, " (avg. block size %d B)", c.bytes/max(c.blocks, 1)),
		unlessZero(c.openBlocks, " (Total open file blocks (not validated): %d)", c.openBlocks))
	if c.corruptFiles > 0 {
		const stars = "  ********************************\n"
		c.printf(stars+"  UNDER MIN REPL'D BLOCKS:\t%s\n  MINIMAL BLOCK REPLICATION:\t1\n  CORRUPT FILES:\t%d\n%s%s"+stars,
			share(c.missing.blocks+c.corrupt.blocks, c.blocks), c.corruptFiles,
			unlessZero(c.missing.blocks, "  MISSING BLOCKS:\t%d\n  MISSING SIZE:\t\t%d B\n", c.missing.blocks, c.missing.bytes),
			unlessZero(c.corrupt.blocks, "  CORRUPT BLOCKS: \t%d\n  CORRUPT SIZE:\t\t%d B\n", c.corrupt.blocks, c.corrupt.bytes))
	}
	c.printf(" Minimally replicated blocks:\t%s\n Over-replicated blocks:\t%s\n Under-replicated blocks:\t%s\n Mis-replicated blocks:\t\t%s\n",
		share(c.readable, c.blocks), share(c.over, c.blocks), share(c.under, c.blocks), share(c.misplaced, c.blocks))
	c.printf(" Default replication factor:\t%d\n Average block replication:\t%s\n", defaults.Replication, ratio(c.replicas, c.blocks))
	c.printf(" Missing blocks:\t\t%d\n Corrupt blocks:\t\t%d\n Missing replicas:\t\t%s\n", c.missing.blocks, c.corrupt.blocks, share(c.lacking, c.expected*min(c.replicas, 1)))
	c.printf("%s%s Blocks queued for replication:\t0\n%s",
		unlessZero(c.retired, " DecommissionedReplicas:\t%d\n", c.retired), unlessZero(c.beingRetired, " DecommissioningReplicas:\t%d\n", c.beingRetired), noErasureCoding)
	return nil
}

// noErasureCoding is there for the scripts that count on it.
const noErasureCoding = "\nErasure Coded Block Groups:\n Total size:\t0 B\n Total files:\t0\n Total block groups (validated):\t0\n" +
	" Minimally erasure-coded block groups:\t0\n Over-erasure-coded block groups:\t0\n Under-erasure-coded block groups:\t0\n" +
	" Unsatisfactory placement block groups:\t0\n Average block group size:\t0.0\n Missing block groups:\t\t0\n Corrupt block groups:\t\t0\n" +
	" Missing internal blocks:\t0\n Blocks queued for replication:\t0\n"
