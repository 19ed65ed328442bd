package webhdfs

import (
	"cmp"
	"math"
	"slices"
	"strings"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	directoryMode = 0o755
	fileMode      = 0o644
)

// outcome answers with what a call returned.
func outcome[Resp interface{ GetResult() bool }](response Resp, err error) (any, error) {
	if response.GetResult() {
		return encoded(`{"boolean":true}`), err
	}
	return encoded(`{"boolean":false}`), err
}

func empty[Resp any](_ Resp, err error) (any, error) { return nil, err }

func mkdirs(r *request) (any, error) {
	message := &pb.MkdirsRequestProto{Src: &r.path, Masked: &pb.FsPermissionProto{Perm: new(r.mode("permission", directoryMode))}, CreateParent: new(true)}
	if r.has("unmaskedpermission") {
		message.Unmasked = &pb.FsPermissionProto{Perm: new(r.mode("unmaskedpermission", 0))}
	}
	return outcome(call(r, pb.Mkdirs, message))
}

func rename(r *request) (any, error) {
	to, options := r.clean(r.required("destination")), r.flags("renameoptions", "NONE", "OVERWRITE", "TO_TRASH")
	if len(options) == 0 {
		return outcome(call(r, pb.Rename, &pb.RenameRequestProto{Src: &r.path, Dst: &to}))
	}
	return empty(call(r, pb.Rename2, &pb.Rename2RequestProto{
		Src: &r.path, Dst: &to, OverwriteDest: new(slices.Contains(options, "OVERWRITE")), MoveToTrash: new(slices.Contains(options, "TO_TRASH")),
	}))
}

func remove(r *request) (any, error) {
	return outcome(call(r, pb.Delete, &pb.DeleteRequestProto{Src: &r.path, Recursive: new(r.boolean("recursive", false))}))
}

func concat(r *request) (any, error) {
	sources := strings.Split(r.required("sources"), ",")
	for i, source := range sources {
		sources[i] = r.clean(source)
	}
	return empty(call(r, pb.Concat, &pb.ConcatRequestProto{Trg: &r.path, Srcs: sources}))
}

func truncate(r *request) (any, error) {
	if r.required("newlength"); !r.has("newlength") {
		r.invalid("newlength", "a number")
	}
	length := r.number("newlength", 0, 0)
	if r.err != nil {
		return nil, r.err
	}
	done, err := r.client().Truncate(r.path, length)
	return object{"boolean": done}, err
}

func setReplication(r *request) (any, error) {
	replication := r.replication()
	if replication == 0 {
		defaults, err := r.client().Defaults()
		r.fail(err)
		replication = defaults.Replication
	}
	return outcome(call(r, pb.SetReplication, &pb.SetReplicationRequestProto{Src: &r.path, Replication: new(uint32(replication))}))
}

func setOwner(r *request) (any, error) {
	if cmp.Or(r.Get("owner"), r.Get("group")) == "" {
		return nil, rpc.Errorf(classArgument, "Both owner and group are empty.")
	}
	return nil, r.client().Chown(r.path, r.Get("owner"), r.Get("group"))
}

func setPermission(r *request) (any, error) {
	return empty(call(r, pb.SetPermission, &pb.SetPermissionRequestProto{Src: &r.path, Permission: &pb.FsPermissionProto{Perm: new(r.mode("permission", directoryMode))}}))
}

func setTimes(r *request) (any, error) {
	modified, accessed := r.number("modificationtime", -1, -1), r.number("accesstime", -1, -1)
	return empty(call(r, pb.SetTimes, &pb.SetTimesRequestProto{Src: &r.path, Mtime: new(uint64(modified)), Atime: new(uint64(accessed))}))
}

func setQuota(r *request) (any, error) {
	names, space := r.number("namespacequota", math.MaxInt64, -1), r.number("storagespacequota", math.MaxInt64, -1)
	return empty(call(r, pb.SetQuota, &pb.SetQuotaRequestProto{Path: &r.path, NamespaceQuota: new(uint64(names)), StoragespaceQuota: new(uint64(space))}))
}

func getContentSummary(r *request) (any, error) {
	response, err := call(r, pb.GetContentSummary, &pb.GetContentSummaryRequestProto{Path: &r.path})
	s := response.GetSummary()
	return object{"ContentSummary": object{
		"length": s.GetLength(), "fileCount": s.GetFileCount(), "directoryCount": s.GetDirectoryCount(), "ecPolicy": "",
		"quota": int64(s.GetQuota()), "spaceConsumed": s.GetSpaceConsumed(), "spaceQuota": int64(s.GetSpaceQuota()), "typeQuota": object{},
		"snapshotLength": 0, "snapshotFileCount": 0, "snapshotDirectoryCount": 0, "snapshotSpaceConsumed": 0,
	}}, err
}

func getQuotaUsage(r *request) (any, error) {
	response, err := call(r, pb.GetQuotaUsage, &pb.GetQuotaUsageRequestProto{Path: &r.path})
	u := response.GetUsage()
	return object{"QuotaUsage": object{
		"fileAndDirectoryCount": u.GetFileAndDirectoryCount(), "quota": int64(u.GetQuota()),
		"spaceConsumed": u.GetSpaceConsumed(), "spaceQuota": int64(u.GetSpaceQuota()), "typeQuota": object{},
	}}, err
}

func getHomeDirectory(r *request) (any, error) { return object{"Path": r.client().Abs(".")}, nil }

func getTrashRoot(r *request) (any, error) { return object{"Path": r.client().TrashRoot()}, nil }

// getTrashRoots lists those that exist, and that the caller may see.
func getTrashRoots(r *request) (any, error) {
	var roots []object
	add := func(path string) error {
		s, err := r.stat(path)
		if err == nil {
			roots = append(roots, object{
				"path": path, "length": s.GetLength(), "isdir": isDir(s), "block_replication": s.GetBlockReplication(), "blocksize": s.GetBlocksize(),
				"modification_time": s.GetModificationTime(), "access_time": s.GetAccessTime(),
				"permission": octal(s.GetPermission()), "owner": s.GetOwner(), "group": s.GetGroup(),
			})
		} else if class := rpc.ClassOf(err); class == classNotFound || class == rpc.ClassAccessControl {
			return nil
		}
		return err
	}
	if !r.boolean("allusers", false) {
		err := add(r.client().TrashRoot())
		return object{"Paths": roots}, err
	}
	err := r.eachPage("/user", func(homes []*pb.HdfsFileStatusProto) (err error) {
		for _, home := range homes {
			if err == nil && isDir(home) {
				err = add("/user/" + string(home.GetPath()) + "/.Trash")
			}
		}
		return err
	})
	if rpc.ClassOf(err) == classNotFound {
		err = nil
	}
	return object{"Paths": roots}, err
}
