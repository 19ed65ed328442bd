package datanode_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

func TestEveryNodeOfAPipelineServesTheBlock(t *testing.T) {
	nodes := start(t, 3, true)
	for block, size := range []int{1, 70_000, 3<<20 + 1} {
		data, w := content(size), startWrite(t, uint64(block), nodes)
		for offset := 0; offset < size; offset += 64 << 10 {
			must(t, w.send(transfer.Packet{Offset: int64(offset)}, data[offset:min(offset+64<<10, size)]))
		}
		must(t, w.send(transfer.Packet{Seqno: transfer.Heartbeat}, nil), w.send(transfer.Packet{Offset: int64(size), Last: true}, nil))
		for _, conn := range []*transfer.Conn{w.conn, nodes[1].dial(t), nodes[2].dial(t)} {
			for _, span := range [][2]int{{0, size}, {size / 3, size / 2}, {size - 1, 1}} {
				if !bytes.Equal(read(t, conn, uint64(block), span[0], span[1]), data[span[0]:][:span[1]]) {
					t.Errorf("%d bytes at %d of %d read back wrong", span[1], span[0], size)
				}
			}
		}
	}
}

func TestAnAckedSyncOrCloseSurvivesAPowerCutOnEveryNode(t *testing.T) {
	nodes, data := start(t, 3, false), content(2<<20)
	survives := func(length int, state blockstore.State) {
		t.Helper()
		for i, n := range nodes {
			store, err := blockstore.Open(blockstore.Config{FS: n.disk.CrashClone(vfs.CrashCloneCfg{}), Dir: "/store"})
			must(t, err)
			r, err := store.Open(1)
			must(t, err)
			got := make([]byte, r.Length)
			if must(t, r.ReadData(got, 0), r.Close(), store.Close()); !bytes.Equal(got, data[:length]) || r.State != state {
				t.Fatalf("node %d has %+v, want %d bytes", i, r.Replica, length)
			}
		}
	}
	w, sent := startWrite(t, 1, nodes), int64(0)
	for _, end := range []int64{10, 20, 600, 1<<20 + 7, 1<<20 + 9} {
		from := scheme.Floor(sent) // the partial chunk goes again, and then an empty packet asks for the sync
		must(t, w.send(transfer.Packet{Offset: from}, data[from:end]))
		if !bytes.Equal(read(t, nodes[2].dial(t), 1, 0, int(end)), data[:end]) {
			t.Fatalf("%d flushed bytes read back wrong", end)
		}
		must(t, w.send(transfer.Packet{Offset: end, Sync: true}, nil))
		sent = end
		survives(int(end), blockstore.Interrupted)
	}
	must(t, w.send(transfer.Packet{Offset: 1 << 20}, data[1<<20:]), w.send(transfer.Packet{Offset: 2 << 20, Last: true}, nil))
	survives(len(data), blockstore.Finalized)
}

