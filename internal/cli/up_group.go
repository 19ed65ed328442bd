package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/internal/daemon"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/platform"
)

const maxGroupSize = 254

// group runs the node processes of `hyrax up --nodes N`. They die with it, and it restarts none.
type group struct {
	dir     string
	options func(number int) []string

	mu       sync.Mutex
	children map[int]*exec.Cmd
	serving  bool
	exited   sync.WaitGroup
}

func runGroup(cmd *cobra.Command, flags upFlags, config node.Config, out announcer) error {
	size, err := groupSize(cmd, flags, config)
	if err != nil {
		return err
	}
	lock, err := node.LockGroup(config.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	g := &group{dir: config.Dir, options: groupOptions(cmd.Flags(), flags.racks, config, size), children: map[int]*exec.Cmd{}}
	defer g.stop()
	ctx := cmd.Context()
	if err := g.start(ctx, size); err != nil {
		return err
	}
	status, err := callNode(ctx, locate.Running(config.Dir), node.StatusMethod, &struct{}{})
	if err != nil {
		return err
	}
	health, err := callNode(ctx, locate.Running(config.Dir), node.HealthMethod, &struct{}{})
	if err != nil {
		return err
	}
	out.ready(describe(*status, *health, config.Dir) + g.describe())
	defer context.AfterFunc(ctx, g.stop)()
	g.exited.Wait()
	return nil
}

func groupSize(cmd *cobra.Command, flags upFlags, config node.Config) (int, error) {
	if flags.listen != "" || flags.advertise != "" || config.Join != "" {
		return 0, errors.New("the nodes of --nodes run on 127.0.0.1 to 127.0.0.N and form their own cluster: leave out --listen, --advertise and --join")
	}
	existing := 0
	if datadir.IsGroup(config.Dir) {
		existing = len(datadir.Nodes(config.Dir))
	}
	switch {
	case !cmd.Flags().Changed("nodes"):
		return max(existing, 1), nil
	case flags.nodes < 1 || flags.nodes > maxGroupSize:
		return 0, fmt.Errorf("--nodes %d: give 1 to %d", flags.nodes, maxGroupSize)
	case flags.nodes < existing:
		return 0, fmt.Errorf("%s holds %d nodes, and a cluster cannot shrink.\nUse --nodes %[2]d, or give --data another directory", config.Dir, existing)
	}
	return flags.nodes, nil
}

// groupOptions gives each node the flags of the group, with its own share of what they cannot have in common.
func groupOptions(given *pflag.FlagSet, racks []string, config node.Config, size int) func(int) []string {
	memory := config.Capacity.MemoryMB
	if memory == 0 {
		memory = max(node.DefaultCapacity().MemoryMB/size, minTaskMemoryMB) // the nodes share one machine
	}
	common := append(passOn(given, "data", "detach", "nodes", "task-memory", "disk", "rack", "only"), "--task-memory", strconv.Itoa(memory))
	if only := cmp.Or(config.Only, node.OnlyIn(config.Dir)); only != "" { // which new nodes must be told
		common = append(common, "--only", only)
	}
	return func(number int) []string {
		options := []string{"--data", datadir.Numbered(config.Dir, number), "--listen", groupHost(number)}
		for _, disk := range config.Site.Disks {
			options = append(options, "--disk", datadir.Numbered(disk, number))
		}
		if len(racks) > 0 {
			options = append(options, "--rack", racks[(number-1)%len(racks)])
		}
		return append(options, common...)
	}
}

// start runs the members together, since they need a majority, and then adds new nodes one by one.
func (g *group) start(ctx context.Context, size int) error {
	members, membersCtx := errgroup.WithContext(ctx)
	var newcomers []int
	for number := 1; number <= size; number++ {
		if node.HasJoined(datadir.Numbered(g.dir, number)) {
			members.Go(func() error { return g.startNode(membersCtx, number, "") })
		} else {
			newcomers = append(newcomers, number)
		}
	}
	if err := members.Wait(); err != nil {
		return err
	}
	for _, number := range newcomers {
		token := new("")
		if founded := len(g.children) > 0; founded {
			var err error
			if token, err = callNode(ctx, locate.Running(g.dir), node.TokenMethod, &node.TokenRequest{Uses: 1, Lifetime: time.Minute}); err != nil {
				return err
			}
		}
		if err := g.startNode(ctx, number, *token); err != nil {
			return err
		}
	}
	g.setServing(true)
	return nil
}

func (g *group) startNode(ctx context.Context, number int, token string) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(binary, append([]string{"up", "--in-group"}, g.options(number)...)...)
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), joinVariable+"="+token)
	pending, err := daemon.Begin(cmd, func(cmd *exec.Cmd) error { return platform.StartChild(cmd, nil) })
	if err != nil {
		return err
	}
	g.mu.Lock()
	g.children[number] = cmd
	g.mu.Unlock()
	g.exited.Go(func() { g.watch(number, cmd) })
	if _, err := pending.Wait(ctx); err != nil {
		return fmt.Errorf("node %d: %w", number, err)
	}
	return nil
}

func groupHost(number int) string { return "127.0.0." + strconv.Itoa(number) }

func (g *group) watch(number int, cmd *exec.Cmd) {
	err := cmd.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil && g.serving {
		words := g.options(number)
		for i := range words {
			words[i] = shellWord(words[i])
		}
		fmt.Fprintf(os.Stderr, "Node %d is down (%v). Start it again with `hyrax up %s`.\n", number, err, strings.Join(words, " "))
	}
}

func (g *group) setServing(serving bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.serving = serving
}

func (g *group) describe() (text string) {
	for number := 1; number <= len(g.children); number++ {
		text += fmt.Sprintf("\n  node %d: %s, process %d", number, groupHost(number), g.children[number].Process.Pid)
	}
	return text
}

func (g *group) stop() {
	g.setServing(false)
	for _, child := range g.children {
		_ = child.Process.Signal(syscall.SIGTERM) // it may be down already
	}
	g.exited.Wait()
}
