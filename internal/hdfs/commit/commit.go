// Package commit is how jobs publish their output: atomic batches of namespace
// changes, each applied once, guarded by an epoch on the output directory.
//
// Begin gives a directory a new epoch, which shuts out whoever held the old
// one. A job with a few outputs then needs one Apply. A job with any number of
// them gathers its files in a hidden directory with ApplyAll, and publishes
// that directory with one Replace, whose cost does not depend on its size.
//
// The package holds the wire types and a client. The NameNode serves them on
// the HDFS port, with the caller's ordinary permissions.
package commit

import (
	"context"
	"slices"

	"github.com/hyrax-data/hyrax/internal/rpc"
)

// Protocol names the commit calls on the HDFS port.
const Protocol = "hyrax.hdfs.Commit"

// MaxOps is the most operations that one batch may hold.
const MaxOps = 1000

// StaleClass is the class of the error that a batch gets when its directory
// has since been given a newer epoch, or has been deleted.
const StaleClass = "hyrax.hdfs.StaleEpochException"

// NotHolderClass is the class of the error that an undo gets when the file has been closed or recovered.
const NotHolderClass = "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException"

// NotEmptyClass is the class of the error that a Replace gets when its target
// holds something that it would destroy.
const NotEmptyClass = "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException"

// Kind says what an Op does.
type Kind uint8

// The kinds of Op. The function that makes each gives its rules.
const (
	KindRename Kind = iota + 1
	KindDelete
	KindMkdirs
	KindTouch
	KindReplace
	KindPrune
)

// Op is one change in a batch. Paths are absolute, with no scheme or host.
type Op struct {
	Kind Kind
	Path string
	To   string
}

// Rename moves from to exactly to, which must not exist and whose parent must.
func Rename(from, to string) Op { return Op{Kind: KindRename, Path: from, To: to} }

// Delete removes path and all below it. A missing path is not an error.
func Delete(path string) Op { return Op{Kind: KindDelete, Path: path} }

// Mkdirs makes a directory and its missing parents, with mode 0755.
func Mkdirs(path string) Op { return Op{Kind: KindMkdirs, Path: path} }

// Touch makes an empty, closed file with mode 0644, in place of any file there.
func Touch(path string) Op { return Op{Kind: KindTouch, Path: path} }

// Prune removes path if it is an empty directory, and otherwise does nothing.
func Prune(path string) Op { return Op{Kind: KindPrune, Path: path} }

// Replace puts the directory from in the place of the directory to, whose owner,
// mode and epoch it takes on. The caller must own both. To may hold only the
// entry under which from lies, and the rest of that entry is deleted; any other
// is refused with NotEmptyClass.
func Replace(from, to string) Op { return Op{Kind: KindReplace, Path: from, To: to} }

// BeginRequest asks for a new epoch on Dir, which is made if it is missing.
type BeginRequest struct {
	Dir string
	// MustBeNew refuses a Dir that exists, with FileAlreadyExistsException.
	MustBeNew bool
}

// BeginResponse holds the new epoch.
type BeginResponse struct{ Epoch uint64 }

// ApplyRequest is one batch. The batches of an epoch are numbered from 1, and a
// Step that has been applied is answered with success and not applied again.
type ApplyRequest struct {
	Dir   string
	Epoch uint64
	Step  uint64
	Ops   []Op
}

// ApplyResponse says that the batch is applied and durable.
type ApplyResponse struct{}

// The calls of Protocol.
var (
	BeginMethod = rpc.Native[BeginRequest, BeginResponse](Protocol, "begin")
	ApplyMethod = rpc.Native[ApplyRequest, ApplyResponse](Protocol, "apply")
	UndoMethod  = rpc.Native[UndoRequest, struct{}](Protocol, "undo")
)

// UndoRequest takes back a write, if its client still holds the file: it deletes a file that it created, or cuts one back to Length.
type UndoRequest struct {
	File         uint64
	Path, Client string
	Created      bool
	Length       int64
}

// Writer holds an epoch on a directory. It is not safe for concurrent use.
type Writer struct {
	caller rpc.Caller
	dir    string
	epoch  uint64
	step   uint64
}

// Begin takes a new epoch on a directory. The caller leads to the HDFS port.
func Begin(ctx context.Context, caller rpc.Caller, req BeginRequest) (*Writer, error) {
	resp, err := BeginMethod.Call(ctx, caller, &req)
	if err != nil {
		return nil, err
	}
	return &Writer{caller: caller, dir: req.Dir, epoch: resp.Epoch}, nil
}

// Apply makes all of ops, in order, or none of them. After an error that leaves
// the outcome unknown, the next Apply counts as a repeat of the same batch: it
// does nothing if the first got through.
func (w *Writer) Apply(ctx context.Context, ops ...Op) error {
	req := &ApplyRequest{Dir: w.dir, Epoch: w.epoch, Step: w.step + 1, Ops: ops}
	if _, err := ApplyMethod.Call(ctx, w.caller, req); err != nil {
		return err
	}
	w.step++
	return nil
}

// ApplyAll applies any number of ops in order, as batches of MaxOps. Only each
// batch is atomic.
func (w *Writer) ApplyAll(ctx context.Context, ops ...Op) error {
	for batch := range slices.Chunk(ops, MaxOps) {
		if err := w.Apply(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}
