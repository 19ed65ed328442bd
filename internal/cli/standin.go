package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/cli/jobinfo"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/cli/yarncli"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/locate"
)

const (
	// standInCommand is the hidden subcommand that the scripts of `hyrax links` run, with their name and Hadoop's home.
	standInCommand = "as"
	// hadoopRelease is the one whose tools Hyrax's are compared with.
	hadoopRelease = "3.4.3"
	confVariable  = "HADOOP_CONF_DIR"
)

// A standIn is one run of one of Hadoop's commands.
type standIn struct {
	ctx      context.Context
	name     string
	confDir  string // may be empty
	logLevel string // of a JVM
}

func newStandIn() *cobra.Command {
	return &cobra.Command{
		Use: standInCommand, Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			s := &standIn{ctx: cmd.Context(), name: args[0], confDir: cmp.Or(os.Getenv(confVariable), confBeside(args[1]))}
			switch s.name {
			case "zkCli.sh":
				return s.zkCli(args[1], args[2:])
			case "zkServer.sh":
				return s.zkServer(args[1], args[2:])
			}
			if err := adoptHome(args[1]); err != nil {
				return err
			}
			return s.run(args[2:])
		},
	}
}

func (s *standIn) run(args []string) error {
	action := ""
	for ; len(args) > 1 && slices.Contains([]string{"--config", "--daemon", "--loglevel", "--script"}, args[0]); args = args[2:] {
		switch args[0] {
		case "--config":
			s.confDir = args[1]
		case "--daemon":
			action = args[1]
		case "--loglevel":
			s.logLevel = args[1]
		}
	}
	verb, service, isScript := strings.Cut(strings.TrimSuffix(s.name, ".sh"), "-")
	switch {
	case service == "balancer" && verb == "start":
		return s.tool("balancer", args)
	case service == "balancer":
		return errors.New("start-balancer.sh runs in the foreground: stop it with Ctrl-C")
	case verb == "start" || verb == "stop":
		if len(args) > 0 {
			return fmt.Errorf("%s %s is not supported: leave the option out", s.name, args[0])
		}
		return s.control(verb, service)
	case isScript && len(args) == 2:
		return s.control(args[0], args[1])
	case isScript:
		return fmt.Errorf("usage: %s [--config DIR] start|stop|status DAEMON", s.name)
	case action != "" && len(args) == 1:
		return s.control(action, args[0])
	case action != "":
		return fmt.Errorf("usage: %s --daemon start|stop|status DAEMON", s.name)
	case len(args) == 0:
		fmt.Fprintln(os.Stderr, s.usage())
		return exitCode(1)
	}
	return s.command(args[0], args[1:])
}

func (s *standIn) usage() string {
	return "Usage: " + s.name + ` [--config DIR] [--daemon start|stop|status] COMMAND
This is Hyrax. Its commands are fs, dfs, dfsadmin, fsck, balancer, haadmin, getconf, debug, namenode, datanode,
jar, classpath, job, streaming, distcp and version, and for yarn those of ` + "`hyrax yarn`" + `. A class's name runs that class.`
}

func (s *standIn) command(command string, args []string) error {
	switch command {
	case "fs", "dfs":
		return s.tool("fs", args)
	case "dfsadmin", "fsck", "balancer", "haadmin", "getconf", "debug":
		return s.tool(command, args)
	case "streaming", "distcp":
		return s.tool("job", append([]string{command}, args...))
	case "jar":
		return s.jar(args)
	case "job":
		return s.withSettings(s.confDir, command, args)
	case "classpath":
		return s.classPath(args)
	case "version":
		fmt.Printf("Hadoop %s\nThis command is a stand-in for that release's, by %s\n", hadoopRelease, versionLine())
		return nil
	case "namenode", "datanode":
		if len(args) == 0 {
			return s.start()
		} else if command == "namenode" && strings.EqualFold(args[0], "-format") {
			return s.format()
		}
		command += " " + args[0]
	case "-h", "-help", "--help":
		fmt.Println(s.usage())
		return nil
	}
	if s.name == "yarn" && yarncli.Handles(command) {
		return s.tool("yarn", append([]string{command}, args...))
	}
	if className.MatchString(command) {
		return s.java(command, args)
	}
	return fmt.Errorf("%s %s is not supported.\n%s", s.name, command, s.usage())
}

// standalone reports whether the settings name no cluster, in which case Hadoop works on local files.
func (s *standIn) standalone() bool {
	settings, err := conf.LoadDir(s.confDir)
	name := settings.String("fs.defaultFS", "local")
	return err == nil && os.Getenv(locate.ClusterVariable) == "" && (name == "local" || strings.HasPrefix(name, "file:"))
}

func (s *standIn) tool(name string, args []string) error {
	confDir := s.confDir
	if position, hasPaths := map[string]int{"fs": 0, "job": 1}[name]; hasPaths && len(args) > position && s.standalone() &&
		!strings.HasPrefix(args[position], "-h") && !slices.Contains(args, "-fs") && (name == "fs" || !jobinfo.Handles(args[0])) {
		args, confDir = slices.Insert(args, position, "-fs", "file:///"), ""
	}
	return s.withSettings(confDir, name, args)
}

func (s *standIn) withSettings(confDir, name string, args []string) error {
	if err := os.Setenv(confVariable, confDir); err != nil {
		return err
	}
	return s.hyrax(append([]string{name}, args...))
}

func (s *standIn) hyrax(args []string) error {
	root := newRoot()
	root.SetArgs(args)
	return root.ExecuteContext(tool.AsHadoop(s.ctx))
}
