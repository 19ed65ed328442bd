// Package zkcli is `hyrax zk`: the commands, output and exit codes of ZooKeeper's zkCli, and the import of Apache's data.
package zkcli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/zookeeper/client"
	"github.com/hyrax-data/hyrax/internal/zookeeper/zoocfg"
)

// The variables that hold an identity to prove by SASL.
const userVariable, passwordVariable = "HYRAX_ZK_USER", "HYRAX_ZK_PASSWORD"

const exitFailure, exitUnknownCommand = 1, 127

const help = `Usage: hyrax zk [-server HOST:PORT,...[/ROOT]] [-timeout MS] [-waitforconnection] [-client-configuration FILE] [COMMAND [ARGUMENT...]]
       hyrax zk import DATADIR [DATALOGDIR]
       hyrax zk import -cancel

Runs one of zkCli's commands, or else reads them from the terminal or a pipe. Without -server it finds the cluster as the other tools do.
` + userVariable + ` and ` + passwordVariable + ` give an identity to prove by SASL.
TLS is set as for Apache's client, in the FILE or in CLIENT_JVMFLAGS.
Import loads the data of a stopped Apache ZooKeeper server into an ensemble that is still empty.

Commands:
`

// options are those before the command.
type options struct {
	servers, settings string
	timeout           time.Duration
	wait, help        bool
}

func parseOptions(args []string) (o options, command []string, err error) {
	for o.timeout = client.DefaultTimeout; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		switch name := args[0]; name {
		case "-h", "-help", "--help":
			o.help = true
		case "-waitforconnection":
			o.wait = true
		case "-r": // allows a read-only server, and Hyrax's never are
		case "-server", "-timeout", "-client-configuration":
			if args = args[1:]; len(args) == 0 || args[0] == "" {
				return o, nil, errors.New("no argument found for option " + name)
			} else if name == "-server" {
				o.servers = args[0]
			} else if name != "-timeout" {
				o.settings = args[0]
			} else if millis, err := strconv.ParseInt(args[0], 10, 32); err == nil && millis > 0 {
				o.timeout = time.Duration(millis) * time.Millisecond
			} else {
				return o, nil, fmt.Errorf("-timeout takes a positive number of milliseconds, not %q", args[0])
			}
		default:
			return o, nil, fmt.Errorf("there is no option %s; see `hyrax zk -help`", name)
		}
	}
	return o, args, nil
}

// Main is a tool.Main.
func Main(ctx context.Context, env tool.Env, args []string) int {
	o, command, err := parseOptions(args)
	code := 0
	switch {
	case err != nil:
	case o.help:
		fmt.Fprint(env.Stdout, help, commandList())
	case o.servers != "" && env.Cluster != "":
		err = errors.New("give -server or --cluster, not both")
	case len(command) > 0 && command[0] == "import":
		err = runImport(ctx, env, o, command[1:])
	default:
		code, err = runShell(ctx, env, o, command)
	}
	if ctx.Err() != nil {
		return tool.ExitInterrupted
	} else if err != nil {
		fmt.Fprintln(env.Stderr, "Error:", err)
		return exitFailure
	}
	return code
}

func clientConfig(o options) (client.Config, error) {
	given, err := zoocfg.ReadClient(o.settings, os.Getenv("CLIENT_JVMFLAGS")+" "+os.Getenv("JVMFLAGS"))
	config := client.Config{Servers: o.servers, Timeout: o.timeout, User: given.User, Password: given.Password, TLS: given.TLS}
	if user := os.Getenv(userVariable); user != "" {
		config.User, config.Password = user, os.Getenv(passwordVariable)
	}
	return config, err
}

func runShell(ctx context.Context, env tool.Env, o options, command []string) (code int, err error) {
	config, err := clientConfig(o)
	if err != nil {
		return 0, err
	}
	s := newShell(ctx, env, config)
	if s.patient = o.wait; o.servers == "" {
		found, err := findEnsemble(ctx, env.Cluster, config.TLS != nil)
		if err != nil {
			return 0, err
		}
		defer found.release()
		s.config.Servers = found.servers
	}
	fmt.Fprintln(s.out, "Connecting to", s.config.Servers)
	var input lineSource
	if len(command) == 0 {
		input = s.openInput(env)
	}
	if err := s.connect(); err != nil {
		return 0, err
	}
	defer s.leave()
	if input == nil {
		s.execute(command)
		return s.exitCode, nil
	}
	err = s.executeAll(input)
	return s.exitCode, err
}
