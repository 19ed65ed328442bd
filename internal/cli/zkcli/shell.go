package zkcli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/zookeeper/client"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const (
	retryPause   = 200 * time.Millisecond
	shownHistory = 11
)

// shell runs commands in one session at a time.
type shell struct {
	ctx     context.Context
	out     *sharedWriter
	errOut  io.Writer
	config  client.Config
	patient bool // it waits for a server as long as a session lasts

	zk      *client.Client
	watcher *client.Watcher
	muted   atomic.Bool // events are not printed

	history  []string // the last is the line being run
	exitCode int      // of the last command
	quit     bool
}

// sharedWriter keeps commands and events from writing at once.
type sharedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *sharedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}

var (
	stateNames = [...]string{client.Disconnected: "Disconnected", client.Connected: "SyncConnected", client.Expired: "Expired", client.AuthFailed: "AuthFailed", client.Closed: "Closed"}
	eventNames = map[wire.EventType]string{
		wire.NodeCreated: "NodeCreated", wire.NodeDeleted: "NodeDeleted", wire.NodeDataChanged: "NodeDataChanged", wire.NodeChildrenChanged: "NodeChildrenChanged",
		client.DataWatchRemoved: "DataWatchRemoved", client.ChildWatchRemoved: "ChildWatchRemoved", client.PersistentWatchRemoved: "PersistentWatchRemoved",
	}
)

func newShell(ctx context.Context, env tool.Env, config client.Config) *shell {
	s := &shell{ctx: ctx, out: &sharedWriter{to: env.Stdout}, errOut: env.Stderr, config: config}
	announce := func(state client.State, kind, path string, zxid int64) {
		if !s.muted.Load() {
			fmt.Fprintf(s.out, "\nWATCHER::\n\nWatchedEvent state:%s type:%s path:%s zxid: %d\n", stateNames[state], kind, path, zxid)
		}
	}
	s.config.OnState = func(state client.State) { announce(state, "None", "null", client.NoZxid) }
	s.watcher = &client.Watcher{Notify: func(e client.Event) { announce(client.Connected, eventNames[e.Type], e.Path, e.Zxid) }}
	return s
}

func (s *shell) connect() error {
	if _, _, err := client.ParseServers(s.config.Servers); err != nil {
		return err
	}
	giveUp := time.Now().Add(s.config.Timeout)
	zk, err := client.Connect(s.ctx, s.config)
	for err != nil && s.patient && !errors.Is(err, wire.AuthFailed) && time.Now().Before(giveUp) && wait.Sleep(s.ctx, retryPause) {
		zk, err = client.Connect(s.ctx, s.config)
	}
	if errors.Is(err, wire.AuthFailed) {
		return fmt.Errorf("%w.\nCheck %s and %s, or the JAAS file", err, userVariable, passwordVariable)
	} else if err != nil {
		return fmt.Errorf("KeeperErrorCode = ConnectionLoss: %w.\nCheck that ZooKeeper is up there, and that both sides agree on TLS; -waitforconnection waits for it", err)
	}
	s.zk = zk
	zk.AwaitNotices()
	return nil
}

// leave prints nothing, so that the last line of the output is a command's.
func (s *shell) leave() {
	s.muted.Store(true)
	s.zk.Close()
	s.zk.AwaitNotices()
}

func (s *shell) executeAll(input lineSource) error {
	for !s.quit && s.ctx.Err() == nil {
		switch line, err := input(); {
		case errors.Is(err, errLongLine):
			s.report(err)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case strings.Trim(line, spaces) != "":
			s.history = append(s.history, line)
			s.executeLine(line)
		}
	}
	return nil
}

func (s *shell) executeLine(line string) {
	if words, err := splitLine(line); err != nil {
		s.report(err)
	} else {
		s.execute(words)
	}
}

// execute prints a command's output, and then the events that it caused.
func (s *shell) execute(words []string) {
	defer func() { s.zk.AwaitNotices() }()
	command, known := commands()[words[0]]
	if !known {
		fmt.Fprintf(s.errOut, "ZooKeeper -server host:port cmd args\n%sCommand not found: Command not found %s\n", commandList(), words[0])
		s.exitCode = exitUnknownCommand
		return
	}
	c, err := command.parse(words)
	switch {
	case err != nil:
	case !command.local && s.zk.Err() != nil:
		fmt.Fprintln(s.out, "Not connected")
		s.exitCode = exitFailure
		return
	case command.keepsCode:
		if err = command.run(s, c); err == nil {
			return
		}
	default:
		if err = command.run(s, c); err != nil {
			err = explain(err, c.argument(0))
		}
	}
	s.report(err)
}

func (s *shell) report(err error) {
	if s.exitCode = 0; err != nil && s.ctx.Err() == nil {
		fmt.Fprintln(s.errOut, err)
		s.exitCode = exitFailure
	}
}

func (s *shell) reconnect(c *call) error {
	servers := s.config.Servers
	if len(c.args) > 0 {
		servers = c.args[0]
	}
	if _, _, err := client.ParseServers(servers); err != nil {
		return err
	}
	s.zk.Close()
	s.zk.AwaitNotices()
	s.config.Servers = servers
	return s.connect()
}

func (s *shell) close(*call) error {
	s.zk.Close()
	return nil
}

func (s *shell) stop(c *call) error {
	s.quit = true
	return s.close(c)
}

func (s *shell) printWatches(c *call) error {
	switch setting := c.argument(0); {
	case setting == "on" || setting == "off":
		s.muted.Store(setting == "off")
	case len(c.args) > 0:
		return c.usage
	case s.muted.Load():
		fmt.Fprintln(s.out, "printwatches is off")
	default:
		fmt.Fprintln(s.out, "printwatches is on")
	}
	return nil
}

func (s *shell) printHistory(*call) error {
	for i := max(len(s.history)-shownHistory, 0); i < len(s.history); i++ {
		fmt.Fprintf(s.out, "%d - %s\n", i, s.history[i])
	}
	return nil
}

func (s *shell) redo(c *call) error {
	now := len(s.history) - 1
	i, err := strconv.Atoi(c.args[0])
	if err != nil || i < 0 || i >= now {
		return failure("Command index out of range")
	}
	if words, _ := splitLine(s.history[i]); len(words) > 0 && words[0] == "redo" { // a line that cannot be split fails again below
		return failure("No redoing redos")
	}
	s.history[now] = s.history[i]
	s.executeLine(s.history[i])
	return nil
}
