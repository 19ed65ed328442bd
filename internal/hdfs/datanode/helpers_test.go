package datanode_test

import (
	"errors"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/datanode"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/mesh/meshtest"
	"github.com/hyrax-data/hyrax/internal/rpc/rpcpb"
)

var (
	keys   = auth.NewKeys(make([]byte, auth.SecretSize))
	scheme = checksum.Default
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func content(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

type node struct {
	server    *datanode.Server
	address   string
	info      *hdfspb.DatanodeInfoProto
	disk      *vfs.MemFS // nil on a real disk
	full      atomic.Bool
	store     *blockstore.Store
	mesh      *mesh.Node
	syncDelay atomic.Int64
	frozen    atomic.Bool // its connections then move no bytes
}

// start runs nodes on simulated disks or, for sendfile, on real ones.
func start(t testing.TB, count int, realDisk bool) []*node { return startWith(t, count, realDisk, 0) }

// A freezable is a connection of a node that may be stopped, as by SIGSTOP.
type freezable struct {
	net.Conn
	node *node
}

func (c freezable) Write(p []byte) (int, error) {
	if c.node.frozen.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c freezable) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for c.node.frozen.Load() {
		time.Sleep(time.Millisecond)
	}
	return n, err
}

type freezableListener struct {
	net.Listener
	node *node
}

func (l freezableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return freezable{conn, l.node}, err
}

func startWith(t testing.TB, count int, realDisk bool, silence time.Duration) []*node {
	network := meshtest.New(t)
	var nodes []*node
	for i := range count {
		n, id := &node{}, mesh.ID(i+1)
		config := blockstore.Config{FS: vfs.Default, Dir: t.TempDir(), Reserve: 1}
		if !realDisk {
			n.disk = vfs.NewCrashableMem()
			config.Dir, config.FS = "/store", errorfs.Wrap(n.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if n.full.Load() && op.Kind == errorfs.OpFileWriteAt {
					return syscall.ENOSPC
				} else if op.Kind == errorfs.OpFileSyncData {
					time.Sleep(time.Duration(n.syncDelay.Swap(0)))
				}
				return nil
			}))
		}
		store, storeErr := blockstore.Open(config)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, storeErr, err)
		member := mesh.Member{ID: id, Host: "127.0.0.1", Ports: map[mesh.Port]int{mesh.Data: listener.Addr().(*net.TCPAddr).Port}}
		n.store, n.mesh = store, network.AddMember(member)
		n.server = datanode.New(datanode.Config{Store: store, Keys: keys, Mesh: n.mesh}.WithSilence(silence))
		if silence != 0 {
			listener = freezableListener{listener, n}
		}
		// Only the id may be used to reach a mirror, so the address here is a mere label.
		n.address, n.info = listener.Addr().String(), &hdfspb.DatanodeInfoProto{Id: &hdfspb.DatanodeIDProto{
			IpAddr: new("not an address"), HostName: new(""), DatanodeUuid: new(id.String()),
			XferPort: new(uint32(i)), InfoPort: new(uint32(0)), IpcPort: new(uint32(0)),
		}}
		go n.server.Serve(listener)
		t.Cleanup(func() {
			n.frozen.Store(false)
			n.server.Close()
			must(t, store.Close())
		})
		nodes = append(nodes, n)
	}
	return nodes
}

func header(block uint64, token auth.Token) *hdfspb.ClientOperationHeaderProto {
	return &hdfspb.ClientOperationHeaderProto{ClientName: new("test"), BaseHeader: &hdfspb.BaseHeaderProto{
		Block: &hdfspb.ExtendedBlockProto{PoolId: new("pool"), BlockId: &block, GenerationStamp: new(uint64(5))},
		Token: &rpcpb.TokenProto{Identifier: token.Identifier, Password: token.Password, Kind: &token.Kind, Service: &token.Service},
	}}
}

func token(block uint64, access auth.Access) auth.Token {
	return keys.IssueBlock(block, access, time.Now().Add(time.Hour))
}

func writeRequest(block uint64, mirrors ...*node) *hdfspb.OpWriteBlockProto {
	request := &hdfspb.OpWriteBlockProto{
		Header: header(block, token(block, auth.Write)), Stage: hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE.Enum(),
		PipelineSize: new(uint32(1 + len(mirrors))), MinBytesRcvd: new(uint64(0)), MaxBytesRcvd: new(uint64(0)),
		LatestGenerationStamp: new(uint64(0)), RequestedChecksum: transfer.SchemeProto(scheme),
	}
	for _, mirror := range mirrors {
		request.Targets = append(request.Targets, mirror.info)
	}
	return request
}

func readRequest(block uint64, offset, length int) *hdfspb.OpReadBlockProto {
	return &hdfspb.OpReadBlockProto{Header: header(block, token(block, auth.Read)), Offset: new(uint64(offset)), Len: new(uint64(length))}
}

func (n *node) dial(t testing.TB) *transfer.Conn {
	socket, err := net.Dial("tcp", n.address)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return transfer.NewConn(socket)
}

func request(conn *transfer.Conn, op transfer.Op, m transfer.Message) (*hdfspb.BlockOpResponseProto, error) {
	conn.QueueOp(op, m)
	if err := conn.Flush(); err != nil {
		return nil, err
	}
	return conn.ReadResponse()
}

// A writer sends one packet at a time, and waits for its ack.
type writer struct {
	conn  *transfer.Conn
	nodes int
	seqno int64
}

func startWrite(t testing.TB, block uint64, nodes []*node) *writer {
	w := &writer{conn: nodes[0].dial(t), nodes: len(nodes)}
	_, err := request(w.conn, transfer.OpWrite, writeRequest(block, nodes[1:]...))
	must(t, err)
	return w
}

func (w *writer) send(p transfer.Packet, data []byte) error {
	if p.Seqno != transfer.Heartbeat {
		p.Seqno, w.seqno = w.seqno, w.seqno+1
	}
	if p.Sums == nil {
		p.Sums = scheme.Append(nil, data)
	}
	if err := errors.Join(w.conn.QueuePacket(p, data), w.conn.Flush()); err != nil {
		return err
	}
	if blame := w.conn.ReadAck(p.Seqno, w.nodes, true); blame != nil {
		return blame
	}
	return nil
}

// read returns a range, having checked the stream as Hadoop's client does.
func read(t testing.TB, conn *transfer.Conn, block uint64, offset, length int) []byte {
	t.Helper()
	return readVersion(t, conn, block, 5, offset, length)
}

func readVersion(t testing.TB, conn *transfer.Conn, block, stamp uint64, offset, length int) []byte {
	t.Helper()
	question := readRequest(block, offset, length)
	question.Header.BaseHeader.Block.GenerationStamp = &stamp
	response, err := request(conn, transfer.OpRead, question)
	must(t, err)
	start := int64(response.GetReadOpChecksumInfo().GetChunkOffset())
	var all []byte
	for seqno := int64(0); ; seqno++ {
		p, err := conn.ReadPacket(scheme)
		data := make([]byte, p.Length)
		must(t, err, conn.ReadData(data), scheme.Verify(p.Offset, data, p.Sums))
		if p.Seqno != seqno || p.Offset != start+int64(len(all)) || p.Last != (len(data) == 0) {
			t.Fatalf("packet %d is %+v", seqno, p)
		}
		if all = append(all, data...); p.Last {
			must(t, conn.Send(&hdfspb.ClientReadStatusProto{Status: hdfspb.Status_CHECKSUM_OK.Enum()}))
			return all[int64(offset)-start:][:length]
		}
	}
}
