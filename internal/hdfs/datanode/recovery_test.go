package datanode_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

const (
	appending      = hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND
	appendRecovery = hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND_RECOVERY
	streaming      = hdfspb.OpWriteBlockProto_PIPELINE_SETUP_STREAMING_RECOVERY
	closing        = hdfspb.OpWriteBlockProto_PIPELINE_CLOSE_RECOVERY
)

// resume sets up block 1, whose stamp the writer knows as 5, under another.
func resume(t *testing.T, nodes []*node, stage hdfspb.OpWriteBlockProto_BlockConstructionStage, stamp, length uint64) (*writer, error) {
	w, setUp := &writer{conn: nodes[0].dial(t), nodes: len(nodes)}, writeRequest(1, nodes[1:]...)
	setUp.Stage, setUp.LatestGenerationStamp, setUp.MinBytesRcvd = &stage, &stamp, &length
	_, err := request(w.conn, transfer.OpWrite, setUp)
	return w, err
}

func wantReplica(t *testing.T, nodes []*node, stamp uint64, state blockstore.State, data []byte) {
	t.Helper()
	for i, n := range nodes {
		got, err := n.store.Stat(1)
		if must(t, err); got != (blockstore.Replica{ID: 1, Stamp: stamp, Length: int64(len(data)), State: state, Cuts: got.Cuts}) {
			t.Fatalf("node %d has %+v, want stamp %d, state %d and %d bytes", i, got, stamp, state, len(data))
		}
		if !bytes.Equal(readVersion(t, n.dial(t), 1, stamp, 0, len(data)), data) {
			t.Fatalf("node %d has other bytes", i)
		}
	}
}

func (n *node) put(t *testing.T, stamp uint64, data []byte) {
	t.Helper()
	w, err := n.store.Create(1, stamp, scheme)
	must(t, err, w.Write(0, data, scheme.Append(nil, data)), w.Finalize())
}

func TestABlockGoesThroughEveryStage(t *testing.T) {
	nodes, data := start(t, 3, false), content(3000)
	old := startWrite(t, 1, nodes)
	must(t, old.send(transfer.Packet{}, data[:1200]))

	w, err := resume(t, nodes, streaming, 6, 512)
	if must(t, err); old.send(transfer.Packet{Offset: 1024}, data[1024:]) == nil {
		t.Fatal("the old writer goes on")
	}
	must(t, w.send(transfer.Packet{Offset: 512}, data[512:1300]))
	_, err = resume(t, nodes, closing, 7, 1300)
	must(t, err)
	wantReplica(t, nodes, 7, blockstore.Finalized, data[:1300])
	if _, err := resume(t, nodes, streaming, 6, 0); err == nil {
		t.Fatal("a stamp went back")
	}

	w, err = resume(t, nodes, appending, 8, 1300)
	must(t, err, w.send(transfer.Packet{Offset: 1300}, []byte("of a writer that gave up")))
	nodes[2].server.Close()
	_, err = resume(t, nodes, appending, 9, 1300)
	if refused, _ := errors.AsType[*transfer.StatusError](err); refused == nil || refused.BadLink != transfer.Link(nodes[2].info) {
		t.Fatalf("got %v, want the last node named", err)
	}
	wantReplica(t, nodes[:2], 9, blockstore.Interrupted, data[:1300])

	w, err = resume(t, nodes[:2], appendRecovery, 10, 1300)
	must(t, err, w.send(transfer.Packet{Offset: 1300}, data[1300:1400]), w.send(transfer.Packet{Offset: 1300}, data[1300:1536]))
	must(t, w.send(transfer.Packet{Offset: 1536}, data[1536:]), w.send(transfer.Packet{Offset: 3000, Last: true}, nil))
	wantReplica(t, nodes[:2], 10, blockstore.Finalized, data)
}

