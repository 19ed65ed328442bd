package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hyrax-data/hyrax/internal/daemon"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
)

func newUp() *cobra.Command { return newUpWith(&upFlags{}) }

func newUpWith(flags *upFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a node",
		Long: `Run a node until Ctrl-C or hyrax down. There is no format step: an empty data directory
founds a cluster, or joins one with --join. A line with "ready" is printed once the node serves.`,
		Example: `  hyrax up --detach
  hyrax up --nodes 3
  hyrax up --only zookeeper
  hyrax up --conf /etc/hadoop/conf
  hyrax up --listen 10.0.0.1       # on the first machine
  hyrax up --join TOKEN            # on each other one, with a token from hyrax token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return reportingToParent(func(out announcer) error { return up(cmd, *flags, out) })
		},
	}
	flags.define(cmd)
	return cmd
}

func up(cmd *cobra.Command, flags upFlags, out announcer) error {
	files, err := readSite(flags.conf)
	if err != nil {
		return err
	}
	zoo, err := readZoo(flags.conf)
	if err != nil {
		return err
	}
	if flags.only != "" {
		files.DataDir = cmp.Or(zoo.NodeDir(), files.DataDir)
	}
	config, err := flags.config(files)
	if err != nil {
		return err
	}
	several := cmd.Flags().Changed("nodes") || datadir.IsGroup(config.Dir)
	if err := zoo.apply(cmd.Context(), &config, !several && !flags.inGroup, flags.zkServer); err != nil {
		return err
	}
	if out.parent == nil {
		files.Notes, files.Unneeded = append(files.Notes, zoo.notes(config.Dir)...), append(files.Unneeded, zoo.Unneeded...)
		printSiteNotes(os.Stderr, files, config)
	}
	switch {
	case flags.detach && out.parent == nil:
		return detach(cmd.Context(), config.Dir, passOn(cmd.Flags()))
	case several:
		return runGroup(cmd, flags, config, out)
	}
	if err := flags.place(cmd.Context(), files, &config); err != nil {
		return err
	}
	out.started, err = zoo.meet(cmd.Context(), &config, !flags.zkServer)
	defer out.started()
	if err != nil {
		return err
	}
	// A group's parent needs to hear when each node really serves.
	out.patient, out.hasty = flags.inGroup, flags.zkServer && config.Join == "" && len(zoo.Servers) > 1 && node.HasJoined(config.Dir)
	config.Console = os.Stderr
	return runNode(cmd.Context(), config, out)
}

// passOn spells out the flags that were given, but for some.
func passOn(given *pflag.FlagSet, except ...string) (options []string) {
	given.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, repeated := flag.Value.(pflag.SliceValue); repeated {
			values = list.GetSlice()
		}
		for _, value := range values {
			if !slices.Contains(except, flag.Name) {
				options = append(options, "--"+flag.Name+"="+value)
			}
		}
	})
	return options
}

// detach runs this same command again as a daemon.
func detach(ctx context.Context, dir string, options []string) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	text, err := daemon.Start(ctx, exec.Command(binary, append([]string{"up"}, options...)...))
	if err == nil {
		fmt.Printf("%s\nStop it with `hyrax down%s`.\n", text, dataOption(dir))
	}
	return err
}

func newEmbedded() *cobra.Command {
	config := node.Config{Embedded: true, Ports: node.FreePorts()}
	cmd := &cobra.Command{
		Use:    locate.EmbeddedCommand,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return reportingToParent(func(out announcer) error { return runNode(cmd.Context(), config, out) })
		},
	}
	cmd.Flags().StringVar(&config.Dir, "data", "", "")
	return cmd
}

// announcer tells whoever started this process how the start goes: a person, or a parent process.
type announcer struct {
	parent  *daemon.Parent
	patient bool // the parent waits for as long as it takes
	hasty   bool // the parent starts the other nodes only after this one
	told    *bool
	started func() // may be called twice
}

func reportingToParent(run func(announcer) error) error {
	out := announcer{parent: daemon.FindParent(), told: new(false), started: func() {}}
	err := run(out)
	if out.parent == nil || *out.told {
		return err
	}
	if err == nil {
		err = errors.New("the node was stopped while it started")
	}
	out.parent.Failed(err)
	return exitCode(1)
}

func (a announcer) ready(text string) {
	if *a.told = true; a.parent != nil {
		a.parent.Ready(text)
	} else {
		fmt.Println(text)
	}
}

// waiting releases `up --detach`, so that a script can go on to start the nodes that are awaited.
func (a announcer) waiting(text string) {
	if !a.patient {
		a.ready(text)
	}
}
