package dataflow

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/hdfs/commit"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// commitLimit is how long a job waits for HDFS to publish or remove its output.
const commitLimit = 2 * time.Minute

const successName = "_SUCCESS"

// An output is a job's hold on its output directory. Attempts write under _temporary, and one
// step replaces the whole directory with the files of those that counted. A nil output does nothing.
type output struct {
	dir         string
	attempt     yarnpb.AttemptID
	markSuccess bool
	mode        uint32 // of directories
	service     *Service
	submitter   auth.Principal
	client      *rpc.Client
	writer      *commit.Writer
	inDoubt     bool // a batch failed, and may have been applied all the same
}

// An outputFile lies at stored until it gets its name, which is relative to the output directory.
type outputFile struct{ stored, name string }

func (s *Service) newOutput(attempt yarnpb.AttemptID, p *plan.Job, submitter auth.Principal) *output {
	if p.OutputDir == "" {
		return nil
	}
	mode, _ := layout.Mask(fs.ModePerm, p.Settings) // submit has checked it
	return &output{dir: p.OutputDir, attempt: attempt, markSuccess: p.MarkSuccess, mode: uint32(mode), service: s, submitter: submitter}
}

// claim makes the output directory, as the submitter. It fails if the directory exists.
// The output must then be committed or aborted, even after an error.
func (o *output) claim(ctx context.Context) (err error) {
	if o == nil {
		return nil
	}
	o.connect()
	defer o.client.Close()
	o.writer, err = commit.Begin(ctx, o, commit.BeginRequest{Dir: o.dir, MustBeNew: true})
	if err == nil {
		err = o.setMode(ctx, o.dir)
		return cmp.Or(err, o.apply(ctx, commit.Mkdirs(o.holdPath()), commit.Mkdirs(o.workPath(o.attempt.Number))))
	}
	switch {
	case !strings.HasSuffix(rpc.ClassOf(err), ".FileAlreadyExistsException"):
		return err
	case rpc.CallFrom(ctx).Attempt > 0:
		return fmt.Errorf("a node failed while it took this job, and %s exists now. Unless `hyrax job list all` shows the job, remove that and run it again", o.dir)
	}
	return jobclient.OutputExists(o.dir)
}

func (o *output) setMode(ctx context.Context, dir string) (err error) {
	if o.mode != 0o755 { // which it has already
		request := &hdfspb.SetPermissionRequestProto{Src: &dir, Permission: &hdfspb.FsPermissionProto{Perm: &o.mode}}
		_, err = hdfspb.SetPermission.Call(ctx, o.client, request)
	}
	return err
}

// connect takes a new token, since a job may outlast one.
func (o *output) connect() {
	token := o.service.agent.Token(o.submitter)
	o.client = rpc.NewClient(rpc.ClientConfig{
		Addresses: []string{o.service.config.HDFS}, Protocol: commit.Protocol, User: o.submitter.User, Token: &token, Retry: true,
	})
}

// Invoke implements rpc.Caller.
func (o *output) Invoke(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
	return o.client.Invoke(ctx, protocol, method, request)
}

func (o *output) temporary(name string) string { return path.Join(o.dir, "_temporary", name) }

// workPath is where tasks write in one attempt at the job. It names the job, since a task on
// a node that was cut off may still write after a later job has taken the directory.
func (o *output) workPath(attempt int32) string {
	return fmt.Sprintf("%s-%d", o.holdPath(), attempt)
}

// prefix returns what starts the path of each of a task attempt's files.
func (o *output) prefix(attempt uint64) string {
	if o == nil {
		return ""
	}
	return fmt.Sprintf("%s/%d-", o.workPath(o.attempt.Number), attempt)
}

func (o *output) commit(ctx context.Context, files []outputFile) error {
	if o == nil {
		return nil
	}
	slices.SortFunc(files, func(a, b outputFile) int { return cmp.Compare(a.name, b.name) })
	gathered := path.Join(o.workPath(o.attempt.Number), "done")
	if err := o.makeSubdirectories(ctx, gathered, files); err != nil {
		return fmt.Errorf("cannot commit %s: %w", o.dir, err)
	}
	ops := []commit.Op{commit.Mkdirs(gathered)}
	for _, file := range files {
		ops = append(ops, commit.Rename(file.stored, path.Join(gathered, file.name)))
	}
	if o.markSuccess {
		files = append(files, outputFile{name: successName})
		ops = append(ops, commit.Touch(path.Join(gathered, successName)))
	}
	// The last batch is kept apart, because it may have to be sent again in another form.
	last := len(ops) / commit.MaxOps * commit.MaxOps
	err := o.apply(ctx, ops[:last]...)
	if ops = ops[last:]; err == nil {
		err = o.apply(ctx, append(ops, commit.Replace(gathered, o.dir))...)
	}
	if rpc.ClassOf(err) == commit.NotEmptyClass { // others have written there meanwhile, and what they wrote stays
		moved := ""
		for _, file := range files {
			if top, _, _ := strings.Cut(file.name, "/"); top != moved {
				ops, moved = append(ops, commit.Rename(path.Join(gathered, top), path.Join(o.dir, top))), top
			}
		}
		err = o.apply(ctx, append(ops, commit.Delete(o.temporary("")))...)
	}
	if err != nil {
		return fmt.Errorf("cannot commit %s: %w", o.dir, err)
	}
	return nil
}

func (o *output) makeSubdirectories(ctx context.Context, under string, files []outputFile) error {
	var ops []commit.Op
	known := map[string]bool{".": true}
	for _, file := range files {
		for dir := path.Dir(file.name); !known[dir]; dir = path.Dir(dir) {
			ops, known[dir] = append(ops, commit.Mkdirs(path.Join(under, dir))), true
		}
	}
	if len(ops) == 0 {
		return nil
	}
	err := o.apply(ctx, ops...)
	o.connect()
	defer o.client.Close()
	for i := 0; i < len(ops) && err == nil; i++ {
		err = o.setMode(ctx, ops[i].Path)
	}
	return err
}

// abort removes what the job wrote, and the directory too unless others have written there.
func (o *output) abort(ctx context.Context) error {
	if o == nil || o.writer == nil {
		return nil
	}
	ops := []commit.Op{commit.Delete(o.temporary("")), commit.Prune(o.dir)}
	repeat := o.inDoubt // the first batch may then be taken for the one in doubt, and skipped
	err := o.apply(ctx, ops...)
	if err == nil && repeat {
		err = o.apply(ctx, ops...)
	}
	if err != nil && rpc.ClassOf(err) != commit.StaleClass {
		return fmt.Errorf("remove the unfinished %s yourself: %w", o.dir, err)
	}
	return nil
}

func (o *output) apply(ctx context.Context, ops ...commit.Op) error {
	ctx, cancel := jobclient.Linger(ctx, commitLimit)
	defer cancel()
	o.connect()
	defer o.client.Close()
	err := o.writer.ApplyAll(ctx, ops...)
	o.inDoubt = err != nil
	return err
}
