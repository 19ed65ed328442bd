package namenode

import (
	"errors"

	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
	"github.com/hyrax-data/hyrax/internal/hdfs/commit"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// Clients compare a class's exact name to decide what to throw.
const (
	classInvalidPath = "org.apache.hadoop.fs.InvalidPathException"
	classLongName    = "org.apache.hadoop.hdfs.protocol.FSLimitException$PathComponentTooLongException"
	classACL         = "org.apache.hadoop.hdfs.protocol.AclException"
	classUnsupported = "java.lang.UnsupportedOperationException"
)

var faultClasses = map[namespace.Fault]string{
	namespace.Impossible:      rpc.ClassIO,
	namespace.NotFound:        "java.io.FileNotFoundException",
	namespace.Exists:          "org.apache.hadoop.fs.FileAlreadyExistsException",
	namespace.NotDirectory:    "org.apache.hadoop.fs.ParentNotDirectoryException",
	namespace.NotEmpty:        commit.NotEmptyClass,
	namespace.BeingWritten:    "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException",
	namespace.NotHolder:       commit.NotHolderClass,
	namespace.StaleEpoch:      commit.StaleClass,
	namespace.IsFile:          "org.apache.hadoop.fs.PathIsNotDirectoryException",
	namespace.BadArgument:     "org.apache.hadoop.HadoopIllegalArgumentException",
	namespace.IllegalArgument: "java.lang.IllegalArgumentException",
	namespace.NoXAttr:         "org.apache.hadoop.hdfs.protocol.XAttrNotFoundException",
	namespace.OverNameQuota:   "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException",
	namespace.OverSpaceQuota:  "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException",
	namespace.InSafeMode:      "org.apache.hadoop.hdfs.server.namenode.SafeModeException",
	namespace.Recovering:      "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException",
}

// toJava gives an error the class that Apache's NameNode would.
func toJava(err error) error {
	if err == nil || rpc.ClassOf(err) != "" {
		return err
	}
	return &rpc.RemoteError{Class: javaClass(err), Message: err.Error()}
}

func javaClass(err error) string {
	if refusal, ok := errors.AsType[*namespace.Error](err); ok {
		return faultClasses[refusal.Fault]
	}
	if _, ok := errors.AsType[*access.DeniedError](err); ok {
		return rpc.ClassAccessControl
	}
	if _, ok := errors.AsType[*acl.InvalidError](err); ok {
		return classACL
	}
	if invalid, ok := errors.AsType[*fspath.InvalidError](err); ok {
		if invalid.LongName {
			return classLongName
		}
		return classInvalidPath
	}
	// This class sends a client to the next node that it knows.
	if errors.Is(err, replog.ErrNoLeader) || errors.Is(err, replog.ErrClosed) {
		return rpc.ClassStandby
	}
	return rpc.ClassIO
}

// asResult turns the given faults into false, for the calls that answer so.
func asResult(err error, faults ...namespace.Fault) (*bool, error) {
	for _, fault := range faults {
		if namespace.Is(err, fault) {
			return new(false), nil
		}
	}
	return new(err == nil), err
}

// unlessMissing drops a NotFound, for the calls that answer it with nothing.
func unlessMissing(err error) error {
	_, err = asResult(err, namespace.NotFound)
	return err
}
