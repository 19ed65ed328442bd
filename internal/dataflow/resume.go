package dataflow

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
)

const (
	// maxStoredFiles bounds the bytes of files that are stored with a plan. Others are saved in the output directory.
	maxStoredFiles = 256 << 10
	// saveAfter spares a short job the copying.
	saveAfter = time.Second
)

// A spec is what is stored of a job when it is submitted, for another node to resume it or to clean up.
type spec struct {
	Plan plan.Job
	// Obstacle says why it cannot run again.
	Obstacle string `cbor:",omitempty"`
}

// A note is what a job's supervisor stores before each step that a later one must know of.
type note struct {
	// Saved has the SHA-256 of each file that was saved, since whoever can write to HDFS must not choose what runs.
	Saved map[int][]byte `cbor:",omitempty"`
	// Ending is set before the output is committed or, if it has an Err, removed.
	Ending *jobclient.Status `cbor:",omitempty"`
}

func pack(value any) []byte {
	encoded, _ := rpc.Encode(value) // plain data always encodes
	return snappy.Encode(nil, encoded)
}

func unpack(packed []byte, value any) error {
	if packed == nil {
		return nil
	}
	encoded, err := snappy.Decode(nil, packed)
	if err != nil {
		return err
	}
	return rpc.Decode(encoded, value)
}

// specOf returns nil for a job that only talks to its client, and so leaves nothing behind.
// It also returns the files that the spec lacks, if the job could run again with them.
func specOf(p *plan.Job) (packed []byte, unsaved []int) {
	stored, room := spec{Plan: *p}, maxStoredFiles
	stored.Plan.Files = slices.Clone(p.Files)
	for i, file := range p.Files {
		if int64(len(file.Data)) == file.Size && len(file.Data) <= room {
			room -= len(file.Data)
		} else {
			stored.Plan.Files[i].Data, unsaved = nil, append(unsaved, i)
		}
	}
	switch {
	case (p.Open || hasResults(p)) && p.OutputDir == "":
		return nil, nil
	case p.Open || hasResults(p):
		stored.Obstacle = "its client takes part in it"
	case unsaved != nil && p.OutputDir == "":
		stored.Obstacle = "it has no output directory to save its files in"
	default:
		if packed = pack(stored); len(packed) <= store.MaxSpec {
			return packed, unsaved
		}
		stored.Obstacle = "its plan was too large to store"
	}
	stored.Plan = plan.Job{Name: p.Name, OutputDir: p.OutputDir}
	return pack(stored), nil
}

// saveFiles makes the job resumable, unless it ends first.
func (j *job) saveFiles(ctx context.Context) {
	select {
	case <-j.staged:
	case <-ctx.Done():
	}
	if !wait.Sleep(ctx, saveAfter) {
		return
	}
	files := j.service.config.Files(j.begin.Submitter)
	defer files.Close()
	saved := map[int][]byte{}
	var err error
	for _, i := range j.unsaved {
		if saved[i], err = j.output.save(files.WithContext(ctx), i, j.workspace.Path(i)); err != nil {
			break
		}
	}
	if err == nil {
		err = j.app.Keep(ctx, pack(note{Saved: saved}))
	}
	if j.saved = saved; err != nil && ctx.Err() == nil {
		j.service.config.Logger.Warn("a job's files could not be saved, so it will fail if this node does", "job", j.begin.Job, "error", err)
	}
}

// Resume takes over a job whose supervisor was lost, and runs it again from its start unless it had committed.
func (s *Service) Resume(app *yarn.App) {
	var stored spec
	var last note
	packedSpec, packedNote, err := s.config.YARN.Blobs(s.ctx, app.ID.App)
	if err = cmp.Or(err, unpack(packedSpec, &stored), unpack(packedNote, &last)); err != nil {
		s.giveBack(app, err)
		return
	}
	j := s.newJob(app.ID, &stored.Plan, app.Record.Submitter)
	j.app, j.saved, j.retries, j.retried = app, last.Saved, 1, "it began again, since "+app.Record.Attempts[app.ID.Number-2].Failure.Reason
	held, err := j.output.takeOver(s.ctx)
	ended := !held && last.Ending != nil
	if err == nil && ended && last.Ending.Err == "" {
		ended, err = j.output.has(s.ctx, stored.Plan.OutputDir)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrPermission):
		s.giveBack(app, err)
		return
	case ended && err == nil:
		app.End(s.ctx, ending(last.Ending, app.Record.Kill != ""))
		return
	}
	switch {
	case last.Ending != nil && last.Ending.Err != "":
		err = errors.New(last.Ending.Err)
	case !held:
		j.output, err = nil, cmp.Or(err, fmt.Errorf("%s was removed while the job ran", stored.Plan.OutputDir))
	case err != nil:
	case stored.Obstacle != "":
		err = cannotResume(errors.New(stored.Obstacle))
	case app.Record.Kill != "":
		err = killed(app.Record.Kill)
	default:
		err = j.restoreFiles()
	}
	if refusal := s.admit(j); refusal != nil {
		s.giveBack(app, errors.Join(refusal, j.closeWorkspace()))
		return
	}
	app.Announce(store.Endpoint{})
	j.update(func() {
		if err != nil {
			j.core.Fail(err)
		} else {
			j.startIfStaged()
		}
	})
	j.supervise()
}

func cannotResume(why error) error {
	return fmt.Errorf("the node that supervised the job stopped, and the job cannot resume: %w. Run it again", why)
}

// giveBack leaves a job to a later attempt, after a pause for whatever was in the way.
func (s *Service) giveBack(app *yarn.App, why error) {
	if wait.Sleep(s.ctx, time.Second) {
		app.End(s.ctx, yarn.Ending{Failure: &store.Failure{Reason: "it could not be resumed: " + why.Error()}})
	}
}

func (j *job) restoreFiles() error {
	missing, err := j.stage()
	if err != nil {
		return cannotResume(err)
	}
	files := j.service.config.Files(j.begin.Submitter)
	defer files.Close()
	for _, i := range missing {
		if j.saved[i] == nil {
			return cannotResume(errors.New("its files had not been saved yet"))
		}
		digest := sha256.New()
		err := j.workspace.Ensure(i, func() (io.ReadCloser, error) {
			file, err := files.WithContext(j.service.ctx).Open(j.output.savedPath(i))
			return struct {
				io.Reader
				io.Closer
			}{io.TeeReader(file, digest), file}, err
		})
		if err == nil && !bytes.Equal(digest.Sum(nil), j.saved[i]) {
			err = fmt.Errorf("%s has been changed", j.output.savedPath(i))
		}
		if err != nil {
			return cannotResume(err)
		}
	}
	return nil
}

// finalStatus returns how a job that is done ended.
func (s *Service) finalStatus(ctx context.Context, record *store.App) (*jobclient.Status, error) {
	var last note
	_, packed, err := s.config.YARN.Blobs(ctx, record.ID)
	if err = cmp.Or(err, unpack(packed, &last)); err != nil {
		return nil, err
	}
	status := cmp.Or(last.Ending, &jobclient.Status{Job: record.ID.Job(), Ended: true})
	if record.Outcome.Status != succeeded {
		status.Err = cmp.Or(status.Err, record.Outcome.Diagnostics)
	}
	return status, nil
}
