package launch

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/hyrax-data/hyrax/internal/platform"
)

// Open opens a file that the account's programs wrote under dir, for the node to read on their behalf.
// It refuses a link out of dir, a pipe or a device, and a file of another account's, which a hard link could bring in.
func (a Account) Open(dir, name string) (*os.File, fs.FileInfo, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil {
		if owner, _ := platform.FileOwner(info); !info.Mode().IsRegular() || a.unix != nil && owner != a.unix.UID {
			err = fmt.Errorf("%s is not a plain file that belongs to %s", name, a)
		}
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// Unix returns the account's numbers, or nil for the node's own.
func (a Account) Unix() *platform.Account { return a.unix }
