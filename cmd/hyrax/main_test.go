//go:build linux

package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hyrax-data/hyrax/internal/node"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"hyrax": main, "hyrax-executor": main})
}

// Each script has a default data directory of its own, $WORK/data.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HYRAX_DATA", filepath.Join(env.WorkDir, "data"))
			env.Defer(func() {
				locks, _ := filepath.Glob(filepath.Join(env.WorkDir, "*", "hyrax.lock"))
				for _, lock := range locks {
					_ = exec.Command("hyrax", "down", "--data", filepath.Dir(lock)).Run() // most are down already
				}
			})
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// match NAME PATTERN puts part of the last standard output in a variable.
			"match": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout")))
			},
			// unlocked DIR waits until no node runs there.
			"unlocked": func(ts *testscript.TestScript, _ bool, args []string) {
				for end := time.Now().Add(time.Minute); node.LockHolder(ts.MkAbs(args[0])) != ""; time.Sleep(50 * time.Millisecond) {
					if time.Now().After(end) {
						ts.Fatalf("a node still runs in %s", args[0])
					}
				}
			},
		},
	})
}
