// Package harness runs the built hyrax binary and Apache's programs, for compat and bench.
// Apache's programs come from Maven and PyPI on first use, through the scripts in compat/peers.
package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// binaryVariable names the hyrax binary under test. Without it, one is built.
const binaryVariable = "HYRAX_BINARY"

// Root returns the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Peer returns a path under compat/peers.
func Peer(path string) string { return filepath.Join(Root(), "compat", "peers", path) }

// Binary returns the hyrax binary. It is valid after Isolate.
func Binary() string { return os.Getenv(binaryVariable) }

// Build compiles a main package, given by its path from the top of the repository, as a static binary.
func Build(pkg, binary string) error {
	cmd := exec.Command("go", "build", "-o", binary, "./"+pkg)
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	_, err := Output(cmd)
	return err
}

// Output runs cmd and returns its standard output. The error includes the end of its standard error.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, tail(stderr.Bytes()))
	}
	return stdout.String(), nil
}

func tail(text []byte) []byte { return text[max(0, len(text)-8<<10):] }

// Environment returns this process's variables, without those that choose a cluster or a user, and then extra.
func Environment(extra ...string) []string {
	kept := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HADOOP_") || strings.HasPrefix(variable, "YARN_") || strings.HasPrefix(variable, "HYRAX_")
	})
	return append(kept, extra...)
}

// Jars returns the class path of a peer that has a pom.xml. Its first use needs the network, so make it in Isolate's prepare.
func Jars(peer string) (string, error) { return fetched("jars", peer) }

// Python returns an interpreter that has pyspark. Its first use needs the network, as with Jars.
func Python() (string, error) { return PythonWith("spark") }

// PythonWith is Python for the packages of any peer.
func PythonWith(peer string) (string, error) { return fetched("python", peer) }

var fetchedPaths sync.Map

func fetched(script, peer string) (string, error) {
	find, _ := fetchedPaths.LoadOrStore(peer, sync.OnceValues(func() (string, error) {
		path, err := Output(exec.Command(Peer(script), peer))
		if err != nil {
			return "", errors.Join(fmt.Errorf("cannot install %s, which needs Java 25, Maven 3.10 and Python 3.15", peer), err)
		}
		return strings.TrimSpace(path), nil
	}))
	return find.(func() (string, error))()
}

// HadoopHome lays Apache's jars out under dir as an installation has them, for a node's HADOOP_HOME.
func HadoopHome(dir string) (string, error) {
	jars, err := Jars("hadoop")
	if err != nil {
		return "", err
	}
	home := filepath.Join(dir, "hadoop")
	for _, part := range []string{"common", "hdfs", "mapreduce", "yarn"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(home, "share", "hadoop", part), 0o755))
	}
	return home, errors.Join(err, os.Symlink(filepath.Dir(jars), filepath.Join(home, "share", "hadoop", "common", "lib")))
}
