// Package hdfsadmin is `hyrax dfsadmin`, `fsck`, `balancer`, `haadmin`, `getconf` and `debug`, with Hadoop's flags, output and exit codes.
package hdfsadmin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const exitFailed = 255

// A session is one run of a tool.
type session struct {
	ctx      context.Context
	env      tool.Env
	settings conf.Settings // the generic options
	name     string        // what an error starts with
	code     int           // the exit code, if it is not the usual one for the outcome

	cluster  *locate.Cluster
	client   *hdfs.Client
	namenode *rpc.Client // which client uses too
	blocks   transfer.Pool
}

func program(name, usage string, run func(s *session, args []string) error) tool.Main {
	usage = "Usage: hyrax " + name + " [-conf FILE] [-D NAME=VALUE] [-fs URI] " + usage
	return func(ctx context.Context, env tool.Env, args []string) int {
		generic, args, err := conf.ParseGeneric(args)
		if len(args) > 0 && slices.Contains([]string{"-help", "--help", "-h", "-usage"}, args[0]) {
			fmt.Fprintln(env.Stdout, usage)
			return 0
		}
		s := &session{ctx: ctx, env: env, settings: generic.Settings, name: name}
		if err == nil {
			err = run(s, args)
		}
		if s.client != nil {
			_, _ = s.client.Close(), s.namenode.Close() // every call has had its answer
			s.blocks.Close()
		}
		if ctx.Err() != nil {
			return tool.ExitInterrupted
		}
		s.report(err)
		if _, misuse := errors.AsType[tool.UsageError](err); misuse {
			fmt.Fprintln(env.Stderr, usage)
		}
		return s.code
	}
}

// report prints an error, if there is one, and lets the tool go on.
func (s *session) report(err error) {
	if err == nil {
		return
	}
	if s.code == 0 {
		s.code = exitFailed
	}
	message := err.Error()
	if remote, ok := errors.AsType[*rpc.RemoteError](err); ok {
		if message, _, _ = strings.Cut(remote.Error(), "\n"); remote.Class == rpc.ClassNoSuchProtocol {
			message = s.cluster.URI + " is not a Hyrax cluster: use its own tool"
		}
	} else if failed, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
		message = "`" + failed.Path + "': No such file or directory"
	}
	fmt.Fprintf(s.env.Stderr, "%s: %s\n", s.name, message)
}

func (s *session) printf(format string, args ...any) { fmt.Fprintf(s.env.Stdout, format, args...) }

// connect finds the cluster, and opens no connection yet.
func (s *session) connect() (err error) {
	if s.cluster, err = locate.Find(s.ctx, locate.Options{Cluster: s.env.Cluster, Settings: s.settings}); err == nil {
		s.namenode = s.cluster.NewClient(hdfspb.ClientProtocol)
		s.client = hdfs.NewClientOver(s.cluster, s.namenode, &s.blocks).WithContext(s.ctx)
	}
	return err
}

// A verb is the first argument of dfsadmin or haadmin.
type verb struct {
	name, usage string
	least, most int // arguments
	run         func(s *session, args []string) error
}

const many = 1 << 30

// withVerbs makes a tool. refused lists the verbs of Hadoop's that it lacks, and why says so.
func withVerbs(name string, verbs []verb, refused, why string) tool.Main {
	usage := "COMMAND"
	for _, v := range verbs {
		usage += strings.TrimRight("\n  -"+v.name+" "+v.usage, " ")
	}
	return program(name, usage, func(s *session, args []string) error {
		if len(args) == 0 {
			return tool.UsageError("give a command")
		}
		s.name = strings.TrimPrefix(args[0], "-")
		i := slices.IndexFunc(verbs, func(v verb) bool { return "-"+v.name == args[0] })
		switch args = args[1:]; {
		case slices.Contains(strings.Fields(refused), s.name):
			return errors.New(why)
		case i < 0:
			return tool.UsageError("Unknown command")
		case len(args) < verbs[i].least || len(args) > verbs[i].most:
			return tool.UsageError("incorrect number of arguments")
		}
		if err := s.connect(); err != nil {
			return err
		}
		return verbs[i].run(s, args)
	})
}

func parseSize(text, what string) (int64, error) {
	n, err := conf.ParseBytes(strings.TrimSpace(text))
	if err != nil {
		return 0, tool.UsageError(fmt.Sprintf("%q is not a valid value for a %s.", text, what))
	}
	return n, nil
}