func TestAFailedAckNamesTheNodeAndTheCause(t *testing.T) {
	data := content(1000)
	for name, test := range map[string]struct {
		prepare func([]*node)
		packet  transfer.Packet
		node    int
		cause   string
	}{
		"bad checksum": {packet: transfer.Packet{Sums: make([]byte, 8)}, cause: "checksum mismatch"},
		"gap":          {packet: transfer.Packet{Offset: 512}, cause: "cannot start at 512"},
		"full disk":    {prepare: func(nodes []*node) { nodes[2].full.Store(true) }, node: 2, cause: "the disk is full"},
		"dead middle":  {prepare: func(nodes []*node) { nodes[1].server.Close() }, node: 1},
		"dead last":    {prepare: func(nodes []*node) { nodes[2].server.Close() }, node: 2},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := start(t, 3, false)
			w := startWrite(t, 1, nodes)
			if test.prepare != nil {
				test.prepare(nodes)
			}
			blame, _ := errors.AsType[*transfer.NodeError](w.send(test.packet, data))
			if blame == nil || blame.Node != test.node || !strings.Contains(blame.Error(), test.cause) {
				t.Errorf("got %#v (%v), want node %d and %q", blame, blame, test.node, test.cause)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	nodes := start(t, 4, false)
	nodes[3].server.Close()
	w := startWrite(t, 1, nodes[:1])
	must(t, w.send(transfer.Packet{}, content(100)), w.send(transfer.Packet{Offset: 100, Last: true}, nil))

	write := func(change func(*hdfspb.OpWriteBlockProto)) transfer.Message {
		request := writeRequest(2)
		change(request)
		return request
	}
	readAs := func(token auth.Token) transfer.Message {
		request := readRequest(1, 0, 1)
		request.Header = header(1, token)
		return request
	}
	stale, stranger := readRequest(1, 0, 1), writeRequest(3, start(t, 5, false)[4])
	stale.Header.BaseHeader.Block.GenerationStamp = new(uint64(6))
	for _, test := range []struct {
		op            transfer.Op
		request       transfer.Message
		status        hdfspb.Status
		message, link string
	}{
		{transfer.OpRead, readAs(token(2, auth.Read)), hdfspb.Status_ERROR_ACCESS_TOKEN, "", ""},
		{transfer.OpRead, readAs(keys.IssueBlock(1, auth.Read, time.Now().Add(-time.Hour))), hdfspb.Status_ERROR_ACCESS_TOKEN, "", ""},
		{transfer.OpWrite, write(func(r *hdfspb.OpWriteBlockProto) { r.Header = header(2, token(2, auth.Read)) }), hdfspb.Status_ERROR_ACCESS_TOKEN, "", ""},
		{transfer.OpWrite, write(func(r *hdfspb.OpWriteBlockProto) { r.Header.BaseHeader.Token = nil }), hdfspb.Status_ERROR_ACCESS_TOKEN, "", ""},
		{transfer.OpRead, readRequest(9, 0, 1), hdfspb.Status_ERROR, "no such replica", ""},
		{transfer.OpRead, readRequest(1, 50, 51), hdfspb.Status_ERROR, "holds 100 bytes", ""},
		{transfer.OpRead, readRequest(1, 50, -1), hdfspb.Status_ERROR, "holds 100 bytes", ""},
		{transfer.OpRead, stale, hdfspb.Status_ERROR, "stale", ""},
		{transfer.OpWrite, writeRequest(1), hdfspb.Status_ERROR_EXISTS, "already holds", ""},
		{transfer.OpWrite, write(func(r *hdfspb.OpWriteBlockProto) { *r.Stage = 2 }), hdfspb.Status_ERROR_UNSUPPORTED, "DATA_STREAMING", ""},
		{transfer.OpWrite, write(func(r *hdfspb.OpWriteBlockProto) { *r.RequestedChecksum.Type = 0 }), hdfspb.Status_ERROR, "dfs.checksum.type", ""},
		{transfer.OpWrite, write(func(r *hdfspb.OpWriteBlockProto) { *r.RequestedChecksum.BytesPerChecksum = 0 }), hdfspb.Status_ERROR, "dfs.bytes-per-checksum", ""},
		{87, readRequest(1, 0, 1), hdfspb.Status_ERROR_UNSUPPORTED, "SHORT_CIRCUIT", ""},
		{transfer.OpWrite, stranger, hdfspb.Status_ERROR, "not a node of this cluster", "not an address:4"},
		{transfer.OpWrite, writeRequest(4, nodes[1], nodes[3], nodes[2]), hdfspb.Status_ERROR, "", "not an address:3"},
		{transfer.OpWrite, writeRequest(5, nodes[1], nodes[0]), hdfspb.Status_ERROR_EXISTS, "", "not an address:0"},
	} {
		_, err := request(nodes[0].dial(t), test.op, test.request)
		got, _ := errors.AsType[*transfer.StatusError](err)
		if got == nil || got.Status != test.status || !strings.Contains(got.Message, test.message) || got.BadLink != test.link {
			t.Errorf("got %#v, want %v, %q and the bad link %q", err, test.status, test.message, test.link)
		}
	}
}

// FuzzConnection sends bytes after a valid write request, and on their own. The node must answer or hang up, and go on serving.
func FuzzConnection(f *testing.F) {
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add([]byte{0, transfer.Version, 81, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Add([]byte{0x7f, 0xff, 0xff, 0xff, 0, 0})
	f.Add([]byte("\x00\x00\x00\x04\x00\x19\x09\x00\x00\x00\x00\x00\x00\x00\x00\x11\x00\x00\x00\x00\x00\x00\x00\x00\x18\x01\x25\x00\x00\x00\x00"))
	n, block := start(f, 1, true)[0], uint64(0)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, writing := range []bool{false, true} {
			socket, err := net.Dial("tcp", n.address)
			must(t, err)
			if block++; writing {
				_, err := request(transfer.NewConn(socket), transfer.OpWrite, writeRequest(block))
				must(t, err)
			}
			_, _ = socket.Write(data)
			_ = socket.(*net.TCPConn).CloseWrite()
			must(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
			if _, err := io.Copy(io.Discard, socket); err != nil && err.(net.Error).Timeout() { //nolint:errorlint // a socket's own error
				t.Error("the node kept the connection")
			}
			must(t, socket.Close())
		}
	})
}

func TestPacketsThatArriveTogetherAreEachAcked(t *testing.T) {
	const size, count = 126 * 512, 30
	nodes, data := start(t, 2, false), content(size*count+100)
	w := startWrite(t, 1, nodes)
	var packets []transfer.Packet
	for i := range int64(count) {
		packets = append(packets, transfer.Packet{Offset: i * size, Length: size, Sync: i == 12})
	}
	packets = slices.Insert(packets, 20, packets[18]) // as after a recovery
	packets = append(packets, transfer.Packet{Offset: size * count, Length: 100}, transfer.Packet{Offset: int64(len(data)), Last: true})
	for i, p := range packets {
		part := data[p.Offset:][:p.Length]
		p.Seqno, p.Sums = int64(i), scheme.Append(nil, part)
		if must(t, w.conn.QueuePacket(p, part)); i == 3 {
			must(t, w.conn.QueuePacket(transfer.Packet{Seqno: transfer.Heartbeat}, nil))
		}
	}
	must(t, w.conn.Flush())
	for i := range packets {
		if blame := w.conn.ReadAck(int64(i), len(nodes), true); blame != nil {
			t.Fatal(blame)
		}
	}
	wantReplica(t, nodes, 5, blockstore.Finalized, data)
}
