package fsck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

func blockName(b admin.Block) string { return fmt.Sprint("blk_", int64(b.ID)) }
func fullName(b admin.Block) string {
	return fmt.Sprintf("%s:%s_%d", hdfspb.BlockPool, blockName(b), b.Stamp)
}

// A loss counts blocks that cannot be read.
type loss struct{ blocks, bytes int64 }

func (l *loss) add(blocks, bytes int64) { l.blocks, l.bytes = l.blocks+blocks, l.bytes+bytes }

func (c *checker) checkEntry(name string, file admin.Entry) error {
	if (c.dirs+c.files)%1000 == 0 {
		c.printf("\n")
	}
	switch {
	case file.Dir:
		if c.dirs++; c.Flags["files"] {
			c.printf("%s <dir>\n", name)
		}
		return nil
	case file.Open && !c.Flags["openforwrite"]:
		c.openFiles, c.openBytes, c.openBlocks = c.openFiles+1, c.openBytes+file.Length, c.openBlocks+int64(len(file.Blocks))
		return nil
	}
	c.files, c.bytes, c.blocks = c.files+1, c.bytes+file.Length, c.blocks+int64(len(file.Blocks))
	const heading = "%s %d bytes, replicated: replication=%d, %d block(s)%s: "
	switch {
	case file.Open:
		c.printf(heading, name, file.Length, file.Replication, len(file.Blocks), ", OPENFORWRITE")
	case c.Flags["files"]:
		c.printf(heading, name, file.Length, file.Replication, len(file.Blocks), "")
	case c.files%100 == 0:
		c.printf(".")
	}
	if c.checkBlocks(name, file) {
		return nil
	}
	if c.corruptFiles++; file.Open {
		return nil
	}
	return c.salvage(name, file)
}

// checkBlocks reports whether the whole file can be read.
func (c *checker) checkBlocks(name string, file admin.Entry) bool {
	var missing, corrupt loss
	sound := true
	remark := func(format string, args ...any) {
		if sound = false; !c.Flags["files"] {
			c.printf("\n%s: ", name)
		}
		c.printf(format, args...)
	}
	for _, block := range file.Blocks {
		if block.Unfinished {
			continue
		}
		retired := c.tally(block, file.Replication)
		switch {
		case block.Missing() && len(block.Damaged) > 0:
			corrupt.add(1, block.Length)
			c.printf("\n%s: CORRUPT blockpool %s block %s\n", name, hdfspb.BlockPool, blockName(block))
		case block.Missing():
			missing.add(1, block.Length)
		case len(block.Live)+len(block.Retiring) < file.Replication:
			remark(" Under replicated %s. Target Replicas is %d but found %d live replica(s), %d decommissioned replica(s), %d decommissioning replica(s).\n",
				fullName(block), file.Replication, len(block.Live), retired, len(block.Retiring)-retired)
		}
		if block.Altered {
			remark(" CHANGED after the metadata that was restored: %s. It reads as it was then, without what was appended since.\n", fullName(block))
		}
		if block.OneRack {
			remark(" Replica placement policy is violated for %s. Block should be additionally replicated on 1 more rack(s).\n", fullName(block))
		}
	}
	c.missing.add(missing.blocks, missing.bytes)
	c.corrupt.add(corrupt.blocks, corrupt.bytes)
	for i, lost := range []loss{missing, corrupt} {
		switch text := fmt.Sprintf("%s %d blocks of total size %d B", []string{"MISSING", "CORRUPT"}[i], lost.blocks, lost.bytes); {
		case lost.blocks == 0:
		case c.Flags["files"]:
			remark(" %s\n", text)
		default:
			remark("%s.", text)
		}
	}
	if sound && c.Flags["files"] {
		c.printf(" OK\n")
	}
	if c.Flags["files"] && c.Flags["blocks"] {
		c.listBlocks(file)
	}
	return missing.blocks+corrupt.blocks == 0
}

func (c *checker) listBlocks(file admin.Entry) {
	for i, block := range file.Blocks {
		line := fmt.Sprintf("%d. %s len=%d", i, fullName(block), block.Length)
		switch {
		case block.Unfinished:
			c.printf("\nUnder Construction Block:\n%s Expected_repl=%d%s", line, len(block.Live), c.locations(block))
		case block.Missing() && len(block.Damaged) == 0:
			c.printf("%s MISSING!\n", line)
		default:
			c.printf("%s Live_repl=%d%s\n", line, len(block.Live), c.locations(block))
		}
	}
	c.printf("\n")
}

func (c *checker) locations(block admin.Block) string {
	if !c.Flags["locations"] && !c.Flags["racks"] && !c.Flags["replicadetails"] {
		return ""
	}
	var places []string
	for _, id := range slices.Concat(block.Live, block.Retiring, block.Damaged) {
		node := c.nodes[id]
		place := fmt.Sprintf("DatanodeInfoWithStorage[%v,%v,DISK]", node.Advertised(mesh.Data), id)
		if c.Flags["racks"] {
			place = fmt.Sprint(node.Location(), "/", node.Advertised(mesh.Data))
		}
		if c.Flags["replicadetails"] {
			place += "(" + c.state(block, id, "LIVE") + ")"
		}
		places = append(places, place)
	}
	return "  [" + strings.Join(places, ", ") + "]"
}

func (c *checker) state(block admin.Block, id mesh.ID, sound string) string {
	switch {
	case slices.Contains(block.Damaged, id):
		return "CORRUPT"
	case c.nodes[id].Service == admin.Decommissioned:
		return "DECOMMISSIONED"
	case c.nodes[id].Service == admin.Decommissioning:
		return "DECOMMISSIONING"
	}
	return sound
}

// describeBlocks searches the whole tree, since nothing maps a block to its file's name.
func (c *checker) describeBlocks() error {
	var wanted []string
	for _, id := range c.BlockIDs {
		number, _, _ := strings.Cut(strings.TrimPrefix(id, "blk_"), "_")
		wanted = append(wanted, "blk_"+number)
	}
	err := c.walk(c.Path, func(name string, file admin.Entry) error {
		for _, block := range file.Blocks {
			if i := slices.Index(wanted, blockName(block)); i >= 0 {
				wanted = slices.Delete(wanted, i, i+1)
				c.describeBlock(name, file, block)
			}
		}
		return nil
	})
	for _, id := range wanted {
		if err == nil {
			c.printf("\nBlock %s does not exist\n", id)
		}
	}
	return err
}

func (c *checker) describeBlock(name string, file admin.Entry, block admin.Block) {
	retired := c.tally(block, file.Replication)
	c.printf("\nBlock Id: %s\nBlock belongs to: %s\n", blockName(block), name)
	counts := []int{file.Replication, len(block.Live), max(len(block.Live)-file.Replication, 0), len(block.Unreachable), retired, len(block.Retiring) - retired, len(block.Damaged)}
	for i, kind := range strings.Fields("Expected live excess stale decommissioned decommissioning corrupted") {
		c.printf("No. of %s Replica: %d\n", kind, counts[i])
	}
	for _, id := range slices.Concat(block.Damaged, block.Retiring, block.Live) {
		c.printf("Block replica on datanode/rack: %s%s is %s\n", c.nodes[id].Advertised(mesh.Data).Host, c.nodes[id].Location(), c.state(block, id, "HEALTHY"))
	}
	if block.Missing() {
		c.corruptFiles++
	}
}
