package hdfs

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sort"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// maxSkip is the longest seek that reads on, rather than making a new request.
const maxSkip = 256 << 10

// A cursor reads a range of a file in order, and goes on from another replica when one fails.
type cursor struct {
	file          *File
	offset, limit int64

	stream    *blockReader // at offset, or nil
	streamEnd int64
	block     *hdfspb.LocatedBlockProto
	node      *hdfspb.DatanodeInfoProto

	// What has gone wrong since the last byte was read.
	failed    []string
	failures  []error
	refreshed bool
}

func (c *cursor) Read(p []byte) (int, error) {
	if c.offset >= c.limit {
		return 0, io.EOF
	}
	for len(p) > 0 {
		if c.stream == nil {
			if err := c.connect(); err != nil {
				c.failed, c.failures, c.refreshed = nil, nil, false // a later Read starts afresh
				return 0, pathError("read", c.file.name, c.file.client.cause(err))
			}
		}
		n, err := c.stream.read(p[:min(int64(len(p)), c.streamEnd-c.offset)])
		if err != nil {
			c.release()
			c.blame(err)
			continue
		}
		if c.offset += int64(n); c.offset == c.streamEnd {
			c.release()
		}
		c.failed, c.failures, c.refreshed = nil, nil, false
		return n, nil
	}
	return 0, nil
}

func (c *cursor) seek(offset int64) {
	if ahead := offset - c.offset; c.stream != nil && ahead >= 0 && ahead <= maxSkip && offset < c.streamEnd {
		c.stream.skip += ahead
	} else {
		c.release()
	}
	c.offset = offset
}

func (c *cursor) release() {
	if c.stream != nil {
		c.stream.close()
		c.stream = nil
	}
}

// connect starts a stream from a replica that has not just failed. When all
// have, it asks the NameNode again, once: replicas move and tokens expire.
func (c *cursor) connect() error {
	client := c.file.client
	for client.ctx.Err() == nil {
		c.block, c.node = c.file.choose(c.offset, c.failed)
		if c.node == nil {
			if c.refreshed {
				return c.exhausted()
			}
			if err := c.file.refresh(c.block); err != nil {
				return errors.Join(c.exhausted(), err)
			}
			c.failed, c.refreshed = nil, true
			continue
		}
		start := int64(c.block.GetOffset())
		c.streamEnd = min(c.limit, start+int64(c.block.GetB().GetNumBytes()))
		var err error
		if c.stream, err = client.readBlock(c.block, c.node, c.offset-start, c.streamEnd-c.offset); err == nil {
			return nil
		}
		c.blame(err)
	}
	return client.ctx.Err()
}

func (c *cursor) exhausted() error {
	why := errors.Join(c.failures...)
	if why == nil {
		why = errors.New("no node reports a replica of it: start the nodes that are down")
	}
	return fmt.Errorf("cannot read block %d at byte %d: %w", c.block.GetB().GetBlockId(), c.offset, why)
}

// blame notes that the current replica failed, and tells the NameNode if it is corrupt.
func (c *cursor) blame(err error) {
	client, uuid := c.file.client, c.node.GetId().GetDatanodeUuid()
	_, mismatch := errors.AsType[*checksum.MismatchError](err)
	if err = (&nodeError{c.node, err}); mismatch {
		err = fmt.Errorf("%w: %w", ErrCorrupt, err)
		bad := &hdfspb.LocatedBlockProto{
			B: c.block.B, Offset: c.block.Offset, Corrupt: c.block.Corrupt, BlockToken: c.block.BlockToken,
			Locs: []*hdfspb.DatanodeInfoProto{c.node},
		}
		// The read does not depend on the report, and the next reader repeats it.
		_, _ = hdfspb.ReportBadBlocks.Call(client.ctx, client.namenode, &hdfspb.ReportBadBlocksRequestProto{Blocks: []*hdfspb.LocatedBlockProto{bad}})
	}
	c.failed = append(c.failed, uuid)
	if !slices.ContainsFunc(c.failures, func(seen error) bool { return seen.Error() == err.Error() }) {
		c.failures = append(c.failures, err)
	}
	c.file.mu.Lock()
	defer c.file.mu.Unlock()
	c.file.suspect[uuid] = true
}

// choose returns the block that holds offset, and its best node that has not failed, if any.
func (f *File) choose(offset int64, failed []string) (block *hdfspb.LocatedBlockProto, best *hdfspb.DatanodeInfoProto) {
	f.mu.Lock()
	defer f.mu.Unlock()
	block = f.blocks[sort.Search(len(f.blocks), func(i int) bool { return int64(f.blocks[i].GetOffset()) > offset })-1]
	for _, node := range block.GetLocs() {
		switch uuid := node.GetId().GetDatanodeUuid(); {
		case slices.Contains(failed, uuid):
		case !f.suspect[uuid]:
			return block, node
		case best == nil:
			best = node
		}
	}
	return block, best
}

// refresh fetches a block's locations and token again.
func (f *File) refresh(stale *hdfspb.LocatedBlockProto) error {
	located, err := f.client.blockLocations(f.path, stale.GetOffset(), 1)
	if err != nil {
		return err
	}
	same := func(block *hdfspb.LocatedBlockProto) bool {
		return block.GetB().GetBlockId() == stale.GetB().GetBlockId() && block.GetOffset() == stale.GetOffset()
	}
	blocks := append(located.GetBlocks(), located.GetLastBlock())
	i := slices.IndexFunc(blocks, same)
	if i < 0 || blocks[i] == nil {
		return errors.New("the file was replaced while it was being read")
	}
	blocks[i].B = stale.B // with a later stamp, a file that was truncated meanwhile would give other bytes
	f.mu.Lock()
	defer f.mu.Unlock()
	f.blocks[slices.IndexFunc(f.blocks, same)] = blocks[i]
	return nil
}
