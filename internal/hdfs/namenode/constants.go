package namenode

import (
	"context"
	"time"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// constant serves a call that needs no leader, and whose answer never changes.
func constant[Req, Resp any](s *service, method rpc.Method[Req, Resp], response *Resp) {
	method.Handle(s.Clients, func(context.Context, *Req) (*Resp, error) { return response, nil })
}

// constantFor serves a call whose answer is the same for every path to which the user has the given rights.
func constantFor[Req, Resp any](s *service, method rpc.Method[Req, Resp], path func(*Req) string, need access.Right, response *Resp) {
	serve(s, s.handlers, method, func(c *call, r *Req) (*Resp, error) {
		_, err := c.access(path(r), need)
		return response, err
	})
}

// serveConstants answers the questions about what Hyrax has just one of, or none.
func (s *service) serveConstants() {
	constant(s, pb.GetServerDefaults, &pb.GetServerDefaultsResponseProto{ServerDefaults: &pb.FsServerDefaultsProto{
		BlockSize:        new(uint64(s.Site.BlockSize)),
		Replication:      new(uint32(s.Site.Replication)),
		TrashInterval:    new(uint64((s.Site.TrashInterval + time.Minute - 1) / time.Minute)),
		BytesPerChecksum: new(uint32(512)),
		ChecksumType:     pb.ChecksumTypeProto_CHECKSUM_CRC32C.Enum(),
		WritePacketSize:  new(uint32(64 << 10)),
		FileBufferSize:   new(uint32(4096)),
	}})
	constant(s, pb.GetDelegationToken, nil) // with security off, Apache too gives none
	constant(s, pb.Msync, nil)              // every read is linearizable
	constant(s, pb.GetSlowDatanodeReport, nil)
	constant(s, pb.GetEnclosingRoot, &pb.GetEnclosingRootResponseProto{EnclosingRootPath: new("/")})
	none := new(uint64(0))
	constant(s, pb.GetFsECBlockGroupStats, &pb.GetFsECBlockGroupStatsResponseProto{
		LowRedundancy: none, CorruptBlocks: none, MissingBlocks: none, BlocksInFuture: none, PendingDeletionBlocks: none, HighestPrioLowRedundancyBlocks: none,
	})
	hot := &pb.BlockStoragePolicyProto{
		PolicyId: new(uint32(7)), Name: new("HOT"), CreationPolicy: &pb.StorageTypesProto{StorageTypes: []pb.StorageTypeProto{pb.StorageTypeProto_DISK}},
	}
	constant(s, pb.GetStoragePolicies, &pb.GetStoragePoliciesResponseProto{Policies: []*pb.BlockStoragePolicyProto{hot}})
	constantFor(s, pb.GetStoragePolicy, (*pb.GetStoragePolicyRequestProto).GetPath, access.Read, &pb.GetStoragePolicyResponseProto{StoragePolicy: hot})
	constantFor(s, pb.GetErasureCodingPolicy, (*pb.GetErasureCodingPolicyRequestProto).GetSrc, 0, nil)
	serve(s, s.handlers, pb.GetEZForPath, func(c *call, r *pb.GetEZForPathRequestProto) (*pb.GetEZForPathResponseProto, error) {
		_, err := c.stat(r.GetSrc())
		return nil, unlessMissing(err)
	})
}
