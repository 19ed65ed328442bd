package hdfs

import (
	"errors"
	"io/fs"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// AppendOptions say how a file is extended.
type AppendOptions struct {
	NewBlock bool // start a new block, rather than fill the last one
}

// Append opens a file to write at its end.
func (c *Client) Append(name string) (*Writer, error) { return c.AppendWith(name, AppendOptions{}) }

// AppendWith is Append with options.
func (c *Client) AppendWith(name string, options AppendOptions) (*Writer, error) {
	l, err := c.layout(CreateOptions{})
	if err != nil {
		return nil, pathError("append", name, err)
	}
	flags := hdfspb.CreateFlagProto_APPEND
	if options.NewBlock {
		flags |= hdfspb.CreateFlagProto_NEW_BLOCK
	}
	w := &Writer{client: c, name: name, layout: l}
	response, err := call(c, "append", name, hdfspb.Append, func(abs *string) *hdfspb.AppendRequestProto {
		w.path = *abs
		return &hdfspb.AppendRequestProto{Src: abs, ClientName: &c.name, Flag: new(uint32(flags))}
	})
	if err != nil {
		return nil, err
	}
	status, last := response.GetStat(), response.GetBlock()
	w.open(status)
	w.layout.BlockSize, w.previous = int64(status.GetBlocksize()), last.GetB()
	length := int64(last.GetB().GetNumBytes())
	switch err = errors.Join(checkPlain(status), w.layout.Check()); {
	case err != nil, last == nil, options.NewBlock, length >= w.layout.BlockSize:
	case len(last.Locs) == 0:
		err = errors.New("no node reports a replica of its last block: start the nodes that are down")
	default:
		w.block, w.offset = &blockWriter{client: c, layout: w.layout, block: last, sentBytes: length}, length
	}
	if err != nil {
		return nil, errors.Join(pathError("append", name, err), w.Close())
	}
	return w, nil
}

// Truncate shortens a file. If done is false, the cluster is still cutting the
// last block, and the file cannot be changed until [Client.IsClosed] says so.
func (c *Client) Truncate(name string, size int64) (done bool, err error) {
	if size < 0 {
		return false, pathError("truncate", name, fs.ErrInvalid)
	}
	response, err := call(c, "truncate", name, hdfspb.Truncate, func(abs *string) *hdfspb.TruncateRequestProto {
		return &hdfspb.TruncateRequestProto{Src: abs, NewLength: new(uint64(size)), ClientName: &c.name}
	})
	return response.GetResult(), err
}

// Concat moves the blocks of the sources to the end of target, and removes
// the sources. It copies no bytes. All must be closed, and in one directory.
func (c *Client) Concat(target string, sources ...string) error {
	paths := make([]string, len(sources))
	for i, source := range sources {
		var err error
		if paths[i], err = c.resolve(source); err != nil {
			return pathError("concat", source, err)
		}
	}
	_, err := call(c, "concat", target, hdfspb.Concat, func(abs *string) *hdfspb.ConcatRequestProto {
		return &hdfspb.ConcatRequestProto{Trg: abs, Srcs: paths}
	})
	return err
}
