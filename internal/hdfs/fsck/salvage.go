package fsck

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

const lostAndFound = "/lost+found"

// salvage carries out -move and -delete. It deletes only a file that no returning node could make whole, and after any copy has succeeded.
func (c *checker) salvage(name string, file admin.Entry) error {
	if c.Flags["move"] {
		target := path.Join(lostAndFound, name)
		if _, err := c.Client.Stat(target); err == nil {
			c.printf("\n%s: left as it is, because %s exists.\n", name, target)
			return nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := c.copyRemains(name, file, target); err != nil {
			return errors.Join(fmt.Errorf("cannot copy what is left of %s: %w", name, err), c.Client.RemoveAll(target))
		}
	}
	if !c.Flags["delete"] {
		return nil
	}
	for _, node := range c.nodes {
		if node.FailedDisks > 0 && node.Service == admin.InService {
			c.printf("\n%s: not deleted, because its missing blocks may be on a failed disk of %s. Bring that back or replace it first, or use fs -rm.\n", name, node.Host)
			return nil
		}
	}
	if !slices.ContainsFunc(file.Blocks, c.lostForGood) {
		c.printf("\n%s: not deleted, because its missing blocks are on nodes that may come back. Decommission those nodes first, or use fs -rm.\n", name)
		return nil
	}
	// The name may have been given to a new file since its page was listed.
	now, err := admin.ExamineMethod.Call(c.ctx, c.NameNode, &admin.Examine{Path: name})
	if err != nil || len(now.Entries) != 1 || now.Entries[0].Name != "" || !slices.ContainsFunc(now.Entries[0].Blocks, c.lostForGood) {
		return err
	}
	return c.Client.Remove(name)
}

func (c *checker) lostForGood(block admin.Block) bool {
	return block.Missing() && !slices.ContainsFunc(block.Unreachable, func(id mesh.ID) bool {
		node, member := c.nodes[id]
		return member && node.Service == admin.InService
	})
}

// copyRemains writes each run of readable blocks to a numbered file, in a directory that only the caller may read.
func (c *checker) copyRemains(name string, file admin.Entry, target string) error {
	if err := errors.Join(c.Client.MkdirAll(path.Dir(target), 0o777), c.Client.Mkdir(target, 0o700)); err != nil {
		return err
	}
	in, err := c.Client.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	var start, end int64
	runs := 0
	for i, block := range file.Blocks {
		if end += block.Length; block.Missing() {
			start = end
		} else if i+1 == len(file.Blocks) || file.Blocks[i+1].Missing() {
			if err := c.write(path.Join(target, strconv.Itoa(runs)), io.NewSectionReader(in, start, end-start)); err != nil {
				return err
			}
			runs++
		}
	}
	return nil
}

func (c *checker) write(name string, content io.Reader) error {
	out, err := c.Client.Create(name)
	if err != nil {
		return err
	}
	if _, err := io.Copy(out, content); err != nil {
		out.Abort()
		return err
	}
	return out.Close()
}
