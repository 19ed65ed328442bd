package hdfs

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/wait"
)

// The only node that is left may be restarting, so it is tried a few times.
const (
	lastNodeTries = 5
	lastNodePause = 250 * time.Millisecond
)

// An action is what follows a packet's data.
type action int

const (
	goOn       action = iota
	flushBlock        // wait until every node has it
	syncBlock         // wait until it is durable
	endBlock          // finalize the block, and wait for that
)

// A blockWriter writes one block. When a node fails, it goes on with the others under a new stamp.
type blockWriter struct {
	client *Client
	layout layout.Layout
	// block has the stamp that the NameNode knows, the acked length, and the nodes that are left.
	block     *hdfspb.LocatedBlockProto
	pipeline  *pipeline // nil before an append's first packet, and after the end
	unacked   []packet  // those that the pipeline has not been given come last
	sentBytes int64
	failed    []*hdfspb.DatanodeInfoProto
	tries     int  // of the last node, since the last ack
	announced bool // whether the NameNode has been told of a flush
}

// create sets up a new block's nodes, and starts on its first packet. It recovers from nothing.
func (b *blockWriter) create(data []byte, then action) (err error) {
	b.add(0, data, then)
	var eager []packet
	if len(data) <= directRead {
		eager = b.unacked
	}
	request := b.request(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE, 0)
	if b.pipeline, err = b.client.startPipeline(b.block.Locs, request, b.layout.Scheme, eager); err != nil {
		return err
	}
	if then == goOn { // the next send finds any failure
		b.pipeline.send(b.unacked[b.pipeline.outstanding():])
		return nil
	}
	return b.drive(then)
}

// send writes a packet. With goOn it takes over data, which is from the pool.
func (b *blockWriter) send(offset int64, data []byte, then action) error {
	if b.add(offset, data, then); b.pipeline == nil {
		if err := b.rebuild(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND, nil); err != nil {
			return err
		}
	}
	for {
		err := b.drive(then)
		if err == nil {
			return nil
		}
		b.disconnect()
		if len(b.unacked) > 0 && b.unacked[0].last {
			return b.rebuild(hdfspb.OpWriteBlockProto_PIPELINE_CLOSE_RECOVERY, err)
		}
		if err := b.rebuild(hdfspb.OpWriteBlockProto_PIPELINE_SETUP_STREAMING_RECOVERY, err); err != nil {
			return err
		}
	}
}

func (b *blockWriter) add(offset int64, data []byte, then action) {
	end := offset + int64(len(data))
	if end > b.sentBytes || then == syncBlock || then == goOn {
		b.unacked = append(b.unacked, packet{offset: offset, data: data, sync: then == syncBlock, pooled: then == goOn})
	}
	if b.sentBytes = end; then == endBlock {
		b.unacked = append(b.unacked, packet{offset: end, last: true})
	}
}

// drive sends what the pipeline lacks, and reads the acks that an action waits for.
func (b *blockWriter) drive(then action) error {
	p, allowed := b.pipeline, 0
	if then == goOn {
		allowed = window - 1
	}
	for {
		unsent := b.unacked[p.outstanding():]
		// Apache's nodes cannot resume a block that one of them has finalized, so its end waits for the rest.
		if n := len(unsent); n > 0 && unsent[n-1].last && len(b.unacked) > 1 && !p.extended {
			unsent = unsent[:n-1]
		}
		if len(unsent) > 0 {
			p.send(unsent)
		}
		if len(b.unacked) <= allowed && !p.ready() {
			break
		}
		if err := p.awaitAck(); err != nil {
			return err
		}
		acked := b.unacked[0]
		b.unacked, b.tries = slices.Delete(b.unacked, 0, 1), 0
		b.block.B.NumBytes = new(uint64(acked.offset) + uint64(len(acked.data)))
		if acked.pooled {
			transfer.PutBuffer(acked.data)
		} else if acked.last {
			p.end(true)
			b.pipeline = nil
			break
		}
	}
	return nil
}

