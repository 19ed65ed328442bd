package dataflow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/dataflow/agent"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/supervisor"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	// Bounds on a task's memory when its stage does not say.
	leastDefaultMB = 128
	mostDefaultMB  = 1024
	// schedulerLimit is how long a job waits for the cluster to have a leader.
	schedulerLimit = 15 * time.Second
)

func (s *Service) submit(ctx context.Context, p *plan.Job) (*jobclient.SubmitResponse, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	if err := s.fit(ctx, p.Stages); err != nil {
		return nil, err
	}
	if _, err := layout.Mask(fs.ModePerm, p.Settings); err != nil {
		return nil, err
	}
	id, err := s.config.YARN.NewID(ctx)
	if err != nil {
		return nil, err
	}
	j := s.newJob(yarnpb.AttemptID{App: id, Number: 1}, p, rpc.CallFrom(ctx).Principal)
	missing, err := j.open(ctx, id)
	if err == nil {
		if err = j.fitQueue(ctx, p.Stages); err == nil {
			err = s.admit(j)
		}
		if err != nil {
			j.app.End(ctx, yarn.Ending{Outcome: store.Failed(err.Error())})
		}
	}
	if err != nil {
		return nil, errors.Join(err, j.output.abort(s.ctx), j.closeWorkspace())
	}
	j.update(func() {
		j.missing = len(missing)
		j.startIfStaged()
	})
	go j.supervise()
	return &jobclient.SubmitResponse{Node: s.config.Mesh.Self().String(), Job: j.begin.Job, Missing: missing}, nil
}

func (s *Service) newJob(id yarnpb.AttemptID, p *plan.Job, submitter auth.Principal) *job {
	// Its tasks' attempts are numbered apart from those of its earlier runs, which a node may still hold.
	core := supervisor.NewAfter(uint64(id.Number-1) << yarnpb.EpochShift)
	return &job{
		service: s, began: time.Now(), plan: p, core: core, links: map[string]*link{}, output: s.newOutput(id, p, submitter),
		running: map[uint64]*attempt{}, files: map[supervisor.TaskID][]string{}, totals: task.Totals{},
		staged: make(chan struct{}), over: make(chan struct{}), closed: make(chan struct{}), ended: make(chan struct{}),
		begin: agent.Begin{Job: id.App.Job(), Submitter: submitter, Runtime: p.Runtime, Files: p.Files, Secret: []byte(rand.Text())},
	}
}

// open claims the output directory and a place in a queue, and returns the files that the client has yet to send.
func (j *job) open(ctx context.Context, id yarnpb.AppID) (missing []int, err error) {
	registration := yarn.Registration{ID: id, Name: j.plan.Name, Type: historypb.AppType, Queue: j.plan.Queue, Priority: j.plan.Priority, Submitter: j.begin.Submitter}
	registration.Spec, j.unsaved = specOf(j.plan)
	if missing, err = j.stage(); err == nil {
		err = j.output.claim(ctx)
	}
	if err == nil {
		j.app, err = j.service.config.YARN.Register(ctx, registration)
	}
	return missing, err
}

// stage writes the files that came with the plan, and returns the others.
func (j *job) stage() (missing []int, err error) {
	if j.workspace, err = j.service.agent.Workspace(&j.begin); err != nil {
		return nil, err
	}
	for i := range j.plan.Files {
		file := &j.plan.Files[i]
		if int64(len(file.Data)) == file.Size {
			if _, err := j.workspace.Append(i, 0, file.Data); err != nil {
				return nil, err
			}
		}
		if file.Data = nil; !j.workspace.Has(i) {
			missing = append(missing, i)
		}
	}
	return missing, nil
}

