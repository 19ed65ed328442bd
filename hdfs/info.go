package hdfs

import (
	"io/fs"
	"path"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// A FileInfo describes a file or a directory. It is both an [fs.FileInfo] and an [fs.DirEntry].
type FileInfo struct {
	path   string
	status *hdfspb.HdfsFileStatusProto
}

// Path returns the absolute path.
func (i *FileInfo) Path() string { return i.path }

// Name returns the last element of the path.
func (i *FileInfo) Name() string { return path.Base(i.path) }

// Size returns a file's length. That of a file which is being written lags behind.
func (i *FileInfo) Size() int64 { return int64(i.status.GetLength()) }

// Mode returns the type, the permissions and the sticky bit.
func (i *FileInfo) Mode() fs.FileMode { return i.Type() | fileMode(i.status.GetPermission()) }

// Type returns the type bits of the mode.
func (i *FileInfo) Type() fs.FileMode {
	switch i.status.GetFileType() {
	case hdfspb.HdfsFileStatusProto_IS_DIR:
		return fs.ModeDir
	case hdfspb.HdfsFileStatusProto_IS_SYMLINK:
		return fs.ModeSymlink
	}
	return 0
}

// IsDir reports whether this is a directory.
func (i *FileInfo) IsDir() bool { return i.Type().IsDir() }

// ModTime returns when it was last changed, to the millisecond.
func (i *FileInfo) ModTime() time.Time { return time.UnixMilli(int64(i.status.GetModificationTime())) }

// AccessTime returns when it was last read, as coarsely as the cluster records that.
func (i *FileInfo) AccessTime() time.Time { return time.UnixMilli(int64(i.status.GetAccessTime())) }

// Owner returns the owner's name.
func (i *FileInfo) Owner() string { return i.status.GetOwner() }

// Group returns the group's name.
func (i *FileInfo) Group() string { return i.status.GetGroup() }

// Replication returns how many replicas a file's blocks should have.
func (i *FileInfo) Replication() int { return int(i.status.GetBlockReplication()) }

// BlockSize returns the size of a file's full blocks.
func (i *FileInfo) BlockSize() int64 { return int64(i.status.GetBlocksize()) }

// HasACL reports whether an access control list adds to the mode.
func (i *FileInfo) HasACL() bool {
	return i.status.GetFlags()&uint32(hdfspb.HdfsFileStatusProto_HAS_ACL) != 0 || i.status.GetPermission().GetPerm()&hdfspb.ACLBit != 0
}

// ID returns the number that a file or a directory keeps through renames.
func (i *FileInfo) ID() uint64 { return i.status.GetFileId() }

// Children returns how many entries a directory has, or -1 if the server does not say.
func (i *FileInfo) Children() int { return int(i.status.GetChildrenNum()) }

// Sys returns nil.
func (i *FileInfo) Sys() any { return nil }

// Info returns the FileInfo itself.
func (i *FileInfo) Info() (fs.FileInfo, error) { return i, nil }

func permissionProto(mode fs.FileMode) *hdfspb.FsPermissionProto {
	return &hdfspb.FsPermissionProto{Perm: new(acl.Bits(mode))}
}

func fileMode(permission *hdfspb.FsPermissionProto) fs.FileMode {
	return acl.FileMode(permission.GetPerm())
}
