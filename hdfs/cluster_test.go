package hdfs_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/clienttest"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func TestOnHyrax(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{Nodes: 3})
	clienttest.Run(t, connect(t, cluster, ""), func(user string) *hdfs.Client { return connect(t, cluster, user) })
}

func TestReadsAndNewWritesOutliveANode(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{Nodes: 3})
	client, data := connect(t, cluster, ""), clienttest.Data(16<<20) // more than the sockets buffer
	must(t, client.WriteFile("/before", data))
	for node := range 3 { // one of them is the one being read
		f, err := client.Open("/before")
		must(t, err)
		got := make([]byte, len(data))
		_, err = io.ReadFull(f, got[:1000])
		must(t, err)
		cluster.Kill(node)
		_, err = io.ReadFull(f, got[1000:])
		if must(t, err, f.Close()); !bytes.Equal(got, data) {
			t.Fatalf("the bytes differ after node %d died", node)
		}
		for _, size := range []int{10, 2 << 20} {
			must(t, client.WriteFile("/after", data[:size]))
			if got, err := client.ReadFile("/after"); err != nil || !bytes.Equal(got, data[:size]) {
				t.Fatalf("%d bytes written without node %d read back wrong: %v", size, node, err)
			}
		}
		cluster.Restart(node)
	}
}

func TestAnIdleWriterKeepsItsPipelineAndItsLease(t *testing.T) {
	var renewals atomic.Int32
	client := intercept(t, hyraxtest.Start(t, hyraxtest.Options{Nodes: 2}), func(method string, response []byte) []byte {
		if method == hdfspb.RenewLease.Name {
			renewals.Add(1)
		}
		return response
	})
	data := clienttest.Data(2 << 20)
	w, err := client.Create("/file")
	must(t, err)
	for part := range slices.Chunk(data, 1<<20) {
		_, err = w.Write(part)
		must(t, err)
		w.FireTimers()
	}
	must(t, w.Close())
	w.FireTimers()
	if got, err := client.ReadFile("/file"); err != nil || !bytes.Equal(got, data) || renewals.Load() != 2 {
		t.Errorf("read %d bytes, %v, after %d renewals", len(got), err, renewals.Load())
	}
}

// dataFiles returns a node's plain replicas.
func dataFiles(t *testing.T, dir string) (paths []string) {
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(path) == ".data" {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

func TestACorruptReplicaIsPassedOverAndReported(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{Nodes: 2})
	var reports atomic.Int32
	client, data := intercept(t, cluster, func(method string, response []byte) []byte {
		if method == hdfspb.ReportBadBlocks.Name {
			reports.Add(1)
		}
		return response
	}), clienttest.Data(2<<20)
	must(t, client.WriteFile("/file", data))
	damage := func(node int, offset int64) {
		file, err := os.OpenFile(dataFiles(t, cluster.Dir(node))[0], os.O_WRONLY, 0)
		must(t, err)
		_, err = file.WriteAt([]byte{^data[offset]}, offset)
		must(t, err, file.Close())
	}
	f, err := client.Open("/file")
	must(t, err)
	defer f.Close()

	// Neither replica is whole, but together they have every byte before the last, which keeps the cluster from mending them.
	last := int64(len(data) - 1)
	for node, offset := range []int64{600_000, 1_600_000} {
		damage(node, offset)
		damage(node, last)
	}
	got := make([]byte, len(data)-512)
	if n, err := io.ReadFull(io.NewSectionReader(f, 0, last), got); err != nil || !bytes.HasPrefix(data, got) {
		t.Fatalf("read %d bytes, %v", n, err)
	}
	if reports.Load() == 0 {
		t.Error("the NameNode was not told")
	}
	if _, err := f.WriteTo(io.Discard); !errors.Is(err, hdfs.ErrCorrupt) {
		t.Errorf("got %v, want ErrCorrupt", err)
	}
}

func TestADataNodeThatHangsUpIsNotTheEndOfTheFile(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{})
	must(t, connect(t, cluster, "").WriteFile("/file", make([]byte, 1024)))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go rpc.AcceptLoop(listener, slog.New(slog.DiscardHandler), func(socket net.Conn) { // sends the first chunk, if asked for it
		conn, request, scheme := transfer.NewConn(socket), &hdfspb.OpReadBlockProto{}, checksum.Default
		defer conn.Close()
		if _, err := conn.ReadOp(); err != nil || conn.Read(request) != nil || request.GetOffset() > 0 {
			return
		}
		info := &hdfspb.ReadOpChecksumInfoProto{Checksum: transfer.SchemeProto(scheme), ChunkOffset: request.Offset}
		conn.Queue(&hdfspb.BlockOpResponseProto{Status: hdfspb.Status_SUCCESS.Enum(), ReadOpChecksumInfo: info})
		_ = errors.Join(conn.QueuePacket(transfer.Packet{Sums: scheme.Append(nil, make([]byte, 512))}, make([]byte, 512)), conn.Flush())
	})
	f, err := changeLocations(t, cluster, func(b *hdfspb.LocatedBlocksProto) {
		b.Blocks[0].Locs[0].Id.XferPort = new(uint32(listener.Addr().(*net.TCPAddr).Port))
	}).Open("/file")
	must(t, err)
	defer f.Close()
	got, err := io.ReadAll(f)
	if len(got) != 512 || err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

func TestFilesThatAreNotPlainBytesAreRefused(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{})
	must(t, connect(t, cluster, "").WriteFile("/file", []byte("x")))
	for want, change := range map[string]func(*hdfspb.LocatedBlocksProto){
		"encryption zone": func(b *hdfspb.LocatedBlocksProto) {
			b.FileEncryptionInfo = &hdfspb.FileEncryptionInfoProto{KeyName: new("k")}
		},
		"erasure-coded":  func(b *hdfspb.LocatedBlocksProto) { b.EcPolicy = &hdfspb.ErasureCodingPolicyProto{Id: new(uint32(1))} },
		"lists no block": func(b *hdfspb.LocatedBlocksProto) { b.Blocks = nil },
	} {
		if _, err := changeLocations(t, cluster, change).Open("/file"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkLargeFile(b *testing.B) {
	client, data := connect(b, hyraxtest.Start(b, hyraxtest.Options{}), ""), clienttest.Data(256<<20)
	b.Run("write", func(b *testing.B) {
		for b.SetBytes(int64(len(data))); b.Loop(); {
			must(b, client.WriteFile("/file", data))
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.SetBytes(int64(len(data))); b.Loop(); {
			f, err := client.Open("/file")
			must(b, err)
			_, err = f.WriteTo(io.Discard)
			must(b, err, f.Close())
		}
	})
}

func BenchmarkSmallFile(b *testing.B) {
	client, data := connect(b, hyraxtest.Start(b, hyraxtest.Options{}), ""), clienttest.Data(4096)
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			must(b, client.WriteFile("/file", data))
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			_, err := client.ReadFile("/file")
			must(b, err)
		}
	})
}
