//go:build linux

package launch

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/auth"
)

const unnamedUID = "3000002"

func TestAccountFollowsFromProof(t *testing.T) {
	asRoot, asAlice := &Launcher{uid: 0, owner: "root"}, &Launcher{uid: 1000, owner: "alice"}
	own := Account{}.String()
	for name, c := range map[string]struct {
		launcher *Launcher
		caller   auth.Principal
		want     string // the account, or the start of the refusal
	}{
		"owner under another name":  {asRoot, auth.Principal{User: "bob", Proof: auth.Owner, Account: "root"}, own},
		"owner of another node":     {asRoot, auth.Principal{User: "root", Proof: auth.Owner, Account: unnamedUID}, unnamedUID},
		"local user":                {asRoot, auth.Principal{User: unnamedUID, Proof: auth.Local, Account: unnamedUID}, unnamedUID},
		"trusted client as root":    {asRoot, auth.Principal{User: "root", Super: true, Proof: auth.Trusted}, "nobody"},
		"trusted local user":        {asRoot, auth.Principal{User: "root", Proof: auth.Trusted, Account: unnamedUID}, unnamedUID},
		"account that is root here": {asRoot, auth.Principal{Proof: auth.Local, Account: "root"}, "the account root is root"},
		"bare uid that is root":     {asRoot, auth.Principal{Proof: auth.Local, Account: "0"}, "cannot run programs as 0"},
		"unknown account":           {asRoot, auth.Principal{Proof: auth.Local, Account: "no-such-user"}, "cannot run programs as no-such-user"},
		"no proof":                  {asRoot, auth.Principal{User: "root"}, "root has proved no"},
		"no switch, trusted":        {asAlice, auth.Principal{User: "bob", Proof: auth.Trusted}, own},
		"no switch, local user":     {asAlice, auth.Principal{User: "bob", Proof: auth.Local, Account: "bob"}, "this node runs as alice"},
	} {
		account, err := c.launcher.AccountFor(c.caller)
		if (err == nil && account.String() != c.want) || (err != nil && !strings.HasPrefix(err.Error(), c.want)) {
			t.Errorf("%s: got %v, %v; want %q", name, account, err, c.want)
		}
	}
}

func newLauncher(t *testing.T, scratch string) *Launcher {
	l, err := New(scratch)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestProgramRunsAsItsAccount(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can switch user")
	}
	t.Setenv("NODE_SECRET", "leaked")
	scratch := filepath.Join(t.TempDir(), "scratch") // other users cannot reach it
	l := newLauncher(t, scratch)
	account, err := l.AccountFor(auth.Principal{Proof: auth.Local, Account: unnamedUID})
	if err != nil {
		t.Fatal(err)
	}
	dir, err := l.MakeDir(account, "task")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "input"), []byte("given"), 0o600)
	}
	if err == nil {
		err = account.HandOver(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	cmd := exec.Command("/bin/sh", "-c", `echo $(id -u) $(id -G) $(cat "$HOME/input") $NODE_SECRET; ls .. 2>/dev/null`)
	cmd.Dir, cmd.Stdout = dir, &output
	if err := account.Start(cmd); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait() // ls fails
	if want := unnamedUID + " 65534 given\n"; output.String() != want {
		t.Errorf("got %q, want %q", output.String(), want)
	}
	newLauncher(t, scratch) // as after kill -9
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("the next start left %s: %v", dir, err)
	}
}

func TestKillEndsTheWholeGroup(t *testing.T) {
	cmd := exec.Command("/bin/sh", "-c", "sleep 600 & echo started; wait")
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = Account{}.Start(cmd)
	}
	if err != nil {
		t.Fatal(err)
	}
	reader := bufio.NewReader(output)
	if _, err := reader.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := Kill(cmd); err != nil {
		t.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, reader) // ends only when sleep, which shares the pipe, has died
	if err := cmd.Wait(); err == nil {
		t.Error("the program ended by itself")
	}
}
