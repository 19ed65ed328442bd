package manager

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	// killPatience is how long a kill waits for the application to end, before its client is told to ask again.
	killPatience = 2 * time.Second
	// MaxDiagnostics bounds the text that a client or a master can add to a record.
	MaxDiagnostics = 16 << 10
)

func (s *Service) serveApplications() {
	serve(s, yarnpb.SubmitApplication, (*call).submit)
	serve(s, yarnpb.ForceKillApplication, (*call).forceKill)
	serve(s, yarnpb.FailApplicationAttempt, (*call).failAttempt)
	serve(s, yarnpb.MoveApplicationAcrossQueues, (*call).move)
	serve(s, yarnpb.UpdateApplicationPriority, (*call).reprioritize)
	answer(s, yarnpb.GetApplications, (*call).list)
	answer(s, yarnpb.GetApplicationReport, func(c *call, r *yarnpb.GetApplicationReportRequestProto) (*yarnpb.GetApplicationReportResponseProto, error) {
		a, err := c.find(r.ApplicationId.Plain())
		if err != nil {
			return nil, err
		}
		return &yarnpb.GetApplicationReportResponseProto{ApplicationReport: c.report(a)}, nil
	})
	answer(s, yarnpb.GetApplicationAttempts, func(c *call, r *yarnpb.GetApplicationAttemptsRequestProto) (*yarnpb.GetApplicationAttemptsResponseProto, error) {
		reports, err := c.attemptReports(r.ApplicationId.Plain())
		return &yarnpb.GetApplicationAttemptsResponseProto{ApplicationAttempts: reports}, err
	})
	answer(s, yarnpb.GetApplicationAttemptReport, func(c *call, r *yarnpb.GetApplicationAttemptReportRequestProto) (*yarnpb.GetApplicationAttemptReportResponseProto, error) {
		id := r.ApplicationAttemptId.Plain()
		reports, err := c.attemptReports(id.App)
		if err != nil || id.Number < 1 || int(id.Number) > len(reports) {
			return nil, cmp.Or(err, NoSuchAttempt(id))
		}
		return &yarnpb.GetApplicationAttemptReportResponseProto{ApplicationAttemptReport: reports[id.Number-1]}, nil
	})
}

// NoSuchAttempt is the error for an attempt that never was, or no longer runs.
func NoSuchAttempt(id yarnpb.AttemptID) error {
	return rpc.Errorf(yarnpb.ClassAttemptNotFound, "ApplicationAttempt with id '%s' doesn't exist in RM, or is over", id)
}

// may reports whether the caller is an application's submitter, administers its queue, or is in one of its lists.
func (c *call) may(a *app, list string) bool {
	caller := userOf(c.client.Principal)
	return caller.Name == a.Submitter.User || c.core.MayAdminister(caller, a.Queue) || queues.ParseACL(list).Allows(caller.Name, caller.Groups)
}

// modify makes a change for a caller who may, and returns once that is stored.
func (c *call) modify(id yarnpb.AppID, change func(*app) error) error {
	return c.commit(func(done func(error)) {
		a, err := c.find(id)
		if err == nil && !c.may(a, a.Modifiers) {
			err = rpc.Errorf(rpc.ClassAccessControl, "%s belongs to %s, and %s does not administer its queue, %s", id, a.Submitter.User, c.client.Principal.User, a.Queue)
		}
		if err == nil {
			err = change(a)
		}
		if err != nil {
			done(err)
		} else {
			c.afterSaving(a, done)
		}
	})
}

