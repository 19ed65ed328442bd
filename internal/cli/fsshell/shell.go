// Package fsshell is `hyrax fs`: Hadoop's file system shell, with its flags,
// output, messages and exit codes.
//
// A command is a command value, which is listed in
// commands. It sees files as items on volumes, so that it serves hdfs: and
// file: paths alike.
package fsshell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// The exit codes, beside 0.
const (
	exitFailed      = 1
	exitInterrupted = tool.ExitInterrupted
	exitUsage       = 255
)

// commands returns the commands in order of name.
func commands() []command {
	return []command{
		appendCommand, catCommand, checksumCommand, chgrpCommand, chmodCommand, chownCommand, concatCommand,
		putCommand.alias("copyFromLocal"), getCommand.alias("copyToLocal"), countCommand, cpCommand, dfCommand, duCommand,
		duCommand.formerly("dus", "-s", "du -s"), expungeCommand, findCommand, getCommand, getfaclCommand, getfattrCommand, getmergeCommand,
		headCommand, helpCommand(), lsCommand, lsCommand.formerly("lsr", "-R", "ls -R"), mkdirCommand, moveFromLocalCommand, moveToLocalCommand,
		mvCommand, putCommand, rmCommand, rmdirCommand, rmCommand.formerly("rmr", "-r", "-rm -r"), setfaclCommand, setfattrCommand, setrepCommand,
		statCommand, tailCommand, testCommand, textCommand, touchCommand, touchzCommand, truncateCommand, usageCommand(),
	}
}

// A shell is one run of one command.
type shell struct {
	ctx      context.Context
	env      tool.Env
	settings conf.Settings
	out      *bufio.Writer

	name     string
	failed   bool
	clusters map[string]*remote // by the authority in a path; "" is the default
	progress *progress
}

// Main runs one command, given after any generic options, and returns its exit code.
func Main(ctx context.Context, env tool.Env, args []string) int {
	generic, args, err := conf.ParseGeneric(args)
	if err == nil && len(generic.Files) > 0 {
		err = errors.New("the option -files is for jobs: leave it out")
	}
	if err != nil {
		fmt.Fprintln(env.Stderr, "hyrax fs:", err)
		return exitUsage
	}
	if len(args) == 0 {
		printUsage(env.Stderr)
		return exitUsage
	}
	s := &shell{ctx: ctx, env: env, settings: generic.Settings, out: bufio.NewWriter(env.Stdout), clusters: map[string]*remote{}}
	defer s.disconnect()
	return s.run(args[0], args[1:])
}

func (s *shell) run(word string, args []string) int {
	if word == "-h" || word == "--help" {
		word = "-help"
	}
	cmd, err := lookUp(word)
	if err == nil {
		if s.name = cmd.name; cmd.successor != "" {
			s.warn("DEPRECATED: Please use '" + cmd.successor + "' instead.")
		}
		var given flags
		if given, args, err = cmd.parse(args); err == nil {
			err = cmd.run(s, given, args)
		}
	}
	if misuse, ok := errors.AsType[tool.UsageError](err); ok {
		_ = s.out.Flush()
		fmt.Fprintf(s.env.Stderr, "%s: %s\n", word, misuse)
		printUsage(s.env.Stderr)
		if s.name != "" {
			cmd.printUsage(s.env.Stderr)
		}
		return exitUsage
	}
	s.report(err)
	if s.out.Flush() != nil {
		s.report(errOutput)
	}
	switch {
	case s.ctx.Err() != nil:
		fmt.Fprintf(s.env.Stderr, "%s: Interrupted\n", s.name)
		return exitInterrupted
	case s.failed:
		return exitFailed
	}
	return 0
}

// report prints an error, if there is one, and lets the command go on.
func (s *shell) report(err error) {
	if err == nil || s.ctx.Err() != nil {
		return
	}
	s.failed = true
	s.warn(describe(err))
}

func (s *shell) warn(message string) {
	_ = s.out.Flush() // a failure shows again at the end
	s.progress.pause(func() { fmt.Fprintf(s.env.Stderr, "%s: %s\n", s.name, message) })
}

// each visits items in order, and reports their errors.
func (s *shell) each(items []item, visit func(item) error) {
	for _, it := range items {
		if s.ctx.Err() == nil {
			s.report(visit(it))
		}
	}
}

// eachExisting is each for a command to which a missing path is an error.
func (s *shell) eachExisting(items []item, visit func(item) error) {
	s.each(items, func(it item) error {
		if !it.exists() {
			return problem(it.shown, notFound)
		}
		return visit(it)
	})
}

// Hadoop's words for what is wrong with a path.
const (
	notFound     = "No such file or directory"
	exists       = "File exists"
	isDirectory  = "Is a directory"
	notDirectory = "Is not a directory"
	ioError      = "Input/output error"
)

var errOutput = errors.New("Unable to write to output stream.") //nolint:staticcheck,revive // Hadoop's words

func problem(path, what string) error { return fmt.Errorf("`%s': %s", path, what) }

// describe gives an error as one line.
func describe(err error) string {
	failed, aboutPath := err.(*fs.PathError) //nolint:errorlint // a wrapped one has been given its words
	if !aboutPath {
		return strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	if _, unreachable := errors.AsType[*rpc.UnreachableError](err); unreachable {
		return describe(failed.Err)
	}
	if remote, ok := errors.AsType[*rpc.RemoteError](err); ok && remote.Error() == failed.Err.Error() {
		line, _, _ := strings.Cut(remote.Error(), "\n")
		return line
	}
	if errors.Is(err, fs.ErrNotExist) {
		return problem(failed.Path, notFound).Error()
	}
	return problem(failed.Path, describe(failed.Err)).Error()
}
