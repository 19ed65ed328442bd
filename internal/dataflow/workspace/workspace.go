// Package workspace keeps a job's files on one node.
//
//	JOB/in-N, JOB/program   what the client sent
//	JOB/side/NAME           side files
//	JOB/out-ATTEMPT         tasks' outputs
//	JOB/work/               the tasks' own
//
// The job's account owns the files and work/, but the node keeps the other directories. So a
// user's program can change what a file holds, and never which file a path leads to. The node
// does not look into work/.
package workspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/task/scratch"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
)

// A Store holds a node's workspaces. It is safe for concurrent use.
type Store struct {
	launcher *launch.Launcher
	programs programs

	mu   sync.Mutex
	open map[string]*Workspace
}

// NewStore returns a store in the launcher's scratch directory.
func NewStore(launcher *launch.Launcher) *Store {
	return &Store{launcher: launcher, programs: programs{launcher: launcher}, open: map[string]*Workspace{}}
}

// A Workspace is one job's directory. It is safe for concurrent use.
type Workspace struct {
	Account launch.Account

	store *Store
	job   string
	dir   string
	users int // guarded by store.mu
	files []file
}

type file struct {
	plan.File
	mu       sync.Mutex
	received int64
	whole    bool
}

// Open returns a job's workspace, which is removed when all who opened it have closed it.
func (s *Store) Open(job string, account launch.Account, files []plan.File) (*Workspace, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.open[job]
	if w == nil {
		dir, err := s.launcher.MakeDir(account, job)
		if err != nil {
			return nil, err
		}
		w = &Workspace{Account: account, store: s, job: job, dir: dir, files: make([]file, len(files))}
		if err := w.prepare(files); err != nil {
			return nil, errors.Join(err, launch.RemoveDir(dir))
		}
		s.open[job] = w
	}
	w.users++
	return w, nil
}

// Find returns an open workspace, or nil. It may be closed at any moment.
func (s *Store) Find(job string) *Workspace {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[job]
}

func (w *Workspace) prepare(files []plan.File) error {
	for i, f := range files {
		w.files[i].File, w.files[i].Data = f, nil
		switch f.Kind {
		case plan.SideFile:
			// Interpreters list a script's directory to find its modules.
			side := filepath.Dir(w.Path(i))
			if err := errors.Join(os.MkdirAll(side, 0o700), os.Chmod(side, 0o755)); err != nil {
				return err
			}
		case plan.ProgramFile:
			w.files[i].whole = w.store.programs.link(w.Account, f.Digest, w.Path(i))
		}
	}
	if err := os.Mkdir(w.WorkDir(), 0o700); err != nil || w.Account == (launch.Account{}) {
		return err
	}
	return errors.Join(w.Account.HandOver(w.WorkDir()), os.Chmod(w.dir, 0o711))
}

// Close gives up one use of the workspace.
func (w *Workspace) Close() error {
	w.store.mu.Lock()
	w.users--
	last := w.users == 0
	if last {
		delete(w.store.open, w.job)
	}
	w.store.mu.Unlock()
	if !last {
		return nil
	}
	return launch.RemoveDir(w.dir)
}

// WorkDir returns the directory in which the job's programs run.
func (w *Workspace) WorkDir() string { return filepath.Join(w.dir, "work") }

// CreateOutput makes an empty file for an attempt to write, and returns its path.
func (w *Workspace) CreateOutput(attempt uint64) (string, error) {
	path := filepath.Join(w.dir, "out-"+strconv.FormatUint(attempt, 10))
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return "", err
	}
	return path, w.Account.HandOver(path)
}

// Path returns where one of the job's files lies, once it is whole.
func (w *Workspace) Path(index int) string {
	switch f := &w.files[index]; f.Kind {
	case plan.SideFile:
		return filepath.Join(w.dir, "side", f.Name)
	case plan.ProgramFile:
		return filepath.Join(w.dir, "program")
	}
	return filepath.Join(w.dir, "in-"+strconv.Itoa(index))
}

// Has reports whether a file is whole.
func (w *Workspace) Has(index int) bool {
	if index < 0 || index >= len(w.files) {
		return false
	}
	f := &w.files[index]
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.whole
}

// Append adds to a file at offset, and reports whether this made it whole. A repeat does nothing.
func (w *Workspace) Append(index int, offset int64, data []byte) (completed bool, err error) {
	if index < 0 || index >= len(w.files) {
		return false, fmt.Errorf("the job has no file %d", index)
	}
	f := &w.files[index]
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.whole || offset < f.received {
		return false, nil
	}
	if offset != f.received || int64(len(data)) > f.Size-offset {
		return false, fmt.Errorf("%d bytes at %d do not continue file %d, which has %d of %d", len(data), offset, index, f.received, f.Size)
	}
	err = w.write(index, func(out io.Writer) (int64, error) {
		n, err := out.Write(data)
		return int64(n), err
	})
	return f.whole, err
}

// Ensure makes a file whole, reading it from open unless it is already.
func (w *Workspace) Ensure(index int, open func() (io.ReadCloser, error)) error {
	f := &w.files[index]
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.whole {
		return nil
	}
	source, err := open()
	if err != nil {
		return err
	}
	defer source.Close()
	f.received = 0
	return w.write(index, func(out io.Writer) (int64, error) { return io.CopyN(out, source, f.Size) })
}

func (w *Workspace) write(index int, produce func(io.Writer) (int64, error)) error {
	f, path := &w.files[index], w.Path(index)
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o700)
	if err != nil {
		return err
	}
	n, err := produce(scratch.NewWriter(out, f.received))
	if err = errors.Join(err, out.Close()); err != nil {
		return err
	}
	if f.received += n; f.received < f.Size {
		return nil
	}
	if f.Kind == plan.ProgramFile {
		err = w.store.programs.add(w.Account, f.Digest, path)
	} else {
		err = w.Account.HandOver(path)
	}
	f.whole = err == nil
	return err
}
