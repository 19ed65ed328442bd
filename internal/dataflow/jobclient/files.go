package jobclient

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task"
)

type runtimeKey struct{}

// WithRuntime marks the jobs submitted under ctx as the node's own, which need ship no program.
func WithRuntime(ctx context.Context, runtime plan.Runtime) context.Context {
	return context.WithValue(ctx, runtimeKey{}, runtime)
}

// RuntimeOf returns what WithRuntime set, or plan.Program.
func RuntimeOf(ctx context.Context) plan.Runtime {
	if runtime, set := ctx.Value(runtimeKey{}).(plan.Runtime); set {
		return runtime
	}
	return plan.Program
}

// Print returns a Submission's Result that joins the tasks' files into w, except hidden ones.
func Print(w io.Writer) func(batch []byte) error {
	hidden := false
	return func(batch []byte) (err error) {
		switch {
		case len(batch) < 2:
		case batch[0] == task.FileName:
			hidden = batch[1] == '_'
		case !hidden:
			_, err = w.Write(batch[1:])
		}
		return err
	}
}

// OutputExists refuses an output directory in Hadoop's words.
func OutputExists(dir string) error {
	return rpc.Errorf("org.apache.hadoop.mapred.FileAlreadyExistsException", "Output directory %s already exists. Remove it, or name another", dir)
}

// A LocalDir is an output directory on the client. It appears whole, or not at all.
type LocalDir struct {
	path, temporary string
	file            *os.File
}

// NewLocalDir prepares a directory that must not exist. Abort or Commit must follow.
func NewLocalDir(path string) (*LocalDir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &LocalDir{path: path, temporary: filepath.Join(filepath.Dir(path), ".hyrax-"+rand.Text())}
	if err := d.checkAbsent(); err != nil {
		return nil, err
	}
	return d, os.MkdirAll(d.temporary, 0o777)
}

func (d *LocalDir) checkAbsent() error {
	_, err := os.Lstat(d.path)
	if err == nil {
		return OutputExists("file:" + d.path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Result is a Submission's Result.
func (d *LocalDir) Result(batch []byte) (err error) {
	switch {
	case len(batch) > 0 && batch[0] == task.FileName:
		return d.create(string(batch[1:]))
	case len(batch) == 0 || d.file == nil:
		return errors.New("the job's results are not files")
	}
	_, err = d.file.Write(batch[1:])
	return err
}

func (d *LocalDir) create(name string) (err error) {
	if err := errors.Join(task.CheckFilePath(name), d.finishFile()); err != nil {
		return err
	}
	path := filepath.Join(d.temporary, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	d.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return err
}

func (d *LocalDir) finishFile() error {
	if d.file == nil {
		return nil
	}
	file := d.file
	d.file = nil
	return errors.Join(file.Sync(), file.Close())
}

// Commit makes the directory durable, and gives it its name.
func (d *LocalDir) Commit(markSuccess bool) error {
	if markSuccess {
		if err := d.create("_SUCCESS"); err != nil {
			return err
		}
	}
	if err := errors.Join(d.finishFile(), syncDirs(d.temporary), d.checkAbsent()); err != nil {
		return err
	}
	if err := os.Rename(d.temporary, d.path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(d.path))
}

func syncDirs(top string) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return syncDir(path)
	})
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Abort removes what was written. After Commit it does nothing.
func (d *LocalDir) Abort() {
	if d.file != nil {
		_ = d.file.Close()
	}
	_ = os.RemoveAll(d.temporary) // the job's own error matters more
}
