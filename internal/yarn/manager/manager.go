// Package manager is the resource manager. It runs on the leader of the control group, knows every
// application, and gives out containers by the rules of package scheduler.
//
// An attempt's requests and containers belong to its home, the node where its master runs. Each node holds
// one session with the manager, which begins with the node's whole state. So a new leader rebuilds the
// scheduler from the nodes, and masters never notice the change.
//
// Invariants:
//   - An application has at most one attempt that counts, and that is stored before its master starts.
//   - A submission, a kill and a master's outcome are stored before they are acknowledged.
package manager

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	// settleTime is how long a new manager waits for missing nodes before it grants, refuses or loses anything.
	settleTime = 2 * time.Second
	// reconnectTime is how long a node has to open another session before it is lost. The fault may be this node's own.
	reconnectTime = time.Second
	// AskAgainAfter is the pause before a request that fitted once, and fits nowhere now, is made again.
	AskAgainAfter = 500 * time.Millisecond
	// homePatience is how long it waits before it also starts their applications again elsewhere.
	homePatience = 5 * time.Second
)

// Config is what the manager needs from its node.
type Config struct {
	Mesh     *mesh.Node
	Group    *replog.Group // runs store.Machine
	Keys     *auth.Keys
	Settings Settings
	// Passive leaves unfinished applications for a later manager to resume.
	Passive bool
	Logger  *slog.Logger
}

// manager is the resource manager of one term.
type manager struct {
	Config
	term    context.Context
	number  uint64 // of the term
	started time.Time
	writes  mesh.Outbox[write]

	mu        sync.Mutex
	core      *scheduler.Scheduler
	wake      *time.Timer // for the core's deadline
	sessions  map[mesh.ID]*session
	apps      map[yarnpb.AppID]*app
	scheduled map[string]*app // by their names in the core
	done      []yarnpb.AppID  // oldest first
	homeless  []*app          // they need a home, but no container for it
	syncs     []pendingSync
	settled   bool
	viewStale bool
	lastStamp int64
	changed   wait.Signal // when it settles, and when something is stored or has ended
}

// manage works until term ends. It calls ready once it can take calls.
func manage(term context.Context, config Config, ready func(*manager)) {
	m := &manager{
		Config: config, term: term, number: config.Group.Status().Term, started: time.Now(), core: scheduler.New(queues.Default()),
		sessions: map[mesh.ID]*session{}, apps: map[yarnpb.AppID]*app{}, scheduled: map[string]*app{},
	}
	m.wake = m.after(settleTime, func() {})
	defer m.wake.Stop()
	defer m.after(settleTime, m.settle).Stop()
	defer m.after(homePatience, func() { m.giveUpOnHomes(func(mesh.ID) bool { return true }) }).Stop()
	m.mu.Lock()
	err := m.Group.ReadLocal(m.load)
	m.mu.Unlock()
	if err != nil { // which stops the group
		return
	}
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(m.keepWriting)
	ready(m)
	listener := m.Mesh.Listen(SessionService)
	defer context.AfterFunc(term, func() { _ = listener.Close() })()
	rpc.AcceptLoop(listener, m.Logger, func(stream net.Conn) { m.converse(stream) })
}

func (m *manager) load(r replog.Reader) error {
	if stored := store.LoadQueues(r); stored != nil {
		if err := m.configure(stored); err != nil { // a later release may refuse more
			m.Logger.Error("cannot use the stored queues", "error", err)
		}
	}
	m.restore(store.Apps(r))
	return nil
}

// ParseQueues returns the configuration that a node's files describe.
func ParseQueues(stored *store.Queues) (*queues.Config, error) {
	config, err := queues.Parse(stored.Policy, stored.File)
	if err != nil {
		return nil, err
	}
	return config, config.ApplySite(stored.Site)
}

func (m *manager) configure(stored *store.Queues) error {
	config, err := ParseQueues(stored)
	if err == nil {
		m.core.Configure(config)
	}
	return err
}

// update makes a change under the lock, and then schedules. After the term it does nothing.
func (m *manager) update(change func()) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.term.Err() != nil {
		return false
	}
	change()
	m.publish()
	return true
}

func (m *manager) after(d time.Duration, change func()) *time.Timer {
	return time.AfterFunc(d, func() { m.update(change) })
}

func (m *manager) settle() {
	m.settled = true
	m.changed.Broadcast()
}

// await calls done under the lock until it reports true.
func (m *manager) await(ctx context.Context, done func() bool) error {
	ctx, cancel := wait.Either(ctx, m.term)
	defer cancel()
	err := m.changed.Until(ctx, &m.mu, done)
	if m.term.Err() != nil {
		return replog.ErrNotLeader
	}
	return err
}

// publish schedules, and tells the nodes what changed.
func (m *manager) publish() {
	if m.settled {
		m.sendViews()
		m.findHomes()
		for events := m.core.Schedule(time.Now()); len(events) > 0; events = m.core.Schedule(time.Now()) {
			for _, event := range events {
				m.dispatch(event)
			}
		}
		if deadline, due := m.core.Deadline(); due {
			m.wake.Reset(time.Until(deadline))
		}
	}
	for _, s := range m.syncs {
		name := s.app.name
		s.app.tell(Notice{Standing: &Standing{s.number, m.core.Headroom(name), m.core.Largest(s.app.Queue), m.waiting(s.app)}})
	}
	m.syncs = nil
}

type pendingSync struct {
	app    *app
	number uint64
}

// waiting says what an application waits for, if anything.
func (m *manager) waiting(a *app) string {
	if waiting := m.core.Waiting(a.name); waiting != "" || a.refusal == "" {
		return waiting
	}
	return "a place, since " + a.refusal
}

func (m *manager) dispatch(event scheduler.Event) {
	a := m.scheduled[event.App]
	if a == nil {
		return
	}
	if a.refusal = ""; event.Kind == scheduler.Refused {
		a.refusal = event.Reason
	}
	if event.Request == masterRequest {
		m.onMasterEvent(a, event)
	} else {
		a.tell(Notice{Event: &event})
	}
}

// checkUpgraded keeps commands from a member that would stop on them.
func (m *manager) checkUpgraded() error {
	for _, member := range m.Mesh.Members() {
		if member.Ports[mesh.YARN] == 0 {
			return fmt.Errorf("node %s last ran a release with no YARN: upgrade it, or remove it with `hyrax admin remove`", member.Front())
		}
	}
	return nil
}
