package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/daemon"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/zookeeper/zoocfg"
)

const zkServerUsage = "Usage: zkServer.sh [--config <conf-dir>] {start|start-foreground|stop|restart|status|version} [zoo.cfg]"

// zkCli goes where Apache's does unless a cluster is named, and so finds what zkServer.sh has started.
func (s *standIn) zkCli(home string, args []string) error {
	if err := s.sourceZooEnvironment(zooConfDir(home)); err != nil {
		return err
	}
	if err := os.Setenv(ensembleVariable, cmp.Or(os.Getenv(ensembleVariable), "localhost:2181")); err != nil {
		return err
	}
	return s.hyrax(append([]string{"zk"}, args...))
}

func zooConfDir(home string) string {
	dir := os.Getenv("ZOOCFGDIR")
	if _, err := os.Stat(filepath.Join(home, "conf")); err == nil {
		dir = cmp.Or(dir, filepath.Join(home, "conf"))
	}
	return cmp.Or(dir, filepath.Join(home, "etc", "zookeeper"))
}

// A zkServer is one run of zkServer.sh.
type zkServer struct {
	*standIn
	zoo zooFile
}

func (s *standIn) zkServer(home string, args []string) error {
	dir := zooConfDir(home)
	if len(args) > 1 && args[0] == "--config" {
		dir, args = args[1], args[2:]
	}
	if slices.Equal(args, []string{"version"}) {
		return s.hyrax(args)
	}
	if len(args) == 0 || len(args) > 2 || !slices.Contains([]string{"start", "start-foreground", "stop", "restart", "status"}, args[0]) {
		fmt.Fprintln(os.Stderr, zkServerUsage)
		return exitCode(1)
	}
	if err := s.sourceZooEnvironment(dir); err != nil {
		return err
	}
	path := cmp.Or(os.Getenv("ZOOCFG"), zoocfg.Name)
	if len(args) == 2 {
		path = args[1]
	}
	if filepath.Base(path) == path {
		path = filepath.Join(dir, path)
	}
	fmt.Fprintln(os.Stderr, "Using config:", path)
	if !isFile(path) {
		return fmt.Errorf("there is no file %s.\nMake one with the lines dataDir=DIR and clientPort=2181, or name another", path)
	}
	zoo, err := readZoo(path)
	// A server can be stopped, or asked, whatever has since gone wrong with its other settings.
	if zoo.DataDir == "" || err != nil && args[0] != "stop" && args[0] != "status" {
		return cmp.Or(err, fmt.Errorf("%s sets no dataDir.\nAdd the line dataDir=DIR", path))
	}
	return (&zkServer{s, zoo}).do(args[0])
}

// sourceZooEnvironment takes from the scripts that Apache's runs first the variables that can hold settings.
func (s *standIn) sourceZooEnvironment(dir string) error {
	scripts := slices.DeleteFunc([]string{filepath.Join(dir, "zookeeper-env.sh"), filepath.Join(dir, "java.env")}, func(path string) bool { return !isFile(path) })
	if len(scripts) == 0 {
		return nil
	}
	names := []string{"CLIENT_JVMFLAGS", "SERVER_JVMFLAGS", "JVMFLAGS", "ZOOCFG", "ZOOPIDFILE", optionsVariable}
	shell, _ := exec.LookPath("bash") // most such scripts need no more than sh
	program := `for script; do . "$script" >&2; done; printf '%s\0' "$` + strings.Join(names, `" "$`) + `"`
	cmd := exec.CommandContext(s.ctx, cmp.Or(shell, "sh"), append([]string{"-c", program, s.name}, scripts...)...)
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), "ZOOCFGDIR="+dir)
	output, err := cmd.Output()
	values := strings.Split(string(output), "\x00")
	if err != nil || len(values) <= len(names) {
		return errors.Join(err, fmt.Errorf("%s did not run to the end.\nCorrect it", strings.Join(scripts, " or ")))
	}
	for i, name := range names {
		err = errors.Join(err, os.Setenv(name, values[i]))
	}
	return err
}

