package namenode

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/site"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/mesh/meshtest"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantClass(t *testing.T, err error, class string) {
	t.Helper()
	if rpc.ClassOf(err) != class {
		t.Fatalf("got %q (%v), want %s", rpc.ClassOf(err), err, class)
	}
}

// fixture is NameNodes and block stores on a simulated network. Tests play the
// client and the data transfer themselves.
type fixture struct {
	t       testing.TB
	ctx     context.Context
	network *meshtest.Network
	keys    *auth.Keys
	nodes   map[mesh.ID]*testNode
	ahead   atomic.Int64 // how far the clock is ahead
	calls   atomic.Int32
	sweep   time.Duration
}

type testNode struct {
	disk    *vfs.MemFS
	mesh    *mesh.Node
	group   *replog.Group
	store   *blockstore.Store
	clients *rpc.Server
	stop    func()
}

func newFixture(t testing.TB, size int) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	f := &fixture{t: t, ctx: ctx, network: meshtest.New(t), keys: auth.NewKeys(make([]byte, auth.SecretSize)), nodes: map[mesh.ID]*testNode{}}
	f.sweep = time.Minute
	t.Cleanup(func() {
		cancel()
		for _, n := range f.nodes {
			n.stop()
		}
	})
	var ids []mesh.ID
	for id := range mesh.ID(size) {
		ids = append(ids, id+1)
		f.start(id+1, 1<<40)
	}
	_, err := f.nodes[1].group.Leader(ctx)
	must(t, err, f.nodes[1].group.SetMembers(ctx, ids, nil))
	for _, id := range ids {
		_, err := f.nodes[id].group.Leader(ctx)
		must(t, err)
	}
	return f
}

// start starts a node, or restarts it, with the given bytes free on its disk.
func (f *fixture) start(id mesh.ID, free uint64) {
	n := &testNode{disk: vfs.NewMem(), clients: rpc.NewServer(nil)}
	if old := f.nodes[id]; old != nil {
		old.stop()
		n.disk = old.disk
	}
	n.disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: free})
	n.mesh = f.network.Add(id)
	log := slog.New(slog.DiscardHandler)
	var err error
	n.group, err = replog.Open(replog.Config{Name: "namespace", Dir: "/names", FS: n.disk, Net: n.mesh, Bootstrap: id == 1, Machine: Machine{}, Version: CommandVersion})
	must(f.t, err)
	Start(Config{
		Group: n.group, Mesh: n.mesh, Keys: f.keys, Clients: n.clients, Owner: "root", Logger: log,
		Site: site.Default, now: func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }, leaseSweep: f.sweep,
	})
	reporter := heartbeat.NewReporter(n.group.ToLeader(), log)
	n.store, err = blockstore.Open(blockstore.Config{FS: n.disk, Dir: "/blocks", Notify: reporter.Notify})
	must(f.t, err)
	reporter.Start(n.store, n.mesh.Server())
	n.stop = func() {
		n.stop = func() {}
		f.network.Remove(id)
		reporter.Close()
		must(f.t, n.store.Close(), n.group.Close())
	}
	f.nodes[id] = n
}

// client calls through one node.
type client struct {
	*fixture
	node mesh.ID
	user string
	id   int32 // of every call, unless it is 0
}

func (f *fixture) client(node mesh.ID, user string) *client {
	return &client{fixture: f, node: node, user: user}
}

func (c *client) Invoke(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
	call := rpc.Call{Principal: auth.Principal{User: c.user, Super: c.user == "root"}, ClientID: []byte("sixteen bytes id"), ID: c.id}
	if call.ID == 0 {
		call.ID = 1000 + c.calls.Add(1)
	}
	return c.nodes[c.node].clients.Invoke(rpc.WithCall(ctx, call), protocol, method, request)
}

const holder = "writer"

func (c *client) create(path string, mode uint32) error { return c.createAs(holder, path, mode) }

func (c *client) createAs(holder, path string, mode uint32) error {
	_, err := pb.Create.Call(c.ctx, c, &pb.CreateRequestProto{
		Src: &path, Masked: &pb.FsPermissionProto{Perm: &mode}, ClientName: new(holder), CreateFlag: new(uint32(pb.CreateFlagProto_CREATE)),
		CreateParent: new(true), Replication: new(uint32(3)), BlockSize: new(uint64(1 << 20)),
	})
	return err
}

func (c *client) addBlock(path string, previous *pb.ExtendedBlockProto) (*pb.LocatedBlockProto, error) {
	added, err := pb.AddBlock.Call(c.ctx, c, &pb.AddBlockRequestProto{Src: &path, ClientName: new(holder), Previous: previous})
	return added.GetBlock(), err
}

// begin creates a file and gives it a block.
func (c *client) begin(path string) *pb.LocatedBlockProto {
	c.t.Helper()
	must(c.t, c.create(path, 0o600))
	block, err := c.addBlock(path, nil)
	must(c.t, err)
	return block
}

// store starts a replica of zeros on a node.
func (f *fixture) store(node mesh.ID, block, stamp uint64, length int) *blockstore.Writer {
	f.t.Helper()
	scheme, data := checksum.Default, make([]byte, length)
	w, err := f.nodes[node].store.Create(block, stamp, scheme)
	must(f.t, err)
	must(f.t, w.Write(0, data, scheme.Append(nil, data)))
	return w
}

// write makes a closed file of one block.
func (c *client) write(path string, length int) *pb.LocatedBlockProto {
	c.t.Helper()
	block := c.begin(path)
	for _, node := range nodesOf(block) {
		must(c.t, c.store(node, block.GetB().GetBlockId(), block.GetB().GetGenerationStamp(), length).Finalize())
	}
	block.B.NumBytes = new(uint64(length))
	_, err := pb.Complete.Call(c.ctx, c, &pb.CompleteRequestProto{Src: &path, ClientName: new(holder), Last: block.B})
	must(c.t, err)
	return block
}

func (c *client) locate(path string) (*pb.LocatedBlocksProto, error) {
	found, err := pb.GetBlockLocations.Call(c.ctx, c, &pb.GetBlockLocationsRequestProto{Src: &path, Offset: new(uint64(0)), Length: new(uint64(1 << 62))})
	return found.GetLocations(), err
}

func (c *client) delete(path string) (bool, error) {
	deleted, err := pb.Delete.Call(c.ctx, c, &pb.DeleteRequestProto{Src: &path, Recursive: new(true)})
	return deleted.GetResult(), err
}

func nodesOf(block *pb.LocatedBlockProto) (ids []mesh.ID) {
	for _, node := range block.GetLocs() {
		id, _ := mesh.ParseID(node.GetId().GetDatanodeUuid())
		ids = append(ids, id)
	}
	return ids
}

func (f *fixture) holds(node mesh.ID, block uint64) bool {
	_, err := f.nodes[node].store.Stat(block)
	return err == nil
}

// eventually polls for the outcome of background work, which announces nothing.
func (f *fixture) eventually(what string, done func() bool) {
	f.t.Helper()
	for !done() {
		if !wait.Sleep(f.ctx, 5*time.Millisecond) {
			f.t.Fatalf("timed out waiting until %s", what)
		}
	}
}
