package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

// DeniedError says that a queue's ACL does not have a user.
type DeniedError struct{ User, Queue string }

func (e *DeniedError) Error() string {
	return fmt.Sprintf("user %s may not submit applications to the queue %s: use another queue, or have the user added to this one's ACL", e.User, e.Queue)
}

// Place returns the full path of the queue for a new application, or why it is refused. It changes nothing.
func (s *Scheduler) Place(user User, requested string) (string, error) {
	if requested = strings.TrimSpace(requested); requested == "default" {
		requested = ""
	}
	if requested != "" {
		if err := queues.CheckPath(requested); err != nil {
			return "", err
		}
	}
	path, err := s.choose(user, requested)
	if err == nil {
		err = s.Accepts(user, path)
	}
	if err != nil {
		return "", err
	}
	return path, nil
}

func (s *Scheduler) choose(user User, requested string) (string, error) {
	why := errors.New("no placement rule has a queue for the application: name one, or have a rule added")
	for _, rule := range s.config.Rules {
		if rule.User != "" && rule.User != user.Name || rule.Group != "" && !slices.Contains(user.Groups, rule.Group) ||
			requested == "" && strings.Contains(rule.Queue, queues.Specified) {
			continue
		}
		if rule.Queue == "" {
			return "", fmt.Errorf("a placement rule rejects the application of user %s: name a queue that exists, or have the rules changed", user.Name)
		}
		path, err := s.target(rule, s.expand(rule.Queue, user, requested))
		switch {
		case err == nil || rule.Otherwise == queues.Reject:
			return path, err
		case rule.Otherwise == queues.UseDefault:
			return s.target(queues.Rule{}, rule.Default)
		case rule.Queue == queues.Specified:
			why = err
		}
	}
	return "", why
}

// expand leaves an empty name for a group that the user lacks, which no queue has.
func (s *Scheduler) expand(pattern string, user User, requested string) string {
	escape := func(name string) string { return strings.ReplaceAll(name, ".", "_dot_") }
	names := strings.Split(pattern, ".")
	for i, name := range names {
		switch name {
		case queues.Specified:
			names[i] = requested
		case queues.UserName:
			names[i] = escape(user.Name)
		case queues.PrimaryGroup:
			if names[i] = ""; len(user.Groups) > 0 {
				names[i] = escape(user.Groups[0])
			}
		case queues.SecondaryGroup:
			names[i] = ""
			for _, group := range user.Groups[min(1, len(user.Groups)):] {
				if q := s.queues[s.Path(strings.Join(append(names[:i:i], escape(group)), "."))]; q != nil && q.origin == declared {
					names[i] = escape(group)
					break
				}
			}
		}
	}
	return strings.Join(names, ".")
}

// Path returns the full path for a queue's name, which may lack "root.". Under the capacity policy
// its first part may also be the name of a queue at any depth, if only one has it.
func (s *Scheduler) Path(name string) string {
	first, _, _ := strings.Cut(name, ".")
	if q := s.named[first]; q != nil && s.config.Policy == queues.Capacity && s.queues[fullPath(first)] == nil {
		return q.path + name[len(first):]
	}
	return fullPath(name)
}

// target returns the path of a leaf that is declared, or that the rule may create.
func (s *Scheduler) target(rule queues.Rule, name string) (string, error) {
	path := s.Path(name)
	if err := queues.CheckPath(path); err != nil {
		return "", err
	}
	q, missing := s.nearest(path)
	if len(missing) == 0 && q.Parent {
		return "", fmt.Errorf("the queue %s only holds other queues: use one of %s", path, leafNames(q))
	}
	undeclared := len(missing)
	for above := q; above.origin != declared; above = above.parent {
		undeclared++
	}
	if undeclared > 0 && !rule.Create || undeclared > 1 && !rule.CreateParent || len(missing) > 0 && templates(q, len(missing)) == nil {
		return "", fmt.Errorf("there is no queue %s: use one of %s", name, leafNames(s.root))
	}
	if len(missing) > 0 && len(q.children)-len(q.Children) >= q.MaxChildren {
		return "", fmt.Errorf("no more than %d queues may be created in %s: wait for one to empty, or raise max-queues", q.MaxChildren, q.path)
	}
	return path, nil
}

func leafNames(top *queue) string {
	const most = 10
	var names []string
	top.walk(func(q *queue) {
		if !q.Parent && q.origin == declared && len(names) <= most {
			names = append(names, q.path)
		}
	})
	if len(names) > most {
		names[most] = "..."
	}
	if names == nil {
		return "the queues that the placement rules create"
	}
	return strings.Join(names, ", ")
}

// Accepts says why a leaf would not take one more application of the user, or returns nil.
// Unlike Place it follows no rule, so it suits a move.
func (s *Scheduler) Accepts(user User, queue string) error {
	path, err := s.target(queues.Rule{Create: true, CreateParent: true}, queue)
	if err != nil {
		return err
	}
	if !s.MaySubmit(user, path) {
		return &DeniedError{User: user.Name, Queue: path}
	}
	q, _ := s.nearest(path)
	if m := q.members[user.Name]; m != nil && m.apps >= q.MaxAppsPerUser {
		return fmt.Errorf("user %s already has %d applications in the queue %s, which is the limit: wait for one to end, or raise maximum-applications", user.Name, m.apps, path)
	}
	for ; q != nil; q = q.parent {
		switch {
		case q.Stopped:
			return fmt.Errorf("the queue %s is stopped: use another, or set its state to RUNNING", q.path)
		case q.apps >= q.MaxApps:
			return fmt.Errorf("the queue %s already has %d applications, which is its limit: wait for one to end, or raise maximum-applications", q.path, q.apps)
		}
	}
	return nil
}

// MaySubmit reports whether the queue or one above it lets the user submit, or administer.
func (s *Scheduler) MaySubmit(user User, queue string) bool {
	return s.MayAdminister(user, queue) || s.listed(user, queue, func(q *queues.Queue) queues.ACL { return q.Submit })
}

// MayAdminister reports whether the user may kill, move and read others' applications in the queue.
func (s *Scheduler) MayAdminister(user User, queue string) bool {
	return user.Super || s.config.IgnoreACLs || s.config.Admins.Allows(user.Name, user.Groups) ||
		s.listed(user, queue, func(q *queues.Queue) queues.ACL { return q.Administer })
}

func (s *Scheduler) listed(user User, queue string, acl func(*queues.Queue) queues.ACL) bool {
	q, missing := s.nearest(s.Path(queue))
	chain := templates(q, len(missing))
	if len(missing) > 0 && !q.Parent {
		q = q.parent // a leaf's ACL says nothing of a queue that was once below its path
	}
	for ; q != nil; q = q.parent {
		chain = append(chain, q.Queue)
	}
	return slices.ContainsFunc(chain, func(q *queues.Queue) bool { return acl(q).Allows(user.Name, user.Groups) })
}
