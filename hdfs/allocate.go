package hdfs

import (
	"errors"
	"fmt"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// blockAttempts is how many pipelines are tried for one block, as in Hadoop.
	blockAttempts = 4
	// notYetLimit is how long to keep asking a NameNode that waits to hear from a DataNode.
	notYetLimit = time.Minute
)

// send writes the buffer as the next packet of the current block, or the first of a new one.
func (w *Writer) send(then action) error {
	var err error
	if w.block == nil {
		w.block, err = w.startBlock(then)
	} else {
		err = w.block.send(w.offset, w.buffer, then)
	}
	if err == nil && then == endBlock {
		w.previous, w.excluded, w.block = w.block.block.GetB(), append(w.excluded, w.block.failed...), nil
	}
	return err
}

// startBlock gets a block and sends its first packet. Until that is done
// nothing is lost by giving the block up, and leaving out the node that failed.
func (w *Writer) startBlock(then action) (*blockWriter, error) {
	var failures []error
	for range blockAttempts {
		block, err := w.addBlock()
		if err != nil && len(w.excluded) > 0 { // those nodes may be back by now, and the others gone
			w.excluded = nil
			block, err = w.addBlock()
		}
		if err != nil {
			return nil, errors.Join(append(failures, err)...)
		}
		b := &blockWriter{client: w.client, layout: w.layout, block: block}
		if err = b.create(w.buffer, then); err == nil {
			return b, nil
		}
		b.disconnect()
		failures = append(failures, err)
		if blamed, ok := errors.AsType[*nodeError](err); ok {
			w.excluded = append(w.excluded, blamed.node)
		}
		request := &hdfspb.AbandonBlockRequestProto{B: block.GetB(), Src: &w.path, Holder: &w.client.name, FileId: &w.fileID}
		if _, err := hdfspb.AbandonBlock.Call(w.client.ctx, w.client.namenode, request); err != nil {
			return nil, errors.Join(append(failures, err)...)
		}
	}
	return nil, errors.Join(failures...)
}

func (w *Writer) addBlock() (*hdfspb.LocatedBlockProto, error) {
	request := &hdfspb.AddBlockRequestProto{
		Src: &w.path, ClientName: &w.client.name, Previous: w.previous, ExcludeNodes: w.excluded, FileId: &w.fileID,
	}
	var block *hdfspb.LocatedBlockProto
	err := w.untilReady(func() (bool, error) {
		response, err := hdfspb.AddBlock.Call(w.client.ctx, w.client.namenode, request)
		if rpc.ClassOf(err) == classNotReplicatedYet {
			return false, nil
		}
		block = response.GetBlock()
		return true, err
	})
	if err == nil && len(block.GetLocs()) == 0 {
		err = errors.New("the NameNode chose no node for the block")
	}
	return block, err
}

func (w *Writer) complete() error {
	request := &hdfspb.CompleteRequestProto{Src: &w.path, ClientName: &w.client.name, Last: w.previous, FileId: &w.fileID}
	return w.untilReady(func() (bool, error) {
		response, err := hdfspb.Complete.Call(w.client.ctx, w.client.namenode, request)
		return response.GetResult(), err
	})
}

// untilReady repeats a call that Apache's NameNode answers with "not yet". Hyrax holds it instead.
func (w *Writer) untilReady(try func() (ready bool, err error)) error {
	for delay, waited := time.Millisecond, time.Duration(0); waited < notYetLimit; delay = min(2*delay, time.Second) {
		if ready, err := try(); ready || err != nil {
			return err
		}
		if !wait.Sleep(w.client.ctx, delay) {
			return w.client.ctx.Err()
		}
		waited += delay
	}
	return fmt.Errorf("after %v the NameNode has still not heard of enough replicas of the last block", notYetLimit)
}
