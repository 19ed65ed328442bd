package workspace

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"testing"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
)

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T) *Store {
	launcher, err := launch.New(filepath.Join(t.TempDir(), "scratch"))
	must(t, err)
	t.Cleanup(func() { must(t, launcher.Close()) })
	return NewStore(launcher)
}

func programFiles() []plan.File {
	digest := sha256.Sum256([]byte("code"))
	return []plan.File{{Kind: plan.ProgramFile, Size: 4, Digest: digest[:]}}
}

func TestProgramsAreCheckedAndCached(t *testing.T) {
	store := newStore(t)
	open := func(job string) *Workspace {
		w, err := store.Open(job, launch.Account{}, programFiles())
		must(t, err)
		return w
	}
	if _, err := open("forged").Append(0, 0, []byte("evil")); err == nil {
		t.Error("a program with another's digest was accepted")
	}
	first := open("first")
	for i, c := range []struct {
		offset           int64
		data             string
		completes, fails bool
	}{{0, "co", false, false}, {0, "co", false, false}, {3, "e", false, true}, {2, "de!", false, true}, {2, "de", true, false}, {2, "de", false, false}} {
		if completed, err := first.Append(0, c.offset, []byte(c.data)); completed != c.completes || (err != nil) != c.fails {
			t.Errorf("piece %d: completed %v, %v", i, completed, err)
		}
	}
	must(t, first.Close())
	second := open("second")
	if content, _ := os.ReadFile(second.Path(0)); !second.Has(0) || string(content) != "code" {
		t.Errorf("the second job has %q", content)
	}
	if _, err := os.Stat(first.dir); err == nil {
		t.Error("a closed workspace is still there")
	}
}

func TestAnAccountOwnsItsFilesButNotTheirNames(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can switch accounts")
	}
	store := newStore(t)
	owners, err := store.Open("owner", launch.Account{}, programFiles())
	must(t, err)
	_, err = owners.Append(0, 0, []byte("code"))
	must(t, err)
	account, err := store.launcher.AccountFor(auth.Principal{Proof: auth.Trusted})
	must(t, err)
	w, err := store.Open("stranger", account, append(programFiles(), plan.File{Kind: plan.SideFile, Name: "side"}))
	must(t, err)
	if w.Has(0) {
		t.Error("one account got another's program from the cache")
	}
	_, err = w.Append(1, 0, nil)
	must(t, err)
	output, err := w.CreateOutput(1)
	must(t, err)
	for path, owned := range map[string]bool{output: true, w.Path(1): true, w.WorkDir(): true, w.dir: false, filepath.Dir(w.Path(1)): false} {
		info, err := os.Stat(path)
		must(t, err)
		if uid, _ := platform.FileOwner(info); (uid != 0) != owned || info.Mode()&0o022 != 0 || owned && info.Mode()&0o077 != 0 {
			t.Errorf("%s has the mode %v, and the owner %d", path, info.Mode(), uid)
		}
	}
}