func TestAnAppendUnderTheSameStampNeedsTheExactLength(t *testing.T) {
	nodes, data := start(t, 1, false), content(1024)
	own := checksum.Scheme{Type: checksum.CRC32, Chunk: 512} // not the appender's
	first, err := nodes[0].store.Create(1, 5, own)
	must(t, err, first.Write(0, data[:600], own.Append(nil, data[:600])), first.Finalize())
	if _, err := resume(t, nodes, appending, 5, 599); err == nil {
		t.Fatal("a shorter length was accepted")
	}
	w, err := resume(t, nodes, appending, 5, 600)
	must(t, err, w.send(transfer.Packet{Offset: 600}, data[600:]), w.send(transfer.Packet{Offset: 1024, Last: true}, nil))
	if got, err := nodes[0].store.Verify(t.Context(), 1); err != nil || got.Corrupt || got.Length != 1024 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestASilentMirrorIsNamedAndASlowOneIsNot(t *testing.T) {
	t.Parallel()
	const silence = time.Second
	nodes := startWith(t, 3, false, silence)
	w := startWrite(t, 1, nodes)
	nodes[2].syncDelay.Store(int64(3 * silence / 2))
	must(t, w.send(transfer.Packet{Sync: true}, content(512)))
	nodes[2].syncDelay.Store(int64(3 * silence / 2))
	w, err := resume(t, nodes, streaming, 6, 512)
	must(t, err)

	nodes[2].frozen.Store(true)
	err = w.send(transfer.Packet{Offset: 512}, content(15<<20)) // more than the sockets buffer
	if blame, _ := errors.AsType[*transfer.NodeError](err); blame == nil || blame.Node != 2 {
		t.Errorf("got %#v, want the last node named", err)
	}
	_, err = resume(t, nodes, streaming, 7, 512)
	if refused, _ := errors.AsType[*transfer.StatusError](err); refused == nil || refused.BadLink != transfer.Link(nodes[2].info) {
		t.Errorf("got %#v, want the last node named", err)
	}
}

func TestATransferReplacesOnlyAnOlderReplica(t *testing.T) {
	nodes, data := start(t, 4, false), content(2<<20+5)
	copyTo := func(target *node) error {
		_, err := request(nodes[0].dial(t), transfer.OpTransfer, &hdfspb.OpTransferBlockProto{
			Header: header(1, token(1, auth.Write)), Targets: []*hdfspb.DatanodeInfoProto{target.info},
		})
		return err
	}
	w := startWrite(t, 1, nodes[:1])
	nodes[1].put(t, 4, content(10))
	must(t, w.send(transfer.Packet{}, data), copyTo(nodes[1]))
	wantReplica(t, nodes[1:2], 5, blockstore.Interrupted, data)
	must(t, w.send(transfer.Packet{Offset: int64(len(data)), Last: true}, nil), copyTo(nodes[2]))
	wantReplica(t, nodes[2:3], 5, blockstore.Finalized, data)
	if nodes[3].put(t, 6, content(10)); copyTo(nodes[3]) == nil {
		t.Error("a transfer onto a later stamp passed")
	}
	wantReplica(t, nodes[3:], 6, blockstore.Finalized, content(10))
}

// damage changes a byte of a node's only plain replica.
func (n *node) damage(t *testing.T) {
	names, err := n.disk.List("/store/blocks/00")
	must(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, ".data") {
			file, err := n.disk.OpenReadWrite("/store/blocks/00/"+name, vfs.WriteCategoryUnspecified)
			must(t, err)
			_, err = io.NewOffsetWriter(file, 1<<20).Write([]byte("damage"))
			must(t, err, file.Close())
		}
	}
}

func TestFetch(t *testing.T) {
	nodes, data := start(t, 3, false), content(2<<20)
	length := len(data) - 100
	fetch := func(stamp uint64, bandwidth int64, from ...uint64) (*heartbeat.Replica, error) {
		return heartbeat.FetchMethod.Call(t.Context(), nodes[0].mesh.To(3), &heartbeat.Fetch{Block: 1, Stamp: stamp, Length: int64(length), From: from, Bandwidth: bandwidth})
	}
	nodes[0].put(t, 6, data)
	nodes[1].put(t, 6, data)
	nodes[2].put(t, 5, data[:10])
	nodes[0].damage(t)
	if _, err := fetch(6, 0, 1, 9); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("with no good source, got %v", err)
	}
	wantReplica(t, nodes[2:], 5, blockstore.Finalized, data[:10])

	began := time.Now()
	_, err := fetch(6, 4<<20, 1, 2)
	if must(t, err); time.Since(began) < 200*time.Millisecond { // a lower bound, which load cannot break
		t.Errorf("2 MiB at 4 MiB a second took %v", time.Since(began))
	}
	wantReplica(t, nodes[2:], 6, blockstore.Finalized, data[:length])
	for _, stamp := range []uint64{5, 6} { // needs no source
		if held, err := fetch(stamp, 0); err != nil || *held != (heartbeat.Replica{Block: 1, Stamp: 6, Length: int64(length), Finalized: true, Cuts: blockstore.Cuts("").With(6, 0)}) {
			t.Errorf("got %+v, %v", held, err)
		}
	}
	nodes[2].damage(t)
	_, err = fetch(6, 0, 2)
	must(t, err)
	wantReplica(t, nodes[2:], 6, blockstore.Finalized, data[:length])
}
