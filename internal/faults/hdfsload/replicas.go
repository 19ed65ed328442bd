package hdfsload

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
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
// not take the NameNode's word: each node must give the checksum of the very bytes that were written. Call it after Stop.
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
		want := binary.BigEndian.AppendUint32(nil, crc32.Checksum(content[start:][:length], crc32.MakeTable(crc32.Castagnoli)))
		request := &hdfspb.OpBlockChecksumProto{
			Header:               &hdfspb.BaseHeaderProto{Block: block.B, Token: block.BlockToken},
			BlockChecksumOptions: &hdfspb.BlockChecksumOptionsProto{BlockChecksumType: hdfspb.BlockChecksumTypeProto_COMPOSITE_CRC.Enum()},
		}
		var sound, failures []string
		for _, node := range block.GetLocs() {
			call, err := datanodes.Start(ctx, transfer.Link(node), transfer.Timeout(0), func(conn *transfer.Conn) error {
				conn.QueueOp(transfer.OpChecksum, request)
				return nil
			})
			if err != nil {
				failures = append(failures, fmt.Sprintf("%s: %v", transfer.Link(node), err))
				continue
			}
			if call.Reuse(); !slices.Equal(call.Response.GetChecksumResponse().GetBlockChecksum(), want) {
				return fmt.Errorf("%s serves other bytes of block %d than were written", transfer.Link(node), id)
			}
			sound = append(sound, transfer.Link(node))
		}
		if len(sound) != replicas {
			return fmt.Errorf("block %d (stamp %d, %d bytes) is on %q, not on %d nodes; %q", id, block.GetB().GetGenerationStamp(), length, sound, replicas, failures)
		}
	}
	return nil
}
