package repair_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// cluster is real nodes, and the files that they are meant to hold.
type cluster struct {
	*nodetest.Cluster
	t      *testing.T
	client *hdfs.Client
	calls  rpc.Caller
	files  map[string][]byte
}

func start(t *testing.T, nodes int, configure func(int, *node.Config)) *cluster {
	t.Parallel()
	c := &cluster{Cluster: nodetest.Start(t, nodetest.Options{Nodes: nodes, Configure: configure}), t: t, files: map[string][]byte{}}
	found, err := locate.Find(t.Context(), locate.Options{Cluster: c.Address()})
	must(t, err)
	calls := found.NewClient(hdfspb.ClientProtocol)
	c.client, c.calls = hdfs.NewClient(found), calls
	t.Cleanup(func() { _, _ = c.client.Close(), calls.Close() })
	return c
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(data)
	return data
}

func (c *cluster) write(name string, size, replication int, blockSize int64) {
	c.t.Helper()
	w, err := c.client.CreateWith(name, hdfs.CreateOptions{Replication: replication, BlockSize: blockSize})
	must(c.t, err)
	c.files[name] = random(size)
	_, err = w.Write(c.files[name])
	must(c.t, err, w.Close())
}

func (c *cluster) checkFiles() {
	c.t.Helper()
	for name, want := range c.files {
		if got, err := c.client.ReadFile(name); err != nil || !bytes.Equal(got, want) {
			c.t.Fatalf("%s has %d bytes, and not the %d that were written: %v", name, len(got), len(want), err)
		}
	}
}

func (c *cluster) blocks() (blocks []admin.Block) {
	c.t.Helper()
	for name := range c.files {
		findings, err := admin.ExamineMethod.Call(c.t.Context(), c.calls, &admin.Examine{Path: name})
		must(c.t, err)
		blocks = append(blocks, findings.Entries[0].Blocks...)
	}
	return blocks
}

func (c *cluster) nodes() []admin.Node {
	c.t.Helper()
	nodes, err := admin.NodesMethod.Call(c.t.Context(), c.calls, &struct{}{})
	must(c.t, err)
	return *nodes
}

func (c *cluster) node(i int) admin.Node {
	nodes := c.nodes()
	return nodes[slices.IndexFunc(nodes, func(n admin.Node) bool { return n.ID == c.ID(i) })]
}

// await polls until wrong finds nothing to complain of.
func (c *cluster) await(wrong func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := wrong()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("after a minute: %v", err)
		}
	}
}

// awaitReplicas waits until every block has that many live replicas, and the live nodes in service hold no others.
func (c *cluster) awaitReplicas(want int) {
	c.t.Helper()
	c.await(func() error {
		blocks, held := c.blocks(), 0
		for _, b := range blocks {
			if len(b.Live) != want || len(b.Damaged) > 0 || b.OneRack {
				return fmt.Errorf("want %d replicas of %+v", want, b)
			}
		}
		for _, n := range c.nodes() {
			if n.Alive && n.Service == admin.InService {
				held += int(n.Replicas)
			}
		}
		if held != want*len(blocks) {
			return fmt.Errorf("the nodes hold %d replicas of %d blocks", held, len(blocks))
		}
		return nil
	})
	c.checkFiles()
}

// plainFiles returns the data files of the large replicas under a directory.
func (c *cluster) plainFiles(dir string) (files []string) {
	must(c.t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".data" {
			files = append(files, path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return files
}

// spoil changes a byte of a node's only large replica.
func (c *cluster) spoil(i int, offset int64) {
	f, err := os.OpenFile(c.plainFiles(c.Dir(i))[0], os.O_RDWR, 0)
	must(c.t, err)
	var b [1]byte
	_, readErr := f.ReadAt(b[:], offset)
	_, err = f.WriteAt([]byte{^b[0]}, offset)
	must(c.t, readErr, err, f.Close())
}

// sound reports whether a node's only large replica holds the given bytes.
func (c *cluster) sound(i int, want []byte) bool {
	files := c.plainFiles(c.Dir(i))
	if len(files) != 1 {
		return false
	}
	got, _ := os.ReadFile(files[0])
	return bytes.Equal(got, want)
}

func (c *cluster) accuse(block admin.Block, id mesh.ID) {
	c.t.Helper()
	located, err := hdfspb.GetBlockLocations.Call(c.t.Context(), c.calls, &hdfspb.GetBlockLocationsRequestProto{Src: new("/f"), Offset: new(uint64(0)), Length: new(uint64(block.Length))})
	must(c.t, err)
	bad := located.GetLocations().GetBlocks()[0]
	bad.Locs[0].Id.DatanodeUuid, bad.Locs = new(id.String()), bad.Locs[:1]
	_, err = hdfspb.ReportBadBlocks.Call(c.t.Context(), c.calls, &hdfspb.ReportBadBlocksRequestProto{Blocks: []*hdfspb.LocatedBlockProto{bad}})
	must(c.t, err)
}
