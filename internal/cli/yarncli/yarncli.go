// Package yarncli is `hyrax yarn`, with the flags, output and exit codes of Hadoop's `yarn` command.
package yarncli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	exitError   = 1   // what Java gives for an exception
	exitRefused = 255 // what Hadoop's tools return as -1
)

// A command is the first argument. Its actions are tried in order.
type command struct {
	actions []action
	refused string // Hadoop's flags that Hyrax lacks
}

// An action is chosen by the first flag in its usage, and allows the others there. In a usage, a word in
// capitals is a value of the flag before it, "..." allows more, and brackets mean that it may be left out.
type action struct {
	usage, about string
	run          func(*session) error
}

var commands = map[string]command{
	"application": applicationCommand, "app": applicationCommand, "applicationattempt": attemptCommand, "container": containerCommand,
	"node": nodeCommand, "queue": queueCommand, "logs": logsCommand, "top": topCommand, "rmadmin": adminCommand,
}

// Handles reports whether Run has a command of that name.
func Handles(name string) bool {
	_, known := commands[name]
	return known
}

// A refusal is a message that Hadoop's tool prints on standard output before it fails.
type refusal string

func (r refusal) Error() string { return string(r) }

// A failure is any other error for which Hadoop's tool returns -1.
type failure struct{ error }

func failf(format string, args ...any) error { return failure{fmt.Errorf(format, args...)} }

// A session is one run of a command.
type session struct {
	ctx   context.Context
	env   tool.Env
	flags flags

	cluster *locate.Cluster
	mu      sync.Mutex
	clients map[string]*rpc.Client // by protocol
}

// Run runs the command that args begins with.
func Run(ctx context.Context, env tool.Env, args []string) int {
	if len(args) == 0 || !Handles(args[0]) {
		usage := "Usage: hyrax yarn " + strings.Join(slices.Sorted(maps.Keys(commands)), "|") + " [-help]"
		if len(args) > 0 && isHelp(args[0]) {
			fmt.Fprintln(env.Stdout, usage)
			return 0
		}
		fmt.Fprintln(env.Stderr, usage)
		return exitError
	}
	name, c := args[0], commands[args[0]]
	if slices.ContainsFunc(args, isHelp) {
		fmt.Fprint(env.Stdout, c.usage(name))
		return 0
	}
	s := &session{ctx: ctx, env: env, clients: map[string]*rpc.Client{}}
	err := s.run(c, args[1:])
	for _, client := range s.clients {
		_ = client.Close() // every call has had its answer
	}
	if ctx.Err() != nil {
		return tool.ExitInterrupted
	}
	if err == nil {
		return 0
	}
	if _, refused := errors.AsType[refusal](err); refused {
		fmt.Fprintln(env.Stdout, err)
		return exitRefused
	}
	fmt.Fprintf(env.Stderr, "%s: %s\n", name, s.explain(err))
	if _, misuse := errors.AsType[tool.UsageError](err); misuse {
		fmt.Fprint(env.Stderr, c.usage(name))
		return exitRefused
	}
	if _, failed := errors.AsType[failure](err); failed || name == "logs" || name == "rmadmin" {
		return exitRefused
	}
	return exitError
}

func isHelp(arg string) bool { return arg == "-help" || arg == "--help" || arg == "-h" }

func (c command) usage(name string) string {
	text := "Usage: hyrax yarn " + name + " [-conf FILE] [-D NAME=VALUE] ...\n"
	for _, a := range c.actions {
		text += "  " + a.usage + "\n      " + a.about + "\n"
	}
	return text
}

func (s *session) run(c command, args []string) error {
	generic, args, err := conf.ParseGeneric(args)
	if err != nil {
		return tool.UsageError(err.Error())
	}
	chosen, given, err := c.parse(args)
	if err != nil {
		return err
	}
	s.flags = given
	if s.cluster, err = locate.Find(s.ctx, locate.Options{Cluster: s.env.Cluster, Settings: generic.Settings}); err != nil {
		return err
	}
	return chosen.run(s)
}

func (s *session) explain(err error) string {
	switch remote, ok := errors.AsType[*rpc.RemoteError](err); {
	case !ok:
		return err.Error()
	case remote.Class == rpc.ClassNoSuchProtocol:
		return s.cluster.URI + " does not serve YARN: name a Hyrax cluster that does, or use Apache's own tool"
	default:
		return remote.Message
	}
}

// Invoke keeps one connection for each protocol.
func (s *session) Invoke(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
	s.mu.Lock()
	if s.clients[protocol] == nil {
		s.clients[protocol] = s.cluster.NewClient(protocol)
	}
	client := s.clients[protocol]
	s.mu.Unlock()
	return client.Invoke(ctx, protocol, method, request)
}

func call[Req, Resp any](s *session, method rpc.Method[Req, Resp], request *Req) (*Resp, error) {
	return method.Call(s.ctx, s, request)
}

// printf keeps others' names and diagnostics from steering the terminal.
func (s *session) printf(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = printable(text)
		}
	}
	fmt.Fprintf(s.env.Stdout, format, args...)
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return '?'
		}
		return r
	}, text)
}

// fields prints pairs of a label and a value, each on a line.
func (s *session) fields(pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		s.printf("\t%s : %v\n", pair...)
	}
}
