//go:build linux

package main

import (
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/hyrax-data/hyrax/internal/conf"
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
			env.Setenv("HYRAX_UP_OPTS", "--port data=0,web=0,shuffle=0,peer=0,zookeeper=0")
			env.Defer(func() {
				_ = filepath.WalkDir(env.WorkDir, func(path string, _ fs.DirEntry, _ error) error {
					if filepath.Base(path) == "hyrax.lock" {
						_ = exec.Command("hyrax", "down", "--data", filepath.Dir(path)).Run() // most are down already
					}
					return nil
				})
			})
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// match NAME PATTERN puts part of the last standard output in a variable.
			"match": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout")))
			},
			// site FILE KEY=VALUE... writes one of Hadoop's XML files.
			"site": func(ts *testscript.TestScript, _ bool, args []string) {
				settings := conf.Settings{}
				for _, pair := range args[1:] {
					key, value, _ := strings.Cut(pair, "=")
					settings[key] = value
				}
				ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[0])), 0o755))
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), settings.XML(), 0o644))
			},
			// write FILE LINE... writes a file of lines.
			"write": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[0])), 0o755))
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Join(args[1:], "\n")+"\n"), 0o644))
			},
			// ask ADDRESS WORD prints the answer to one of ZooKeeper's four-letter words.
			"ask": func(ts *testscript.TestScript, _ bool, args []string) {
				conn, err := net.Dial("tcp", args[0])
				ts.Check(err)
				defer conn.Close()
				_, err = io.WriteString(conn, args[1])
				ts.Check(err)
				_, err = io.Copy(ts.Stdout(), conn)
				ts.Check(err)
			},
			// freeport NAME puts a free port in a variable.
			"freeport": func(ts *testscript.TestScript, _ bool, args []string) {
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				ts.Check(err)
				ts.Setenv(args[0], strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
				ts.Check(listener.Close())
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
