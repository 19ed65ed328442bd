package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hyrax-data/hyrax/internal/platform"
)

// An annex stands in for a directory that programs could not use. A link in that directory points at it.
const (
	annexLink   = "annex"
	annexParent = "/var/tmp"
)

// Reachable returns dir, or its annex if other accounts cannot reach dir, as under root's home, or a shell would split its name.
func Reachable(dir string) (string, error) {
	path, err := filepath.EvalSymlinks(dir)
	if err != nil || shellSafe(path) && (os.Geteuid() != 0 || othersCanPass(path)) {
		return path, err
	}
	if annex, found := annexOf(dir); found {
		return annex, nil
	}
	annex, err := os.MkdirTemp(annexParent, "hyrax-")
	if err != nil {
		return "", fmt.Errorf("users' programs cannot use %s, and %w. Move the data directory to a path without spaces, and open its parents with chmod o+x", dir, err)
	}
	link := filepath.Join(dir, annexLink)
	_ = os.Remove(link) // it may point at an annex that has gone
	return annex, errors.Join(os.Symlink(annex, link), os.Chmod(annex, passable))
}

// Usable returns dir if the account's programs can use it, and else Reachable(dir).
func (a Account) Usable(dir string) (string, error) {
	if a.unix == nil && shellSafe(dir) {
		return dir, nil
	}
	return Reachable(dir)
}

// DropAnnex removes the annex of dir, if it has one that is empty.
func DropAnnex(dir string) {
	if annex, found := annexOf(dir); found && os.Remove(annex) == nil {
		_ = os.Remove(filepath.Join(dir, annexLink)) // a dangling link does no harm
	}
}

// annexOf checks the owner, since anyone may take the name of an annex that was cleaned away.
func annexOf(dir string) (string, bool) {
	annex, err := os.Readlink(filepath.Join(dir, annexLink))
	if err != nil || filepath.Dir(annex) != annexParent {
		return "", false
	}
	return annex, IsOwnDir(annex)
}

// IsOwnDir reports whether path is a directory, and no link, that belongs to the node's account.
func IsOwnDir(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	owner, _ := platform.FileOwner(info)
	return info.IsDir() && int(owner) == os.Geteuid()
}

func othersCanPass(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (filepath.Dir(dir) == dir || othersCanPass(filepath.Dir(dir)))
}

// shellSafe reports whether a path can go unquoted into a command, a class path and a list.
func shellSafe(path string) bool {
	return !strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("!\"#$%&'()*,:;<>?[\\]`{|}", r) })
}