func (z *zkServer) do(action string) error {
	switch action {
	case "start":
		return z.start()
	case "start-foreground":
		return z.hyrax(z.upCommand())
	case "stop":
		return z.stop()
	case "status":
		return z.status()
	}
	if err := z.stop(); err != nil {
		return err
	}
	return z.start()
}

func (z *zkServer) upCommand() []string {
	return slices.Concat([]string{"up"}, strings.Fields(os.Getenv(optionsVariable)),
		[]string{"--" + zkServerFlag, "--only", node.OnlyZooKeeper, "--conf", z.zoo.path, "--data", z.zoo.NodeDir()})
}

func (z *zkServer) pidFile() string {
	return cmp.Or(os.Getenv("ZOOPIDFILE"), filepath.Join(z.zoo.DataDir, "zookeeper_server.pid"))
}

func (z *zkServer) start() error {
	printUnneeded(os.Stderr, z.zoo.Unneeded)
	fmt.Print("Starting zookeeper ... ")
	if holder := node.LockHolder(z.zoo.NodeDir()); holder != "" {
		fmt.Printf("already running as %s.\n", holder)
		return exitCode(1)
	}
	binary, err := os.Executable()
	cmd, text := exec.Command(binary, z.upCommand()...), ""
	if err == nil {
		text, err = daemon.Start(z.ctx, cmd)
	}
	if err != nil {
		fmt.Println("FAILED TO START")
		return err
	}
	if err := replaceFile(z.pidFile(), []byte(strconv.Itoa(cmd.Process.Pid)), 0o644); err != nil {
		fmt.Println("FAILED TO WRITE PID")
		return err
	}
	fmt.Println("STARTED")
	fmt.Fprintln(os.Stderr, text)
	return nil
}

// stop goes by the directory's lock. The process id in the file may by now be another program's.
func (z *zkServer) stop() error {
	fmt.Print("Stopping zookeeper ... ")
	switch stopped, err := stopAll(z.ctx, z.zoo.NodeDir()); {
	case err != nil:
		fmt.Println("FAILED TO STOP")
		return err
	case !stopped:
		fmt.Printf("no zookeeper to stop (no node runs in %s)\n", z.zoo.NodeDir())
	default:
		_ = os.Remove(z.pidFile()) // start-foreground writes none
		fmt.Println("STOPPED")
	}
	return nil
}

func (z *zkServer) status() error {
	_, _ = z.zoo.Identify() // it only adds the port of this server's line
	port := mesh.ZooKeeper
	if _, plain := z.zoo.Ports[port]; !plain && z.zoo.TLS != nil {
		port = mesh.SecureZooKeeper
	}
	fmt.Printf("Client port found: %d. Client address: %s. Client SSL: %t.\n",
		cmp.Or(z.zoo.Ports[port], node.UsualPorts[port]), cmp.Or(z.zoo.Hosts[port], "localhost"), port != mesh.ZooKeeper)
	mode := z.mode()
	if mode == "" {
		fmt.Println("Error contacting service. It is probably not running.")
		return exitCode(1)
	}
	fmt.Println("Mode:", mode)
	return nil
}

// mode returns "" unless the node serves. It asks on the Unix socket, which needs no certificate.
func (z *zkServer) mode() string {
	running := locate.Running(z.zoo.NodeDir())
	status, statusErr := callNode(z.ctx, running, node.StatusMethod, &struct{}{})
	roster, rosterErr := callNode(z.ctx, running, node.RosterMethod, &struct{}{})
	nodes, nodesErr := callNode(z.ctx, running, admin.NodesMethod, &struct{}{})
	if cmp.Or(statusErr, rosterErr, nodesErr) != nil {
		return ""
	}
	switch leader := slices.IndexFunc(*nodes, func(n admin.Node) bool { return n.Leader }); {
	case leader < 0:
		return ""
	case len(*nodes) == 1:
		return "standalone"
	case (*nodes)[leader].ID == status.Node:
		return "leader"
	case slices.Contains(roster.Voters, status.Node):
		return "follower"
	}
	return "observer"
}
