// Package nodemanager runs the containers of Apache's application masters on one node.
//
// Invariants:
//   - A container's id starts at most once, and never after Stop or FinishApp has named it.
//   - A container is reported as ended only when its processes are gone.
//   - The node fills a directory before it hands it to an account, and afterwards reads from it only through launch.Account.Open.
//   - An application's local directory, which holds its map output, lasts until FinishApp. Its logs last until they are in HDFS.
package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/cgroup"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/health"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/keeper"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/localize"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/mapshuffle"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	// memoryOfEnds is how long an ended container or application is remembered. It outlasts any container token.
	memoryOfEnds = time.Hour
	diskInterval = 10 * time.Second
)

// Config is what a Manager needs of its node.
type Config struct {
	Launcher *launch.Launcher
	Keys     *auth.Keys
	Logger   *slog.Logger
	// Dir is a durable directory, for containers' logs and for cleaning up after a crash.
	Dir                         string
	Host                        string
	Port, HTTPPort, ShufflePort int
	Site                        conf.Settings
	// HDFS returns a client of this cluster, which must be closed.
	HDFS func(auth.Principal) *hdfs.Client
	// IsOurs reports whether the authority of an hdfs: URL names this cluster.
	IsOurs func(authority string) bool
	// Tokens returns what to add to the token file of each of a submitter's containers.
	Tokens func(auth.Principal) []auth.Token
	// ClientFiles returns the files of containers' HADOOP_CONF_DIR.
	ClientFiles func() map[string][]byte
	// Report is told, in order, when a container is accepted and when it has ended. It must neither block nor call the Manager.
	Report func(Status)
	// Health is told when the node's problem changes. It begins with none, which is "".
	Health func(problem string)
}

// Status is a container's state.
type Status struct {
	Grant       token.Grant
	Started     time.Time
	Ended       bool
	ExitStatus  int
	Diagnostics string
}

// Manager is safe for concurrent use.
type Manager struct {
	config  Config
	site    site
	node    string // HOST:PORT
	cache   *localize.Cache
	keepers keeper.Pool
	shuffle mapshuffle.Service
	logs    *logStore
	// cgroups is claimed with the first container, so that a node that runs none changes nothing. It gives nil if there are none.
	cgroups func() *cgroup.Parent

	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu         sync.Mutex
	started    startedList
	containers map[yarnpb.ContainerID]*container // with those that have ended lately, or were stopped before they came
	apps       map[yarnpb.AppID]*app
	finished   map[yarnpb.AppID]time.Time
	polled     map[*container]bool // whether each was over its memory at the last look
	polling    bool
}

// Start ends what an earlier run left behind, and begins to aggregate its logs.
func Start(config Config) (*Manager, error) {
	site, err := readSite(config.Site)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		config: config, site: site, node: net.JoinHostPort(config.Host, strconv.Itoa(config.Port)),
		cache:      localize.New(localize.Config{Launcher: config.Launcher, HDFS: config.HDFS, IsOurs: config.IsOurs, Size: site.cacheSize}),
		containers: map[yarnpb.ContainerID]*container{}, apps: map[yarnpb.AppID]*app{}, finished: map[yarnpb.AppID]time.Time{}, polled: map[*container]bool{},
	}
	m.shuffle = mapshuffle.Service{Port: config.ShufflePort, Find: m.findJob}
	m.cgroups = sync.OnceValue(m.claimCgroup)
	if site.strictCPU && !m.cgroups().LimitsCPU() {
		return nil, fmt.Errorf("%s needs a cgroup v2 of the node's own: start it with systemd's Delegate=yes, or remove the setting", strictCPUSetting)
	}
	if m.logs, err = openLogStore(config, site, m.node); err != nil {
		return nil, fmt.Errorf("open containers' logs: %w", err)
	}
	m.started = startedList(filepath.Join(config.Dir, "started"))
	earlier, err := m.started.trim()
	if err != nil {
		return nil, err
	}
	for _, id := range earlier {
		m.Stop(id, yarnpb.ExitAborted, "It ran before its node restarted.")
	}
	left := m.logs.all()
	for _, logs := range left {
		keeper.Sweep(logs.Mark)
	}
	m.life, m.end = context.WithCancel(context.Background())
	m.work.Go(func() {
		for _, logs := range left {
			m.work.Go(func() { m.logs.retire(m.life, logs) })
		}
		m.logs.prune(m.life)
	})
	m.work.Go(func() { health.Watch(m.life, m.healthChecks(), config.Health) })
	m.work.Go(m.forgetOldEnds)
	return m, nil
}

func (m *Manager) claimCgroup() *cgroup.Parent {
	parent, err := cgroup.Claim()
	if err != nil {
		m.config.Logger.Info("containers get no cgroups, so their memory is polled and their CPU time is not limited", "reason", err)
		return nil
	}
	return parent
}

func (m *Manager) healthChecks() []health.Check {
	checks := m.site.scripts
	if disk := m.site.disk; disk != nil {
		disk.Dir = m.config.Launcher.Scratch()
		checks = append(checks, health.Check{Every: m.site.diskInterval, Run: disk.Run})
	}
	return checks
}

