// Package agent runs tasks on one node for the supervisors of jobs, in executor processes, and
// serves their outputs. The node's own process runs no task code.
//
// A supervisor holds one stream, a session, to each node that it uses. When a session ends for
// any reason, the agent kills that job's tasks and removes its files.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/workspace"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
	"github.com/hyrax-data/hyrax/internal/task/wire"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
)

// filesService is where nodes get a job's files from the node that took the job.
const filesService = "dataflow-files/1"

// Config is what an agent needs from its node.
type Config struct {
	Mesh     *mesh.Node
	Keys     *auth.Keys
	Launcher *launch.Launcher
	// Shuffle is the node's shuffle port. The agent closes it.
	Shuffle net.Listener
	// MapOutput serves the shuffle of Apache's MapReduce on the same port.
	MapOutput http.Handler
	// HDFS is the address at which tasks reach the cluster.
	HDFS   string
	Logger *slog.Logger
}

// An Agent is safe for concurrent use.
type Agent struct {
	config   Config
	store    *workspace.Store
	builtin  *pool
	http     *http.Server
	ctx      context.Context
	stop     context.CancelFunc
	handlers sync.WaitGroup

	mu   sync.Mutex
	jobs map[string]*job
}

// Start serves until Close.
func Start(config Config) *Agent {
	a := &Agent{config: config, store: workspace.NewStore(config.Launcher), jobs: map[string]*job{}}
	a.ctx, a.stop = context.WithCancel(context.Background())
	binary, _ := platform.Executable() // if it is unknown, starting an executor says so
	a.builtin = &pool{path: binary, mode: task.ModeBuiltin, dir: "/"}
	routes := http.NewServeMux()
	routes.Handle("GET "+shuffle.Path, shuffle.Handler(a.findOutput))
	routes.Handle("/mapOutput", config.MapOutput)
	a.http = &http.Server{
		Handler: routes, ReadHeaderTimeout: 20 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10,
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
	a.handlers.Go(func() { _ = a.http.Serve(config.Shuffle) }) // it returns only when closed
	a.accept(Service, a.serveSession)
	a.accept(filesService, a.serveFile)
	return a
}

func (a *Agent) accept(service string, serve func(net.Conn)) {
	listener := a.config.Mesh.Listen(service)
	context.AfterFunc(a.ctx, func() { _ = listener.Close() })
	go rpc.AcceptLoop(listener, a.config.Logger, func(conn net.Conn) {
		defer conn.Close()
		if a.enter() {
			defer a.handlers.Done()
			defer context.AfterFunc(a.ctx, func() { _ = conn.Close() })()
			serve(conn)
		}
	})
}

// enter counts a handler, unless Close has begun.
func (a *Agent) enter() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	open := a.ctx.Err() == nil
	if open {
		a.handlers.Add(1)
	}
	return open
}

// Close kills every task and executor.
func (a *Agent) Close() {
	a.mu.Lock()
	a.stop()
	a.mu.Unlock()
	_ = a.http.Close() // its only error is the listener's
	a.handlers.Wait()
	a.builtin.close()
}

// Workspace opens a job's directory on this node, or says why its programs may not run here.
func (a *Agent) Workspace(begin *Begin) (*workspace.Workspace, error) {
	var account launch.Account
	if begin.Runtime != plan.Builtin {
		var err error
		if account, err = a.config.Launcher.AccountFor(begin.Submitter); err != nil {
			return nil, err
		}
	}
	return a.store.Open(begin.Job, account, begin.Files)
}

func (a *Agent) serveSession(conn net.Conn) {
	var j *job
	reports := new(mesh.Outbox[Report])
	// However the session ends, the job is over here, so the reason does not matter.
	_ = mesh.Converse(a.ctx, conn, reports, func(orders []Order) bool {
		for _, order := range orders {
			switch {
			case order.End:
				return false
			case order.Begin != nil && j == nil:
				j = a.begin(order.Begin, mesh.PeerOf(conn), reports)
			case j != nil:
				j.obey(order)
			}
		}
		return true
	})
	if j != nil {
		j.end()
	}
}

func (a *Agent) findOutput(jobID string, attempt uint64) ([]byte, *shuffle.Output) {
	a.mu.Lock()
	j := a.jobs[jobID]
	a.mu.Unlock()
	if j == nil {
		return nil, nil
	}
	return j.Secret, j.output(attempt).Output
}

// Locate fills in the path of a source if it is finished and on this node.
func (a *Agent) Locate(jobID string, source *shuffle.Source) {
	a.mu.Lock()
	j := a.jobs[jobID]
	a.mu.Unlock()
	if j != nil {
		source.Path = j.output(source.Attempt).finishedAt
	}
}

type fileRequest struct {
	Job  string
	File int
}

// serveFile sends one of a job's files. If it cannot, the other node finds the stream short.
func (a *Agent) serveFile(conn net.Conn) {
	request, err := wire.Read[fileRequest](conn, rpc.MaxMessage)
	if err != nil {
		return
	}
	w := a.store.Find(request.Job)
	if w == nil || !w.Has(request.File) {
		return
	}
	file, err := os.Open(w.Path(request.File))
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = io.Copy(conn, file)
}

func (a *Agent) fetchFile(ctx context.Context, from mesh.ID, request fileRequest) (io.ReadCloser, error) {
	conn, err := a.config.Mesh.Dial(ctx, from, filesService)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := wire.Write(conn, request); err != nil {
		return nil, errors.Join(fmt.Errorf("ask node %s: %w", from, err), conn.Close())
	}
	return conn, nil
}

// tokenLife is the longest that one task can work, which is also Hadoop's limit on a token.
const tokenLife = 7 * 24 * time.Hour

// Token returns a token for a task that starts now. It is the same for an hour, so that
// executors keep their connections.
func (a *Agent) Token(submitter auth.Principal) auth.Token {
	return a.config.Keys.IssueTask(submitter, time.Now().Truncate(time.Hour).Add(tokenLife))
}
