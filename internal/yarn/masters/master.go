package masters

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// tidyingTime is how long a master may go on after it has reported its outcome.
const tidyingTime = time.Minute

// blameless are the exit statuses of a master for which the cluster is at fault.
var blameless = []int{yarnpb.ExitAborted, yarnpb.ExitDisksFailed, yarnpb.ExitPreempted, yarnpb.ExitKilledByManager}

// master is an attempt at its home.
type master struct {
	*Service
	app       *yarn.App
	submitted yarnpb.ApplicationSubmissionContextProto
	silence   *time.Timer
	ending    chan yarn.Ending // takes the first reason to end

	calling  sync.Mutex                    // held for each of the master's calls; it comes before mu
	last     *yarnpb.AllocateResponseProto // nil until it has registered
	endpoint store.Endpoint
	largest  yarn.Resource

	mu          sync.Mutex
	next        *yarnpb.AllocateResponseProto // what has happened since the last answer
	finished    bool
	asks        asks
	undelivered map[uint64]mesh.ID // the nodes of granted requests
	containers  map[uint64]*container
	links       map[mesh.ID]*link // nil once it has ended
	introduced  map[mesh.ID]bool  // the nodes whose tokens it has
	avoided     map[string]bool
}

// Run starts an attempt's master, and returns when the attempt is over.
func (s *Service) Run(app *yarn.App) {
	m := &master{
		Service: s, app: app, ending: make(chan yarn.Ending, 1), next: &yarnpb.AllocateResponseProto{}, asks: newAsks(app, s.Mesh.Members),
		undelivered: map[uint64]mesh.ID{}, containers: map[uint64]*container{}, links: map[mesh.ID]*link{}, introduced: map[mesh.ID]bool{}, avoided: map[string]bool{},
	}
	m.silence = time.AfterFunc(s.Settings.MasterSilence, func() { m.fail(true, "its master made no call for %v", s.Settings.MasterSilence) })
	defer m.silence.Stop()
	err := m.loadSubmission()
	s.mu.Lock()
	s.masters[app.ID] = m
	s.mu.Unlock()
	app.Follow(m.onEvent)
	switch {
	case err != nil:
		m.fail(false, "cannot read its submission: %v", err)
	case app.Record.Kind == store.Managed:
		m.launch()
	default:
		_ = app.Keep(s.ctx, nil) // the manager hands its token out once it hears from here; a dismissal is also an event
	}
	select {
	case ending := <-m.ending:
		m.stopAll()
		app.End(s.ctx, ending)
	case <-s.ctx.Done():
		m.stopAll()
	}
}

func (m *master) loadSubmission() error {
	spec, _, err := m.YARN.Blobs(m.ctx, m.app.ID.App)
	if err != nil {
		return err
	}
	return m.submitted.UnmarshalVT(spec)
}

func (m *master) launch() {
	m.mu.Lock()
	c := m.track(manager.MasterContainer, m.Mesh.Self(), m.app.Record.Master)
	m.mu.Unlock()
	grant := m.grant(c)
	grant.Master = true
	spec := m.submitted.AmContainerSpec
	for _, variable := range [][2]string{
		{"APP_SUBMIT_TIME_ENV", fmt.Sprint(m.app.Record.Submitted)},
		{"MAX_APP_ATTEMPTS", fmt.Sprint(m.app.Record.MaxFailures)},
		{"APPLICATION_WEB_PROXY_BASE", "/proxy/" + m.app.ID.App.String()},
	} {
		spec.Environment = append(spec.Environment, &yarnpb.StringStringMapProto{Key: &variable[0], Value: &variable[1]})
	}
	if err := m.Containers.Launch(grant, spec, token.ForManager(m.Keys, m.app.ID)); err != nil {
		m.fail(true, "its master could not be started: %v", err)
	}
}

func (m *master) end(ending yarn.Ending) {
	select {
	case m.ending <- ending:
	default:
	}
}

// fail ends the attempt. That is no failure if the master has reported its outcome.
func (m *master) fail(counted bool, format string, args ...any) {
	m.end(yarn.Ending{Failure: &store.Failure{Reason: manager.Shorten(fmt.Sprintf(format, args...), manager.MaxDiagnostics), Counted: counted}})
}

func (m *master) onMasterExit(status int, diagnostics string) {
	m.fail(!slices.Contains(blameless, status), "its master, in %s, exited with code %d before it reported an outcome.\n%s\nSee `hyrax yarn logs -applicationId %s`.",
		m.app.ContainerID(manager.MasterContainer), status, diagnostics, m.app.ID.App)
}

// stopAll ends every container, the master's included, and takes no more calls.
func (m *master) stopAll() {
	m.Service.mu.Lock()
	delete(m.masters, m.app.ID)
	m.Service.mu.Unlock()
	m.mu.Lock()
	links := m.links
	m.links = nil
	for _, c := range m.containers {
		c.unstarted.Stop()
	}
	m.mu.Unlock()
	// A later attempt must not meet this one's programs.
	ctx, cancel := context.WithTimeout(m.ctx, replog.Patience)
	defer cancel()
	endLinks(ctx, links)
}