func (c *call) forceKill(request *yarnpb.KillApplicationRequestProto) (*yarnpb.KillApplicationResponseProto, error) {
	id := request.ApplicationId.Plain()
	why := fmt.Sprintf("Application %s was killed by user %s", id, c.client.Principal.User)
	if request.GetDiagnostics() != "" {
		why += ": " + Shorten(request.GetDiagnostics(), MaxDiagnostics)
	}
	var target *app
	err := c.modify(id, func(a *app) error {
		target = a
		c.kill(a, why)
		return nil
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, killPatience)
	defer cancel()
	err = c.await(ctx, func() bool { return target.Outcome != nil && target.unsaved == 0 })
	return &yarnpb.KillApplicationResponseProto{IsKillCompleted: new(err == nil)}, nil
}

func (c *call) failAttempt(request *yarnpb.FailApplicationAttemptRequestProto) (*yarnpb.FailApplicationAttemptResponseProto, error) {
	id := request.ApplicationAttemptId.Plain()
	return nil, c.modify(id.App, func(a *app) error {
		switch {
		case a.Kind == store.Native:
			return fmt.Errorf("%s is a native job, which has no master to fail: kill it instead", id.App)
		case id.Number < 1 || int(id.Number) > len(a.Attempts):
			return NoSuchAttempt(id)
		case id == a.AttemptID() && a.Outcome == nil:
			c.endAttempt(a, store.Failure{Reason: "it was failed by user " + c.client.Principal.User, Counted: true})
		}
		return nil
	})
}

func (c *call) move(request *yarnpb.MoveApplicationAcrossQueuesRequestProto) (*yarnpb.MoveApplicationAcrossQueuesResponseProto, error) {
	return nil, c.modify(request.ApplicationId.Plain(), func(a *app) error {
		if a.Outcome != nil {
			return fmt.Errorf("%s has ended, so it cannot be moved", a.ID)
		}
		queue := c.core.Path(request.GetTargetQueue())
		err := c.checkDeclared(queue)
		if largest := c.core.Largest(queue); err == nil && a.Master.MemoryMB > largest.MemoryMB {
			err = fmt.Errorf("its master needs %d MB, and the largest container in %s has %d MB: choose another queue", a.Master.MemoryMB, queue, largest.MemoryMB)
		}
		if err == nil {
			err = refusal(c.core.Accepts(userOf(c.client.Principal), queue))
		}
		if err == nil {
			a.Queue = queue
			c.core.MoveApp(a.name, queue)
			c.save(a, store.Change{}, func() { a.tell(Notice{Accepted: c.placement(a)}) })
		}
		return err
	})
}

func (m *manager) checkDeclared(path string) error {
	root, found := m.core.Queues(), false
	walk(&root, &root, func(queue, _ *scheduler.QueueInfo) { found = found || queue.Path == path })
	if !found {
		return fmt.Errorf("there is no queue %.200q: see `hyrax yarn queue -list`", path)
	}
	return nil
}

func (c *call) reprioritize(request *yarnpb.UpdateApplicationPriorityRequestProto) (*yarnpb.UpdateApplicationPriorityResponseProto, error) {
	var response yarnpb.UpdateApplicationPriorityResponseProto
	err := c.modify(request.ApplicationId.Plain(), func(a *app) error {
		if a.Outcome == nil {
			if a.Priority = int(request.ApplicationPriority.GetPriority()); a.name != "" {
				c.core.SetPriority(a.name, a.Priority)
				a.Priority = c.core.Priority(a.name)
			}
			c.save(a, store.Change{}, func() { a.tell(Notice{Accepted: c.placement(a)}) })
		}
		response.ApplicationPriority = yarnpb.NewPriority(a.Priority)
		return nil
	})
	return &response, err
}

func (c *call) list(r *yarnpb.GetApplicationsRequestProto) (*yarnpb.GetApplicationsResponseProto, error) {
	var chosen []*app
	for _, a := range c.apps {
		if c.matches(a, r) {
			chosen = append(chosen, a)
		}
	}
	slices.SortFunc(chosen, func(a, b *app) int { return cmp.Or(cmp.Compare(b.Submitted, a.Submitted), b.ID.Compare(a.ID)) })
	if r.Limit != nil {
		chosen = chosen[:min(int64(len(chosen)), max(r.GetLimit(), 0))]
	}
	response := &yarnpb.GetApplicationsResponseProto{}
	for _, a := range chosen {
		response.Applications = append(response.Applications, c.report(a))
	}
	return response, nil
}

func (c *call) matches(a *app, r *yarnpb.GetApplicationsRequestProto) bool {
	within := func(t int64, begin, end *int64) bool {
		return t >= *cmp.Or(begin, new(int64(0))) && t <= *cmp.Or(end, new(int64(math.MaxInt64)))
	}
	return anyOf(r.ApplicationTypes, func(kind string) bool { return strings.EqualFold(kind, a.Type) }) &&
		anyOf(r.ApplicationStates, func(state yarnpb.YarnApplicationStateProto) bool { return state == a.State() }) &&
		anyOf(r.Users, func(user string) bool { return user == a.Submitter.User }) &&
		anyOf(r.Queues, func(queue string) bool { return isWithin(a.Queue, queue) }) &&
		anyOf(r.ApplicationTags, func(tag string) bool { return slices.Contains(a.Tags, strings.ToLower(tag)) }) &&
		within(a.Submitted, r.StartBegin, r.StartEnd) && within(a.finishTime(), r.FinishBegin, r.FinishEnd) &&
		(r.Name == nil || r.GetName() == a.Name) &&
		(r.GetScope() != yarnpb.ApplicationsRequestScopeProto_OWN || a.Submitter.User == c.client.Principal.User) &&
		(r.GetScope() != yarnpb.ApplicationsRequestScopeProto_VIEWABLE || c.may(a, a.Viewers))
}

// anyOf applies one of a request's filters. An empty one lets everything pass.
func anyOf[T any](filter []T, matches func(T) bool) bool {
	return len(filter) == 0 || slices.ContainsFunc(filter, matches)
}

// isWithin reports whether a queue's full path leads through a queue, by any name that ends that one's path.
func isWithin(path, queue string) bool { return strings.Contains("."+path+".", "."+queue+".") }
