// Package fsck checks the blocks of a tree, and writes Hadoop's report, for `hyrax fsck` and for Apache's client over HTTP.
//
// It acts with its caller's rights, and holds one page of each directory that it is in.
package fsck

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// A Session is one user's way to the cluster.
type Session struct {
	Client   *hdfs.Client
	NameNode rpc.Caller // for admin.Protocol
	From     string     // the user's address, for the report
}

// Options say what to check and show. Flags are named as in Hadoop's URL: files, listcorruptfileblocks and so on.
type Options struct {
	Path     string
	Flags    map[string]bool
	BlockIDs []string
}

// Flags lists those that are taken. The last four change nothing: there are no snapshots or maintenance states, and repair needs no asking.
var Flags = strings.Fields("move delete files blocks locations racks replicadetails openforwrite listcorruptfileblocks " +
	"showprogress includesnapshots maintenance replicate")

func (o Options) validate() error {
	for flag := range o.Flags {
		if !slices.Contains(Flags, flag) {
			return fmt.Errorf("the option -%.50s is not supported", flag)
		}
	}
	return nil
}

type checker struct {
	Session
	Options
	ctx   context.Context
	out   io.Writer
	nodes map[mesh.ID]admin.Node
	totals
}

// Check writes the report. Its last line is the verdict, by which Apache's client picks its exit code.
func Check(ctx context.Context, out io.Writer, session Session, options Options) (healthy bool, err error) {
	c, began := &checker{Session: session, Options: options, ctx: ctx, out: out}, time.Now()
	c.Path = c.Client.Abs(c.Path)
	c.printf("FSCK started by %s (auth:SIMPLE) from /%s for path %s at %s\n", c.Client.User(), c.From, c.Path, began.Format(java.DateLayout))
	if err = c.start(); err == nil && len(c.BlockIDs) > 0 {
		if err = c.describeBlocks(); err == nil {
			return c.corruptFiles == 0, nil
		}
	} else if err == nil {
		if err = c.walk(c.Path, c.checkEntry); err == nil {
			err = c.summarize()
		}
	} else if errors.Is(err, fs.ErrNotExist) {
		c.printf("\n\nPath '%s' does not exist\n", c.Path)
		return false, err
	}
	c.printf("FSCK ended at %s in %d milliseconds\n", time.Now().Format(java.DateLayout), time.Since(began).Milliseconds())
	if err != nil {
		c.printf("%v\n\n\nFsck on path '%s' FAILED\n", err, c.Path)
		return false, err
	}
	c.printf("\n\nThe filesystem under path '%s' is %s\n", c.Path, c.verdict())
	return c.corruptFiles == 0, nil
}

// ListCorrupt reports each block that has no sound replica, with its file.
func ListCorrupt(ctx context.Context, session Session, options Options, report func(line string)) error {
	c := &checker{Session: session, Options: options, ctx: ctx}
	if err := c.start(); err != nil {
		return err
	}
	return c.walk(c.Client.Abs(c.Path), func(name string, entry admin.Entry) error {
		for _, block := range entry.Blocks {
			if block.Missing() {
				report(blockName(block) + "\t" + name)
			}
		}
		return nil
	})
}

func (c *checker) printf(format string, args ...any) { fmt.Fprintf(c.out, format, args...) }

func (c *checker) start() error {
	if err := c.validate(); err != nil {
		return err
	}
	if _, err := c.Client.Stat(c.Path); err != nil {
		return err
	}
	nodes, err := admin.NodesMethod.Call(c.ctx, c.NameNode, &struct{}{})
	if err != nil {
		return err
	}
	c.nodes = map[mesh.ID]admin.Node{}
	for _, node := range *nodes {
		c.nodes[node.ID] = node
	}
	return nil
}

// walk visits a path, and all under it. What is deleted meanwhile is passed over.
func (c *checker) walk(name string, visit func(string, admin.Entry) error) error {
	for after := ""; ; {
		page, err := admin.ExamineMethod.Call(c.ctx, c.NameNode, &admin.Examine{Path: name, After: after})
		switch {
		case rpc.ClassOf(err) == "java.io.FileNotFoundException":
			return nil
		case err != nil:
			return err
		case len(page.Entries) == 1 && page.Entries[0].Name == "":
			return visit(name, page.Entries[0])
		case after == "":
			err = visit(name, admin.Entry{Dir: true})
		}
		for _, entry := range page.Entries {
			if after = entry.Name; err == nil && entry.Dir {
				err = c.walk(path.Join(name, entry.Name), visit)
			} else if err == nil {
				err = visit(path.Join(name, entry.Name), entry)
			}
		}
		if err != nil || !page.More || len(page.Entries) == 0 {
			return err
		}
	}
}
