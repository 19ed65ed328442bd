// Package launch starts programs on a node, each under the Unix account that its submitter proved.
//
// The node fills a directory first and hands it over afterwards. From then on the account controls
// what is inside, so the node may remove the directory but must not follow any path into it.
package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	// passable lets other accounts reach their own directories, but list nobody else's.
	passable    = 0o711
	defaultPath = "/usr/local/bin:/usr/bin:/bin"
)

// Launcher owns a node's scratch directory.
type Launcher struct {
	scratch string
	uid     int
	owner   string
	// reachable returns a scratch directory that other accounts can reach.
	reachable func() (string, error)
}

// New empties scratch, an absolute path, of whatever an earlier run left.
func New(scratch string) (*Launcher, error) {
	l := &Launcher{scratch: scratch, uid: os.Geteuid(), owner: auth.AccountName(uint32(os.Geteuid()))}
	l.reachable = sync.OnceValues(func() (string, error) { return Reachable(scratch) })
	if err := l.Close(); err != nil {
		return nil, fmt.Errorf("clear the scratch directory: %w", err)
	}
	if err := os.MkdirAll(scratch, passable); err != nil {
		return nil, err
	}
	return l, os.Chmod(scratch, passable)
}

// MakeDir returns a new empty directory that only the node can enter, in a place that the account can reach.
// Remove it with RemoveDir.
func (l *Launcher) MakeDir(a Account, prefix string) (string, error) {
	parent := l.scratch
	if a.unix != nil || !shellSafe(parent) {
		var err error
		if parent, err = l.reachable(); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(parent, prefix+"-")
}

// Scratch returns the scratch directory.
func (l *Launcher) Scratch() string { return l.scratch }

// HandOver gives a directory from MakeDir, with all that is in it, to the account.
func (a Account) HandOver(dir string) error {
	if a.unix == nil {
		return nil
	}
	var paths []string
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	})
	for _, path := range slices.Backward(paths) { // the top goes last: until then the account cannot interfere
		err = errors.Join(err, os.Lchown(path, int(a.unix.UID), int(a.unix.GID)))
	}
	return err
}

// Environment returns the variables that a program starts with. The node's own may hold secrets, so few are passed on.
func (a Account) Environment(home string) []string {
	name, path := a.name, defaultPath
	if a.unix == nil {
		name = auth.AccountName(uint32(os.Geteuid()))
		if own := os.Getenv("PATH"); own != "" {
			path = own
		}
	}
	variables := []string{"USER=" + name, "LOGNAME=" + name, "HOME=" + home, "TMPDIR=" + home, "PATH=" + path}
	for _, key := range []string{"LANG", "LC_ALL", "TZ", "JAVA_HOME"} {
		if value, set := os.LookupEnv(key); set {
			variables = append(variables, key+"="+value)
		}
	}
	return variables
}

// Start runs cmd under the account, in a process group of its own that Kill ends.
// On Linux the program gets SIGTERM if the node dies. With no cmd.Env it gets Environment(cmd.Dir).
func (a Account) Start(cmd *exec.Cmd) error {
	if cmd.Env == nil {
		cmd.Env = a.Environment(cmd.Dir)
	}
	return platform.StartWorker(cmd, a.unix)
}

// Kill ends a started program and everything in its process group.
func Kill(cmd *exec.Cmd) error { return platform.KillGroup(cmd.Process) }

// RemoveDir removes a directory, even if a program left parts of it read-only.
func RemoveDir(dir string) error {
	err := os.RemoveAll(dir)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Only a node that is not root gets here, and its programs ran under its own account.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the second removal reports what is left
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// Close removes the scratch directory and its annex.
func (l *Launcher) Close() error {
	var err error
	if annex, found := annexOf(l.scratch); found {
		err = RemoveDir(annex)
	}
	return errors.Join(err, RemoveDir(l.scratch))
}
