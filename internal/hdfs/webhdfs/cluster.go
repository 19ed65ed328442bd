package webhdfs

import (
	"math"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/auth"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/web"
)

func (r *request) locate() (*pb.LocatedBlocksProto, error) {
	offset, length := r.number("offset", 0, 0), r.number("length", math.MaxInt64, 0)
	response, err := call(r, pb.GetBlockLocations, &pb.GetBlockLocationsRequestProto{
		Src: &r.path, Offset: new(uint64(offset)), Length: new(uint64(min(length, math.MaxInt64-offset))),
	})
	return response.GetLocations(), err
}

func getFileBlockLocations(r *request) (any, error) {
	located, err := r.locate()
	return object{"BlockLocations": object{"BlockLocation": each(located.GetBlocks(), func(b *pb.LocatedBlockProto) object {
		return object{
			"offset": b.GetOffset(), "length": b.GetB().GetNumBytes(), "corrupt": b.GetCorrupt(), "cachedHosts": []string{},
			"storageTypes": each(b.GetStorageTypes(), pb.StorageTypeProto.String), "names": each(b.GetLocs(), transfer.Link),
			"hosts":         each(b.GetLocs(), func(n *pb.DatanodeInfoProto) string { return n.GetId().GetHostName() }),
			"topologyPaths": each(b.GetLocs(), func(n *pb.DatanodeInfoProto) string { return n.GetLocation() + "/" + transfer.Link(n) }),
		}
	})}}, err
}

// getLocatedBlocks is the older form, which Hadoop 2's client uses.
func getLocatedBlocks(r *request) (any, error) {
	located, err := r.locate()
	return object{"LocatedBlocks": object{
		"fileLength": located.GetFileLength(), "isUnderConstruction": located.GetUnderConstruction(), "isLastBlockComplete": located.GetIsLastBlockComplete(),
		"locatedBlocks": each(located.GetBlocks(), locatedBlock), "lastLocatedBlock": locatedBlock(located.GetLastBlock()),
	}}, err
}

func locatedBlock(b *pb.LocatedBlockProto) object {
	if b == nil {
		return nil
	}
	t := b.GetBlockToken()
	return object{
		"blockToken": object{"urlString": web.EncodeToken(auth.Token{Identifier: t.GetIdentifier(), Password: t.GetPassword(), Kind: t.GetKind(), Service: t.GetService()})},
		"block": object{
			"blockPoolId": b.GetB().GetPoolId(), "blockId": b.GetB().GetBlockId(), "numBytes": b.GetB().GetNumBytes(), "generationStamp": b.GetB().GetGenerationStamp(),
		},
		"isCorrupt": b.GetCorrupt(), "startOffset": b.GetOffset(), "cachedLocations": []object{},
		"storageTypes": each(b.GetStorageTypes(), pb.StorageTypeProto.String), "locations": each(b.GetLocs(), datanode),
	}
}

func datanode(n *pb.DatanodeInfoProto) object {
	id := n.GetId()
	return object{
		"ipAddr": id.GetIpAddr(), "hostName": id.GetHostName(), "name": transfer.Link(n), "storageID": id.GetDatanodeUuid(),
		"xferPort": id.GetXferPort(), "infoPort": id.GetInfoPort(), "infoSecurePort": 0, "ipcPort": id.GetIpcPort(),
		"networkLocation": n.GetLocation(), "adminState": n.GetAdminState().String(),
	}
}

func getServerDefaults(r *request) (any, error) {
	d, err := r.client().Defaults()
	return object{"FsServerDefaults": object{
		"blockSize": d.BlockSize, "bytesPerChecksum": d.BytesPerChecksum, "writePacketSize": d.PacketSize, "replication": d.Replication,
		"fileBufferSize": d.BufferSize, "encryptDataTransfer": false, "trashInterval": int64(d.TrashInterval.Minutes()),
		"checksumType": d.ChecksumType, "keyProviderUri": "", "defaultStoragePolicyId": hotPolicy,
	}}, err
}

const hotPolicy = 7

func getStatus(r *request) (any, error) {
	stats, err := call(r, pb.GetFsStats, &pb.GetFsStatusRequestProto{})
	return object{"FsStatus": object{"capacity": stats.GetCapacity(), "used": stats.GetUsed(), "remaining": stats.GetRemaining()}}, err
}

// getDelegationToken gives none, as Apache does with security off.
func getDelegationToken(*request) (any, error) { return object{"Token": nil}, nil }

// getECPolicy says that a path is replicated.
func getECPolicy(r *request) (any, error) {
	_, err := r.stat(r.path)
	return encoded("null"), err
}

func getStoragePolicy(r *request) (any, error) {
	response, err := call(r, pb.GetStoragePolicy, &pb.GetStoragePolicyRequestProto{Path: &r.path})
	return object{"BlockStoragePolicy": storagePolicy(response.GetStoragePolicy())}, err
}

func getAllStoragePolicies(r *request) (any, error) {
	response, err := call(r, pb.GetStoragePolicies, &pb.GetStoragePoliciesRequestProto{})
	return object{"BlockStoragePolicies": object{"BlockStoragePolicy": each(response.GetPolicies(), storagePolicy)}}, err
}

func storagePolicy(p *pb.BlockStoragePolicyProto) object {
	return object{
		"id": p.GetPolicyId(), "name": p.GetName(), "storageTypes": each(p.GetCreationPolicy().GetStorageTypes(), pb.StorageTypeProto.String),
		"creationFallbacks": []string{}, "replicationFallbacks": []string{}, "copyOnCreateFile": false,
	}
}

// ServeJMX answers /jmx with the beans by which scripts find the active NameNode and watch its health.
func (h *Handler) ServeJMX(w http.ResponseWriter, r *http.Request) { h.serve(w, r, beans) }

func beans(r *request) (any, error) {
	const prefix = "Hadoop:service=NameNode,name="
	stats, err := call(r, pb.GetFsStats, &pb.GetFsStatusRequestProto{})
	all := []object{
		{"name": prefix + "NameNodeStatus", "NNRole": "NameNode", "State": "active", "SecurityEnabled": false}, // any node that can answer serves
		{
			"name": prefix + "FSNamesystem", "tag.HAState": "active",
			"CapacityTotal": stats.GetCapacity(), "CapacityUsed": stats.GetUsed(), "CapacityRemaining": stats.GetRemaining(),
			"UnderReplicatedBlocks": stats.GetUnderReplicated(), "CorruptBlocks": stats.GetCorruptBlocks(), "MissingBlocks": stats.GetMissingBlocks(),
		},
	}
	if pattern := r.Get("qry"); pattern != "" {
		all = slices.DeleteFunc(all, func(bean object) bool { return !matchesBean(pattern, bean["name"].(string)) })
	}
	return object{"beans": all}, err
}

// matchesBean wants each of a pattern's properties, in any order, to fit one of the name's.
func matchesBean(pattern, name string) bool {
	split := func(r rune) bool { return r == ':' || r == ',' }
	for _, wanted := range strings.FieldsFunc(pattern, split) {
		fits := func(part string) bool { matched, _ := path.Match(wanted, part); return matched }
		if !slices.ContainsFunc(strings.FieldsFunc(name, split), fits) {
			return false
		}
	}
	return true
}