// rebuild sets up the nodes that are left after a failure, or all of them for an append.
func (b *blockWriter) rebuild(stage hdfspb.OpWriteBlockProto_BlockConstructionStage, failure error) error {
	c := b.client
	for {
		if failure != nil {
			if err := b.drop(failure); err != nil {
				return err
			}
		}
		renewed, err := hdfspb.UpdateBlockForPipeline.Call(c.ctx, c.namenode, &hdfspb.UpdateBlockForPipelineRequestProto{Block: b.block.B, ClientName: &c.name})
		if err != nil {
			return errors.Join(err, failure)
		}
		stamp := renewed.GetBlock().GetB().GetGenerationStamp()
		b.block.BlockToken = renewed.GetBlock().GetBlockToken()
		if b.pipeline, failure = c.startPipeline(b.block.Locs, b.request(stage, stamp), b.layout.Scheme, nil); failure == nil {
			if stage == hdfspb.OpWriteBlockProto_PIPELINE_CLOSE_RECOVERY { // the set-up has finalized it
				b.pipeline.end(true)
				b.pipeline, b.unacked = nil, nil
			}
			return b.updatePipeline(stamp)
		}
		if stage == hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND {
			stage = hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND_RECOVERY
		}
	}
}

// drop leaves out the node that a failure blames, unless it is the last.
func (b *blockWriter) drop(failure error) error {
	blamed, ok := errors.AsType[*nodeError](failure)
	if !ok || b.client.ctx.Err() != nil {
		return failure
	}
	block := b.block
	if len(block.Locs) == 1 {
		if b.tries++; b.tries > lastNodeTries || !wait.Sleep(b.client.ctx, time.Duration(b.tries-1)*lastNodePause) {
			return fmt.Errorf("no node is left to write block %d to: %w", block.GetB().GetBlockId(), failure)
		}
		return nil
	}
	i := slices.Index(block.Locs, blamed.node)
	b.failed = append(b.failed, blamed.node)
	block.Locs, block.StorageTypes, block.StorageIDs = without(block.Locs, i), without(block.StorageTypes, i), without(block.StorageIDs, i)
	return nil
}

func without[T any](list []T, i int) []T {
	if i >= len(list) {
		return list
	}
	return slices.Concat(list[:i], list[i+1:])
}

func (b *blockWriter) updatePipeline(stamp uint64) error {
	old := b.block.B
	request := &hdfspb.UpdatePipelineRequestProto{
		ClientName: &b.client.name, OldBlock: old, StorageIDs: b.block.StorageIDs,
		NewBlock: &hdfspb.ExtendedBlockProto{PoolId: old.PoolId, BlockId: old.BlockId, GenerationStamp: &stamp, NumBytes: old.NumBytes},
	}
	for _, node := range b.block.Locs {
		request.NewNodes = append(request.NewNodes, node.GetId())
	}
	b.block.B = request.NewBlock
	_, err := hdfspb.UpdatePipeline.Call(b.client.ctx, b.client.namenode, request)
	return err
}

func (b *blockWriter) request(stage hdfspb.OpWriteBlockProto_BlockConstructionStage, stamp uint64) *hdfspb.OpWriteBlockProto {
	block := b.block
	request := &hdfspb.OpWriteBlockProto{
		Header: b.client.operationHeader(block), Targets: block.Locs[1:], PipelineSize: new(uint32(len(block.Locs))), Stage: &stage,
		MinBytesRcvd: new(block.GetB().GetNumBytes()), MaxBytesRcvd: new(uint64(b.sentBytes)), LatestGenerationStamp: &stamp,
		RequestedChecksum: transfer.SchemeProto(b.layout.Scheme),
	}
	if b.layout.DropBehind {
		request.CachingStrategy = &hdfspb.CachingStrategyProto{DropBehind: new(true)}
	}
	if types := block.GetStorageTypes(); len(types) > 0 {
		request.StorageType, request.TargetStorageTypes = &types[0], types[1:]
	}
	if ids := block.GetStorageIDs(); len(ids) > 0 {
		request.StorageId, request.TargetStorageIds = &ids[0], ids[1:]
	}
	return request
}

func (b *blockWriter) disconnect() {
	if b.pipeline != nil {
		b.pipeline.end(false)
		b.pipeline = nil
	}
}
