package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/hdfs/site"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
)

const (
	// optionsVariable holds more flags for the `hyrax up` that Hadoop's scripts stand for.
	optionsVariable = "HYRAX_UP_OPTS"
	exitNotRunning  = 3

	// One node is all of Hadoop's daemons. Starting any starts it, and only stopping HDFS stops it.
	storageDaemons = "all dfs namenode datanode"
	otherDaemons   = "yarn mapred secondarynamenode journalnode zkfc jobtracker tasktracker resourcemanager nodemanager historyserver"
)

func (s *standIn) dataDir() (string, error) {
	files, err := readSite(s.confDir)
	if err != nil {
		return "", err
	}
	var flags upFlags
	up := newUpWith(&flags)
	if err := up.ParseFlags(strings.Fields(os.Getenv(optionsVariable))); err != nil {
		return "", fmt.Errorf("%s: %w", optionsVariable, err)
	}
	return siteDataDir(flags.data, files)
}

func (s *standIn) running(dir string) bool {
	status, err := callNode(s.ctx, locate.Running(dir), node.StatusMethod, &struct{}{})
	return err == nil && !status.Embedded
}

func (s *standIn) control(action, daemon string) error {
	storage := slices.Contains(strings.Fields(storageDaemons), daemon)
	if !storage && !slices.Contains(strings.Fields(otherDaemons), daemon) {
		return fmt.Errorf("%s: the daemon %s is not supported", s.name, daemon)
	}
	dir, err := s.dataDir()
	switch {
	case err != nil:
		return err
	case action == "start":
		return s.start("--detach")
	case action == "stop" && storage:
		return s.hyrax([]string{"down", "--data", dir})
	case action != "stop" && action != "status":
		return fmt.Errorf("%s %s: give start, stop or status", s.name, action)
	case s.running(dir):
		fmt.Printf("%s is part of the node that runs in %s. stop-dfs.sh stops it.\n", daemon, dir)
	default:
		if fmt.Printf("No node is running in %s.\n", dir); action == "status" {
			return exitCode(exitNotRunning)
		}
	}
	return nil
}

func (s *standIn) start(flags ...string) error {
	dir, err := s.dataDir()
	if err != nil {
		return err
	} else if s.running(dir) {
		fmt.Printf("Hyrax already runs in %s, and is every daemon in one.\n", dir)
		return nil
	}
	if s.confDir != "" {
		flags = append(flags, "--conf", s.confDir)
		s.printStartNotes()
	}
	return s.hyrax(slices.Concat([]string{"up"}, flags, strings.Fields(os.Getenv(optionsVariable))))
}

func (s *standIn) printStartNotes() {
	if s.standalone() {
		fmt.Fprintf(os.Stderr, "%s sets no fs.defaultFS, so `hadoop fs` and `hadoop jar` work on local files, as in Hadoop.\n", filepath.Join(s.confDir, "core-site.xml"))
	}
	for _, name := range []string{"workers", "slaves"} {
		hosts, _ := site.ReadHosts(filepath.Join(s.confDir, name)) // it is only for this note
		if len(hosts) > 1 {
			fmt.Fprintf(os.Stderr, "Only this machine is started, not the others in %s. See `hyrax token` to add them.\n", name)
		}
	}
}

// format checks the settings, and changes nothing.
func (s *standIn) format() error {
	dir, err := s.dataDir()
	switch {
	case err != nil:
		return err
	case node.HasJoined(dir) || datadir.IsGroup(dir):
		fmt.Printf("%s holds a file system, which was left as it is: Hyrax never erases one.\n"+
			"To start afresh, run stop-dfs.sh, and delete that directory and those of dfs.datanode.data.dir.\n", dir)
	default:
		fmt.Printf("Hyrax needs no format step. Its first start makes a file system in %s.\n", dir)
	}
	return nil
}