func (m *Manager) forgetOldEnds() {
	for wait.Sleep(m.life, memoryOfEnds/4) {
		m.mu.Lock()
		_, _ = m.started.trim() // the next start reports a failure
		maps.DeleteFunc(m.finished, func(_ yarnpb.AppID, at time.Time) bool { return time.Since(at) > memoryOfEnds })
		maps.DeleteFunc(m.containers, func(_ yarnpb.ContainerID, c *container) bool {
			return c.status.Ended && time.Since(c.ended) > memoryOfEnds
		})
		m.mu.Unlock()
	}
}

// Close ends every container. Logs that are not yet in HDFS go there after the next Start.
func (m *Manager) Close() {
	m.mu.Lock()
	for _, c := range m.containers {
		c.stop(yarnpb.ExitAborted, "The container's node was stopped.")
	}
	m.end()
	m.mu.Unlock()
	m.work.Wait()
	m.keepers.Close()
	m.cache.Close()
	m.logs.close()
}

// Launch accepts a container and returns at once. The extra tokens are added to its token file. If it fails, nothing is reported.
func (m *Manager) Launch(grant token.Grant, launchContext *yarnpb.ContainerLaunchContextProto, extra ...auth.Token) error {
	account, err := m.config.Launcher.AccountFor(grant.Submitter)
	if err != nil {
		return err
	}
	plan, err := m.plan(grant, launchContext, append(m.config.Tokens(grant.Submitter), extra...))
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", grant.ID, err)
	}
	id := grant.ID.Attempt.App
	m.mu.Lock()
	defer m.mu.Unlock()
	_, finished := m.finished[id]
	switch earlier := m.containers[grant.ID]; {
	case m.life.Err() != nil:
		return errors.New("the node is stopping")
	case finished:
		return fmt.Errorf("cannot start %s: its application has finished", grant.ID)
	case earlier != nil && earlier.app == nil:
		return fmt.Errorf("cannot start %s: %s", grant.ID, earlier.status.Diagnostics)
	case earlier != nil:
		return fmt.Errorf("%s has been started before: ask for a new container", grant.ID)
	}
	if err := m.started.add(grant); err != nil {
		return fmt.Errorf("cannot start %s: %w", grant.ID, err)
	}
	a := m.apps[id]
	if a == nil {
		a = &app{Owner: localize.Owner{App: id, Submitter: grant.Submitter, Account: account}}
		m.apps[id] = a
	}
	if plan.shuffleSecret != nil {
		a.shuffleSecret = plan.shuffleSecret
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	c := &container{app: a, cancel: cancel, status: Status{Grant: grant, Started: time.Now(), ExitStatus: yarnpb.ExitInvalid}}
	m.containers[grant.ID] = c
	m.config.Report(c.status)
	a.running.Add(1)
	m.work.Go(func() {
		defer a.running.Done()
		m.run(ctx, c, grant, plan)
	})
	return nil
}

// Stop ends a container with the given outcome, unless it has one. One that has not started never will.
func (m *Manager) Stop(id yarnpb.ContainerID, exitStatus int, diagnostics string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.containers[id]; c != nil {
		c.stop(exitStatus, diagnostics)
		return
	}
	m.containers[id] = &container{ended: time.Now(), status: Status{Grant: token.Grant{ID: id}, Ended: true, ExitStatus: exitStatus, Diagnostics: diagnostics}}
}

// FinishApp returns at once. It stops an application's containers, aggregates its logs and removes its files.
func (m *Manager) FinishApp(id yarnpb.AppID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.finished[id] = time.Now()
	a := m.apps[id]
	if a == nil || m.life.Err() != nil {
		return
	}
	delete(m.apps, id)
	maps.DeleteFunc(m.containers, func(_ yarnpb.ContainerID, c *container) bool {
		if c.app == a {
			c.stop(yarnpb.ExitAppFinished, "The container was stopped because its application had finished.")
		}
		return c.app == a && c.status.Ended
	})
	m.work.Go(func() {
		a.running.Wait()
		m.cache.Drop(id)
		if dirs := a.dirs.Load(); dirs != nil {
			m.remove(dirs.top)
			m.logs.retire(m.life, dirs.logs)
		}
	})
}

// remove takes a directory away in the background. It may be called only from a goroutine of m.work.
func (m *Manager) remove(dir string) {
	m.work.Go(func() {
		wait.Sleep(m.life, m.site.removeDelay)
		if err := launch.RemoveDir(dir); err != nil {
			m.config.Logger.Warn("cannot remove a container's files", "error", err)
		}
	})
}

// Shuffle serves map output to Apache's reduce tasks.
func (m *Manager) Shuffle() http.Handler { return m.shuffle }

func (m *Manager) findJob(job string) (mapshuffle.Job, bool) {
	id, err := yarnpb.ParseAppID(job)
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.apps[id]
	if err != nil || a == nil || len(a.shuffleSecret) == 0 {
		return mapshuffle.Job{}, false
	}
	return mapshuffle.Job{Secret: a.shuffleSecret, Open: a.openLocal}, true
}
