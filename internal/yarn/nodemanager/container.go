package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/cgroup"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/keeper"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	shell      = "/bin/bash"
	scriptFile = "launch_container.sh"
	tokenFile  = "container_tokens"
	// wildcard, as the last part of a link's name, asks for a link to each file of a directory.
	wildcard = "*"
)

// A container's fields are under Manager.mu.
type container struct {
	app    *app // nil if it was stopped before it came
	cancel context.CancelCauseFunc
	status Status
	tree   *keeper.Tree // while it runs
	ended  time.Time
}

// An outcome is how a container ended. As the cause of its context, it is why it was stopped.
type outcome struct {
	status      int
	diagnostics string
}

func (o outcome) Error() string { return o.diagnostics }

func (c *container) stop(exitStatus int, diagnostics string) {
	if !c.status.Ended {
		c.cancel(outcome{exitStatus, diagnostics})
	}
}

// A run is the life of one container.
type run struct {
	*Manager
	*plan
	container       *container
	grant           token.Grant
	dirs            *appDirs
	workDir, logDir string
}

func (m *Manager) run(ctx context.Context, c *container, grant token.Grant, plan *plan) {
	r := &run{Manager: m, plan: plan, container: c, grant: grant}
	copies, release, err := r.localize(ctx)
	result := outcome{yarnpb.ExitInvalid, fmt.Sprint(err)}
	if err == nil {
		result = r.execute(ctx, copies)
	}
	release()
	c.cancel(result)
	result, _ = errors.AsType[outcome](context.Cause(ctx)) // the first cause counts
	m.mu.Lock()
	c.status.Ended, c.status.ExitStatus, c.status.Diagnostics, c.ended = true, result.status, result.diagnostics, time.Now()
	m.config.Report(c.status)
	m.mu.Unlock()
	if r.workDir != "" {
		m.remove(r.workDir)
	}
}

// localize returns the path of each link's copy. Release must be called even if it fails.
func (r *run) localize(ctx context.Context) (copies map[string]string, release func(), err error) {
	var mu sync.Mutex
	var releases []func()
	copies = map[string]string{}
	group, ctx := errgroup.WithContext(ctx)
	for link, resource := range r.resources {
		group.Go(func() error {
			path, release, err := r.cache.Get(ctx, r.container.app.Owner, resource)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				copies[link], releases = path, append(releases, release)
			}
			return err
		})
	}
	err = group.Wait()
	return copies, func() {
		for _, release := range releases {
			release()
		}
	}, err
}

func (r *run) execute(ctx context.Context, copies map[string]string) outcome {
	if err := r.makeDirs(); err != nil {
		return outcome{yarnpb.ExitDisksFailed, fmt.Sprintf("The node cannot make the container's directories: %v", err)}
	}
	if err := r.link(copies); err != nil {
		return outcome{yarnpb.ExitInvalid, fmt.Sprintf("The container's resources cannot be linked into its directory: %v", err)}
	}
	account := r.container.app.Account
	if err := cmp.Or(account.HandOver(r.workDir), account.HandOver(r.logDir), context.Cause(ctx)); err != nil {
		return outcome{yarnpb.ExitDisksFailed, fmt.Sprintf("The node cannot hand over the container's directories: %v", err)}
	}
	group, err := r.makeCgroup()
	if err != nil {
		return outcome{yarnpb.ExitAborted, fmt.Sprintf("The node cannot make the container's cgroup: %v", err)}
	}
	if group != "" {
		defer func() { _ = group.Remove() }() // the next start tries again
	}
	tree, err := r.keepers.Start(keeper.Program{
		Args: []string{shell, filepath.Join(r.workDir, scriptFile)}, Env: r.inherited(), Dir: r.workDir, Account: account.Unix(),
		Cgroup: string(group), Mark: r.dirs.logs.Mark + r.grant.ID.String() + ".", Grace: r.site.grace,
	})
	if err != nil {
		return outcome{yarnpb.ExitInvalid, fmt.Sprintf("The node cannot run %s as %s: %v", shell, account, err)}
	}
	status := r.await(ctx, tree, group == "" && r.site.limitMemory)
	switch {
	case group != "" && group.OutOfMemory():
		return overMemory(r.grant, "needed more")
	case status != 0 && ctx.Err() == nil:
		return outcome{status, r.diagnose(status)}
	}
	return outcome{status: status}
}

func (r *run) makeDirs() (err error) {
	if r.dirs, err = r.prepare(r.container.app, r.grant); err != nil {
		return err
	}
	r.workDir, r.logDir = filepath.Join(r.dirs.top, r.grant.ID.String()), filepath.Join(r.dirs.logs.Dir, r.grant.ID.String())
	return cmp.Or(os.Mkdir(r.workDir, 0o700), os.Mkdir(r.logDir, 0o700),
		os.WriteFile(filepath.Join(r.workDir, tokenFile), r.tokenFile, 0o600),
		os.WriteFile(filepath.Join(r.workDir, scriptFile), r.script(), 0o700))
}

// link works through an os.Root, so that one link's name cannot lead through another into a shared copy.
func (r *run) link(copies map[string]string) error {
	root, err := os.OpenRoot(r.workDir)
	if err != nil {
		return err
	}
	defer root.Close()
	var spread []string
	for _, link := range slices.Sorted(maps.Keys(copies)) {
		if filepath.Base(link) == wildcard {
			spread = append(spread, copies[link])
		} else if err := cmp.Or(root.MkdirAll(filepath.Dir(link), 0o700), root.Symlink(copies[link], link)); err != nil {
			return err
		}
	}
	for _, dir := range spread {
		names, err := namesIn(filepath.Dir(dir), filepath.Base(dir))
		for _, name := range names {
			err = cmp.Or(err, unlessExists(root.Symlink(filepath.Join(dir, name), name)))
		}
		if err != nil {
			return err
		}
	}
	return unlessExists(root.Mkdir("tmp", 0o700)) // MapReduce and Spark make it java.io.tmpdir
}

func unlessExists(err error) error {
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (r *run) makeCgroup() (cgroup.Group, error) {
	parent := r.cgroups()
	if parent == nil {
		return "", nil
	}
	limits := cgroup.Limits{VCores: r.grant.VCores, Strict: r.site.strictCPU}
	if r.site.limitMemory {
		limits.Memory = int64(r.grant.MemoryMB) << 20
	}
	return parent.Make(r.grant.ID.String(), limits)
}

func (r *run) await(ctx context.Context, tree *keeper.Tree, pollMemory bool) (status int) {
	defer context.AfterFunc(ctx, tree.Stop)()
	r.mu.Lock()
	if r.container.tree = tree; pollMemory {
		r.poll(r.container)
	}
	r.mu.Unlock()
	status = tree.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.container.tree = nil
	delete(r.polled, r.container)
	return status
}