// fit gives stages their default size, and refuses one whose tasks no node could run.
func (s *Service) fit(ctx context.Context, stages []plan.Stage) error {
	ctx, cancel := context.WithTimeout(ctx, schedulerLimit)
	defer cancel()
	nodes, err := s.config.YARN.Nodes(ctx)
	if err != nil {
		return fmt.Errorf("the cluster's scheduler does not answer (%w): check that most of its nodes are up", err)
	}
	nodes = slices.DeleteFunc(nodes, func(n yarn.Node) bool { return n.Capacity.MemoryMB < task.MinMemoryMB || n.Capacity.VCores < 1 })
	if len(nodes) == 0 {
		return fmt.Errorf("no node can run tasks: see `hyrax yarn node -list -all` for unhealthy ones, or start one with --task-memory of at least %d", task.MinMemoryMB)
	}
	share, largest := mostDefaultMB, nodes[0].Capacity
	for _, node := range nodes {
		memory := node.Capacity.MemoryMB
		share = min(share, max(memory/node.Capacity.VCores, min(memory, leastDefaultMB)))
		if node.Capacity.MemoryMB > largest.MemoryMB {
			largest = node.Capacity
		}
	}
	for i := range stages {
		stage := &stages[i]
		if stage.VCores = max(stage.VCores, 1); stage.MemoryMB == 0 {
			stage.MemoryMB = share
		}
		fits := func(n yarn.Node) bool {
			return stage.MemoryMB <= n.Capacity.MemoryMB && stage.VCores <= n.Capacity.VCores
		}
		if !slices.ContainsFunc(nodes, fits) {
			return fmt.Errorf("each %s task needs %d MB and %d cores, and the largest node offers %d MB and %d: "+
				"ask for less, or raise --task-memory", stage.Name, stage.MemoryMB, stage.VCores, largest.MemoryMB, largest.VCores)
		}
	}
	return nil
}

// fitQueue refuses a stage whose tasks the job's queue could never hold.
func (j *job) fitQueue(ctx context.Context, stages []plan.Stage) error {
	placement := j.app.Placement()
	largest := placement.Largest
	nodes, err := j.service.config.YARN.Nodes(ctx)
	// The container with the most memory need not have the most cores, so those count only if no node explains them.
	coresLimited := !slices.ContainsFunc(nodes, func(n yarn.Node) bool { return n.Capacity.VCores <= largest.VCores })
	for _, stage := range stages {
		if largest.MemoryMB > 0 && (stage.MemoryMB > largest.MemoryMB || (coresLimited && stage.VCores > largest.VCores)) {
			return fmt.Errorf("each %s task needs %d MB and %d cores, and the queue %s allows at most %v: ask for less, or use another queue",
				stage.Name, stage.MemoryMB, stage.VCores, placement.Queue, largest)
		}
	}
	return err
}

// checkAuthor guards the calls that choose what a job runs. That runs under the account which
// the submitter proved, so the same name or being the superuser is not enough.
func (j *job) checkAuthor(ctx context.Context) error {
	if !rpc.CallFrom(ctx).Principal.SameAccount(j.begin.Submitter) {
		return rpc.Errorf(rpc.ClassAccessControl, "only the account that submitted %s may add to it", j.begin.Job)
	}
	return nil
}

func (j *job) upload(ctx context.Context, request *jobclient.UploadRequest) (*struct{}, error) {
	if err := j.checkAuthor(ctx); err != nil {
		return nil, err
	}
	if j.app.ID.Number > 1 {
		return nil, cannotResume(errors.New("its files had not all been sent"))
	}
	completed, err := j.workspace.Append(request.File, request.Offset, request.Data)
	if completed {
		j.update(func() {
			j.missing--
			j.startIfStaged()
		})
	}
	return nil, err
}

func (j *job) startIfStaged() {
	if j.missing == 0 {
		close(j.staged)
		j.addStages(0)
	}
}

func (j *job) addStages(first int) {
	j.core.Add(j.plan.Stages[first:])
	if j.stages = len(j.plan.Stages); !j.plan.Open {
		j.core.Seal()
	}
}

func (j *job) extend(ctx context.Context, request *jobclient.ExtendRequest) (_ *struct{}, err error) {
	if err := j.checkAuthor(ctx); err != nil {
		return nil, err
	}
	if err := cmp.Or(j.service.fit(ctx, request.Stages), j.fitQueue(ctx, request.Stages)); err != nil {
		return nil, err
	}
	j.update(func() { err = j.grow(request) })
	return nil, err
}

func (j *job) grow(request *jobclient.ExtendRequest) error {
	first := len(j.plan.Stages)
	switch {
	case request.First >= 0 && request.First+len(request.Stages) == first && j.plan.Open != request.Seal:
		return nil // a repeat
	case j.failure != nil:
		return j.failure
	case !j.plan.Open || j.missing > 0 || request.First != first:
		return fmt.Errorf("%s cannot take a stage %d: it is sealed, lacks files or has %d stages", j.begin.Job, request.First, first)
	}
	grown := *j.plan
	grown.Stages = append(grown.Stages, request.Stages...)
	if err := grown.CheckStages(first); err != nil {
		return err
	}
	j.plan.Stages, j.plan.Open = grown.Stages, !request.Seal
	j.addStages(first)
	return nil
}
