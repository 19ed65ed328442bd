package hdfsload

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/faults/storm"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// AwaitReplicas waits until each block of each file has its replicas, as far as so many nodes allow. It does
// not take the NameNode's word: each node must send the very bytes that were written. Call it after Stop.
func (l *Load) AwaitReplicas(ctx context.Context, nodes int) error {
	cluster, err := locate.Find(ctx, locate.Options{Cluster: strings.Join(l.Addresses, ",")})
	if err != nil {
		return err
	}
	namenode, datanodes := cluster.NewClient(hdfspb.ClientProtocol), new(transfer.Pool)
	defer namenode.Close()
	defer datanodes.Close()
	for _, w := range l.writers {
		for _, name := range slices.Sorted(maps.Keys(w.files)) {
			err := storm.Eventually(ctx, func(ctx context.Context) error {
				return checkReplicas(ctx, namenode, datanodes, name, w.files[name], nodes)
			})
			if err != nil {
				return w.explain(fmt.Errorf("%s: %w", name, err))
			}
		}
	}
	return nil
}

func checkReplicas(ctx context.Context, namenode rpc.Caller, datanodes *transfer.Pool, name string, content []byte, nodes int) error {
	info, err := hdfspb.GetFileInfo.Call(ctx, namenode, &hdfspb.GetFileInfoRequestProto{Src: &name})
	if err != nil {
		return err
	}
	replicas := min(int(info.GetFs().GetBlockReplication()), nodes)
	located, err := hdfspb.GetBlockLocations.Call(ctx, namenode, &hdfspb.GetBlockLocationsRequestProto{Src: &name, Offset: new(uint64), Length: new(uint64(math.MaxInt32))})
	if err != nil {
		return err
	}
	for _, block := range located.GetLocations().GetBlocks() {
		id, start, length := block.GetB().GetBlockId(), block.GetOffset(), block.GetB().GetNumBytes()
		if start+length > uint64(len(content)) {
			return fmt.Errorf("block %d ends at byte %d of %d", id, start+length, len(content))
		}
		var sound, failures []string
		for _, node := range block.GetLocs() {
			switch got, err := readReplica(ctx, datanodes, block, transfer.Link(node)); {
			case err != nil:
				failures = append(failures, fmt.Sprintf("%s: %v", transfer.Link(node), err))
			case !bytes.HasPrefix(got, content[start:][:length]):
				return fmt.Errorf("%s serves other bytes of block %d than were written", transfer.Link(node), id)
			default:
				sound = append(sound, transfer.Link(node))
			}
		}
		if len(sound) != replicas {
			return fmt.Errorf("block %d (stamp %d, %d bytes) is on %q, not on %d nodes; %q", id, block.GetB().GetGenerationStamp(), length, sound, replicas, failures)
		}
	}
	return nil
}

// readReplica returns what one node has of a block. A client would turn to another node, and so hide a bad one.
func readReplica(ctx context.Context, datanodes *transfer.Pool, block *hdfspb.LocatedBlockProto, address string) (data []byte, err error) {
	header := &hdfspb.ClientOperationHeaderProto{BaseHeader: &hdfspb.BaseHeaderProto{Block: block.B, Token: block.BlockToken}, ClientName: new("checker")}
	call, err := datanodes.Start(ctx, address, transfer.Timeout(0), func(conn *transfer.Conn) error {
		conn.QueueOp(transfer.OpRead, &hdfspb.OpReadBlockProto{Header: header, Offset: new(uint64), Len: block.B.NumBytes})
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer call.Close()
	scheme, err := transfer.Scheme(call.Response.GetReadOpChecksumInfo().GetChecksum())
	for err == nil && uint64(len(data)) < block.GetB().GetNumBytes() {
		var packet transfer.Packet
		if packet, err = call.ReadPacket(scheme); err == nil {
			data = append(data, make([]byte, packet.Length)...)
			err = call.ReadData(data[len(data)-packet.Length:])
		}
	}
	return data, err
}
