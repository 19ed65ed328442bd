// Package cli is the hyrax command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/cli/yarncli"
	"github.com/hyrax-data/hyrax/internal/jobs"
	"github.com/hyrax-data/hyrax/internal/locate"
)

const (
	// echoTime covers a signal that comes twice, as when it goes to the process and to its group.
	echoTime = 200 * time.Millisecond
	// cleanUpTime is what a tool gets after a signal. It may be blocked where no context reaches.
	cleanUpTime = 10 * time.Second
)

// exitCode ends the command with a status, after it has printed its own message.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs the command and returns its exit status.
func Main(args []string) int {
	jobs.ServeExecutor()
	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(echoTime, stop) }) // a second signal ends the process
	root := newRoot()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "hyrax:", err)
	return 1
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "hyrax",
		Short: "A Hadoop cluster and its tools in one binary",
		Long: `Hyrax is a Hadoop cluster and its tools in one binary.

Tools find their cluster through --cluster, HYRAX_CLUSTER or HADOOP_CONF_DIR. With none of them
set they use the default data directory (HYRAX_DATA, or else ~/.local/share/hyrax): its running
node, or else an embedded one that starts and stops by itself.`,
		Example: `  hyrax job wordcount file:README.md
  hyrax up --detach
  hyrax fs -put README.md /tmp`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(newUp(), newDown(), newToken(), newEnv(), newLinks(), newAdmin(), newVersion(), newEmbedded(), newStandIn())
	root.AddCommand(tools()...)
	root.AddCommand(newTool("yarn", "Follow applications, nodes, queues and logs, as yarn does", yarncli.Run))
	return root
}

// newTool wraps a tool that parses its own arguments in Hadoop's way. Only --cluster is taken out for it.
func newTool(name, short string, main tool.Main) *cobra.Command {
	cmd := &cobra.Command{
		Use:                name,
		Short:              short,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, args, err := locate.TakeFlag(args)
			if err != nil {
				return err
			}
			env := tool.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Cluster: cluster}
			defer context.AfterFunc(cmd.Context(), func() { time.AfterFunc(cleanUpTime, func() { os.Exit(tool.ExitInterrupted) }) })()
			return exitCode(main(cmd.Context(), env, args))
		},
	}
	cmd.SetHelpFunc(func(*cobra.Command, []string) {
		main(context.Background(), tool.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}, []string{"-help"})
	})
	return cmd
}
