//go:build !unix

package fsshell

import (
	"io/fs"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
)

func (localInfo) Owner() string           { return "" }
func (localInfo) Group() string           { return "" }
func (i localInfo) AccessTime() time.Time { return i.ModTime() }

func (l local) Access(name string, rights hdfs.Rights) error {
	found, err := l.Stat(name)
	if err == nil && rights&^hdfs.Rights(found.Mode().Perm()>>6) != 0 {
		return fs.ErrPermission
	}
	return err
}

func chown(name, _, _ string) error { return problem(name, "cannot set the owner on this system") }
