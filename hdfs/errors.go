package hdfs

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// ErrCorrupt means that some replica of a block failed its checksum, and no other could be read.
var ErrCorrupt = errors.New("checksum error")

// ErrQuota means that a directory's quota of names or of space would be exceeded.
var ErrQuota = errors.New("quota exceeded")

// ErrSafeMode means that the cluster takes no change until it leaves safe mode.
var ErrSafeMode = errors.New("the cluster is in safe mode")

const classNotReplicatedYet = "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException"

// A serverError is the NameNode's message, with the Go error that its Java class stands for.
type serverError struct {
	remote error
	kind   error
}

func (e *serverError) Error() string   { return e.remote.Error() }
func (e *serverError) Unwrap() []error { return []error{e.remote, e.kind} }

// A nodeError blames one DataNode. It does not unwrap: a network's error must
// never pass for the end of a file, a missing path or a lack of permission.
type nodeError struct {
	node  *hdfspb.DatanodeInfoProto
	cause error
}

func (e *nodeError) Error() string { return fmt.Sprintf("node %s: %v", transfer.Link(e.node), e.cause) }

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if kind := kindOf(rpc.ClassOf(err)); kind != nil {
		err = &serverError{remote: err, kind: kind}
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func kindOf(class string) error {
	switch class {
	case "java.io.FileNotFoundException":
		return fs.ErrNotExist
	case "org.apache.hadoop.fs.FileAlreadyExistsException", "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException":
		return fs.ErrExist
	case rpc.ClassAccessControl:
		return fs.ErrPermission
	case "org.apache.hadoop.fs.InvalidPathException", "org.apache.hadoop.hdfs.protocol.AclException", "org.apache.hadoop.HadoopIllegalArgumentException":
		return fs.ErrInvalid
	case "org.apache.hadoop.fs.ParentNotDirectoryException":
		return syscall.ENOTDIR
	case "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException":
		return syscall.ENOTEMPTY
	case "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException", "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException",
		"org.apache.hadoop.hdfs.protocol.QuotaExceededException":
		return ErrQuota
	case "org.apache.hadoop.hdfs.server.namenode.SafeModeException":
		return ErrSafeMode
	case rpc.ClassNoSuchMethod, "org.apache.hadoop.hdfs.protocol.UnresolvedPathException":
		return errors.ErrUnsupported
	}
	return nil
}
