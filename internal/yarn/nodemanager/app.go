package nodemanager

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hyrax-data/hyrax/internal/yarn/launch"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/localize"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
)

// passable lets an account reach its own directory, and list nobody's.
const passable = 0o711

// An app is an application that has had a container on this node.
type app struct {
	localize.Owner
	running       sync.WaitGroup
	shuffleSecret []byte // under Manager.mu

	making sync.Mutex
	dirs   atomic.Pointer[appDirs]
}

// appDirs are an application's directories. The top one stays the node's, and holds the containers' working directories.
type appDirs struct {
	top  string
	logs *appLogs
}

func (d *appDirs) local() string { return filepath.Join(d.top, "local") }

func (d *appDirs) conf() string { return filepath.Join(d.top, "conf") }

func (a *app) openLocal(name string) (*os.File, fs.FileInfo, error) {
	dirs := a.dirs.Load()
	if dirs == nil {
		return nil, nil, fs.ErrNotExist
	}
	return a.Account.Open(dirs.local(), name)
}

// prepare makes the application's directories, unless an earlier container has.
func (m *Manager) prepare(a *app, grant token.Grant) (dirs *appDirs, err error) {
	a.making.Lock()
	defer a.making.Unlock()
	if dirs = a.dirs.Load(); dirs != nil {
		return dirs, nil
	}
	dirs = new(appDirs)
	if dirs.top, err = m.config.Launcher.MakeDir(a.Account, a.App.String()); err != nil {
		return nil, err
	}
	err = cmp.Or(os.Mkdir(dirs.local(), 0o700), os.Mkdir(dirs.conf(), 0o700))
	for name, content := range m.config.ClientFiles() {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dirs.conf(), name), content, 0o600))
	}
	if err = cmp.Or(err, a.Account.HandOver(dirs.local()), a.Account.HandOver(dirs.conf()), os.Chmod(dirs.top, passable)); err == nil {
		dirs.logs, err = m.logs.add(grant, a.Account)
	}
	if err != nil {
		return nil, errors.Join(err, launch.RemoveDir(dirs.top))
	}
	a.dirs.Store(dirs)
	return dirs, nil
}
