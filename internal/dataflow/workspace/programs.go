package workspace

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/hyrax-data/hyrax/internal/yarn/launch"
)

const maxPrograms = 16

// programs keeps the executables of recent jobs by content. Each account has its own copies,
// so that nobody can run, or learn of, another's.
type programs struct {
	launcher *launch.Launcher
	mu       sync.Mutex
	recent   []program // oldest first
}

type program struct{ key, dir string }

func programKey(account launch.Account, digest []byte) string {
	return string(digest) + account.String()
}

func (p program) path() string { return filepath.Join(p.dir, "program") }

// link puts a cached program at path, and reports whether there was one.
func (p *programs) link(account launch.Account, digest []byte, path string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.recent, func(c program) bool { return c.key == programKey(account, digest) })
	if i < 0 {
		return false
	}
	found := p.recent[i]
	p.recent = append(slices.Delete(p.recent, i, i+1), found)
	return os.Link(found.path(), path) == nil
}

// add checks the program at path, hands it to its account and caches it.
func (p *programs) add(account launch.Account, digest []byte, path string) error {
	if err := checkDigest(path, digest); err != nil {
		return err
	}
	dir, err := p.launcher.MakeDir(account, "program")
	if err != nil {
		return err
	}
	added := program{programKey(account, digest), dir}
	_ = os.Link(path, added.path()) // without links there is just no cache
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recent = append(p.recent, added); len(p.recent) > maxPrograms {
		err = launch.RemoveDir(p.recent[0].dir)
		p.recent = slices.Delete(p.recent, 0, 1)
	}
	return errors.Join(err, account.HandOver(path))
}

func checkDigest(path string, digest []byte) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), digest) {
		return errors.New("the job's program changed while it was being sent: run it again")
	}
	return nil
}
