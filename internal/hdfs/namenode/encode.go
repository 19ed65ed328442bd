package namenode

import (
	"math"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc/rpcpb"
)

const tokenLifetime = 10 * time.Hour

func status(name string, n *namespace.Inode) *pb.HdfsFileStatusProto {
	// The message wants a pointer to each field. This way they take one allocation.
	s := &struct {
		message                                pb.HdfsFileStatusProto
		permission                             pb.FsPermissionProto
		kind                                   pb.HdfsFileStatusProto_FileType
		owner, group                           string
		id, length, blockSize, changed, opened uint64
		mode, replication                      uint32
		children                               int32
	}{
		kind: pb.HdfsFileStatusProto_IS_FILE, owner: n.Owner, group: n.Group, mode: uint32(n.Mode),
		id: uint64(n.ID), length: uint64(n.Size()), blockSize: uint64(n.BlockSize), replication: uint32(n.Replication),
		changed: uint64(n.ModTime), opened: uint64(n.AccessTime), children: int32(min(n.Children, math.MaxInt32)),
	}
	if n.Dir {
		s.kind = pb.HdfsFileStatusProto_IS_DIR
	}
	s.permission.Perm = &s.mode
	s.message = pb.HdfsFileStatusProto{
		FileType: &s.kind, Path: append([]byte{}, name...), Permission: &s.permission, Owner: &s.owner, Group: &s.group,
		FileId: &s.id, Length: &s.length, Blocksize: &s.blockSize, BlockReplication: &s.replication,
		ModificationTime: &s.changed, AccessTime: &s.opened, ChildrenNum: &s.children,
	}
	if len(n.ACL) > 0 {
		s.mode, s.message.Flags = s.mode|pb.ACLBit, new(uint32(pb.HdfsFileStatusProto_HAS_ACL))
	}
	return &s.message
}

// layout is a file with the blocks that a reader asked for, and its last one.
type layout struct {
	file    *namespace.Inode
	extents []namespace.Extent
	last    *namespace.Extent
	// tailHolders, if known, have all of the block that is being written.
	tailHolders []namespace.NodeID
}

func layOut(v namespace.View, file *namespace.Inode, start, end int64) layout {
	l := layout{file: file, extents: v.Extents(file, start, end)}
	if n := len(l.extents); n > 0 && end >= file.Length && !file.Open() {
		l.last = &l.extents[n-1]
	} else if last, found := v.LastExtent(file); found {
		l.last = &last
	}
	return l
}

// locator tells one client where blocks are.
type locator struct {
	*call
	time   time.Time
	census *placement.Census
	reader placement.Client
	nodes  map[namespace.NodeID]*pb.DatanodeInfoProto
}

func (c *call) newLocator() *locator {
	return &locator{call: c, time: c.now(), census: c.census(), reader: c.whereabouts(), nodes: map[namespace.NodeID]*pb.DatanodeInfoProto{}}
}

// file describes a block that is being written as a finished one, of the length
// that the layout gives it. A reader then has no need to ask a DataNode for that.
func (l *locator) file(f layout) *pb.LocatedBlocksProto {
	var rights auth.Access
	if l.user.May(access.Read, f.file.Object) {
		rights = auth.Read
	}
	locate := func(e namespace.Extent) *pb.LocatedBlockProto {
		nodes := l.census.ReadOrder(&e.Block, l.reader)
		if e.ID == f.file.Tail {
			e.Length = f.file.TailLength
			behind := slices.DeleteFunc(slices.Clone(nodes), func(id namespace.NodeID) bool { return slices.Contains(f.tailHolders, id) })
			nodes = append(slices.DeleteFunc(slices.Clone(nodes), func(id namespace.NodeID) bool { return slices.Contains(behind, id) }), behind...)
		}
		return l.block(e, nodes, rights)
	}
	blocks := &pb.LocatedBlocksProto{
		FileLength: new(uint64(f.file.Size())), UnderConstruction: new(f.file.Open()), IsLastBlockComplete: new(true),
	}
	for _, e := range f.extents {
		if e.ID != f.file.Tail || f.file.TailLength > 0 {
			blocks.Blocks = append(blocks.Blocks, locate(e))
		}
	}
	if n := len(blocks.Blocks); f.last != nil && n > 0 && blocks.Blocks[n-1].GetB().GetBlockId() == uint64(f.last.ID) {
		blocks.LastBlock = blocks.Blocks[n-1]
	} else if f.last != nil {
		blocks.LastBlock = locate(*f.last)
	}
	return blocks
}

func (l *locator) block(e namespace.Extent, nodes []namespace.NodeID, rights auth.Access) *pb.LocatedBlockProto {
	token := auth.Token{Identifier: []byte{}, Password: []byte{}}
	if rights != 0 {
		token = l.Keys.IssueBlock(uint64(e.ID), rights, l.time.Add(tokenLifetime))
	}
	block := &pb.LocatedBlockProto{
		B:          &pb.ExtendedBlockProto{PoolId: new(pb.BlockPool), BlockId: new(uint64(e.ID)), GenerationStamp: new(e.Stamp), NumBytes: new(uint64(e.Length))},
		Offset:     new(uint64(e.Offset)),
		Corrupt:    new(len(nodes) > 0 && slices.Contains(e.Suspects, nodes[0])),
		BlockToken: &rpcpb.TokenProto{Identifier: token.Identifier, Password: token.Password, Kind: &token.Kind, Service: &token.Service},
	}
	for _, id := range nodes {
		if node := l.node(id); node != nil {
			block.Locs = append(block.Locs, node)
			block.IsCached = append(block.IsCached, false)
			block.StorageTypes = append(block.StorageTypes, pb.StorageTypeProto_DISK)
			block.StorageIDs = append(block.StorageIDs, node.GetId().GetDatanodeUuid())
		}
	}
	return block
}

// node returns nil for a node that is not a member.
func (l *locator) node(id namespace.NodeID) *pb.DatanodeInfoProto {
	if node := l.nodes[id]; node != nil {
		return node
	}
	member, known := l.Mesh.Member(mesh.ID(id))
	if !known {
		return nil
	}
	data := member.AddressFor(mesh.Data, l.client, l.entry)
	l.nodes[id] = &pb.DatanodeInfoProto{Location: new(member.Location()), Id: &pb.DatanodeIDProto{
		IpAddr: &data.Host, HostName: &data.Host, DatanodeUuid: new(member.ID.String()),
		XferPort: new(uint32(data.Port)), InfoPort: new(uint32(member.Advertised(mesh.Web).Port)), IpcPort: new(uint32(0)),
	}}
	return l.nodes[id]
}
