package harness

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	startTimeout = 5 * time.Minute
	stopTimeout  = 20 * time.Second
)

// Server is a running cluster, Hyrax's or Apache's. It dies with this process.
type Server struct {
	Dir     string        // holds its data, and its output in server.log
	ConfDir string        // for HADOOP_CONF_DIR
	Startup time.Duration // from starting the process to its ready line

	cmd    *exec.Cmd
	exited chan struct{}
}

// StartHyrax runs `hyrax up --data DIR/data` with more arguments, and writes the clients' settings.
func StartHyrax(dir string, args ...string) (*Server, error) {
	return StartHyraxWith(dir, nil, args...)
}

// StartHyraxWith also gives the node some variables.
func StartHyraxWith(dir string, variables []string, args ...string) (*Server, error) {
	data := filepath.Join(dir, "data")
	up := exec.Command(Binary(), append([]string{"up", "--data", data}, args...)...)
	up.Env = Environment(variables...)
	s, err := Start(dir, up)
	if err != nil {
		return nil, err
	}
	env := exec.Command(Binary(), "env", "--out", s.ConfDir)
	env.Env = Environment("HYRAX_DATA=" + data)
	if _, err := Output(env); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Apache chooses what StartApache runs.
type Apache struct {
	HDFSOnly bool
	Durable  bool     // sync each block on close, as Hyrax does
	Settings []string // more KEY=VALUE pairs for hdfs-site.xml
}

// StartApache runs Apache Hadoop on its usual ports of 127.0.0.1.
func StartApache(dir string, options Apache) (*Server, error) {
	cmd := exec.Command(Peer("hadoop/up"), dir)
	if options.HDFSOnly {
		cmd.Args = append(cmd.Args, "hdfs")
	}
	cmd.Env = Environment("SYNC="+strconv.FormatBool(options.Durable), "HDFS_SETTINGS="+strings.Join(options.Settings, " "))
	return Start(dir, cmd)
}

// Start runs a server, and waits for a line with "ready" on its standard output.
func Start(dir string, cmd *exec.Cmd) (*Server, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	s := &Server{Dir: dir, ConfDir: filepath.Join(dir, "conf"), cmd: cmd, exited: make(chan struct{})}
	log, err := os.OpenFile(filepath.Join(dir, "server.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return nil, err
	}
	output, input := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = io.MultiWriter(log, input), log, time.Second
	if cmd.Env == nil {
		cmd.Env = Environment()
	}
	began := time.Now()
	if err := platform.StartChild(cmd, nil); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	go func() {
		_ = errors.Join(cmd.Wait(), input.Close(), log.Close()) // a stopped server's status says nothing
		close(s.exited)
	}()
	defer time.AfterFunc(startTimeout, s.Kill).Stop()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), "ready") {
			s.Startup = time.Since(began)
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return s, nil
		}
	}
	s.Kill()
	return nil, fmt.Errorf("%s did not start:\n%s", strings.Join(cmd.Args, " "), s.Log())
}

// Log returns the end of the server's output.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, "server.log"))
	return string(tail(text))
}

// PID returns the top process. All the others descend from it.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Stop asks the server to end, and kills it if it does not.
func (s *Server) Stop() {
	defer awaitExit(s.processes())
	_ = s.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-s.exited:
	case <-time.After(stopTimeout):
	}
	s.Kill()
}

// Kill ends the server as `kill -9` does.
func (s *Server) Kill() {
	defer awaitExit(s.processes())
	_ = platform.KillGroup(s.cmd.Process)
	<-s.exited
}

// Hyrax returns a hyrax command that talks to this server.
func (s *Server) Hyrax(args ...string) *exec.Cmd { return s.Command(Binary(), args...) }

// Hadoop returns a command of Apache's client that talks to this server.
// The first argument is fs, examples, streaming, a class or a .java file.
func (s *Server) Hadoop(args ...string) *exec.Cmd { return s.Command(Peer("hadoop/run"), args...) }

// Command returns any command, with HADOOP_CONF_DIR naming this server.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Env = Environment("HADOOP_CONF_DIR="+s.ConfDir, "SPARK_LOCAL_IP=127.0.0.1")
	return cmd
}
