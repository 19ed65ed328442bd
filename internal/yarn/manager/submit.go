package manager

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// MaxName bounds an application's name, in bytes.
const MaxName = 1024

// Limits on what a submission holds. All but the last two are Apache's.
const (
	maxTypeLength = 20
	maxTags       = 10
	maxTagLength  = 100
	maxListLength = 4 << 10
	maxContext    = 1 << 20
)

func (c *call) submit(request *yarnpb.SubmitApplicationRequestProto) (*yarnpb.SubmitApplicationResponseProto, error) {
	submitted := request.GetApplicationSubmissionContext()
	record, err := c.recordOf(submitted)
	if err != nil {
		return nil, err
	}
	spec, err := submitted.MarshalVT()
	if err != nil {
		return nil, err
	}
	if len(spec) > maxContext {
		return nil, fmt.Errorf("the submission has %d bytes, and the limit is %d: pass large values in files", len(spec), maxContext)
	}
	return nil, c.commit(func(done func(error)) {
		if known := c.apps[record.ID]; known != nil {
			c.repeat(known, done)
		} else if err := cmp.Or(c.checkUpgraded(), c.sizeMaster(record, submitted)); err != nil {
			done(err)
		} else {
			c.admit(record, spec, func(a *app, err error) {
				if err == nil {
					c.beginAttempt(a)
				}
				done(err)
			})
		}
	})
}

// repeat answers a submission whose id is taken, as it is when a client sends one again.
func (c *call) repeat(known *app, done func(error)) {
	if known.Submitter.User != c.client.Principal.User {
		done(fmt.Errorf("%s belongs to another application: ask for a new id", known.ID))
		return
	}
	c.afterSaving(known, done)
}

func (c *call) recordOf(s *yarnpb.ApplicationSubmissionContextProto) (*store.App, error) {
	record := &store.App{
		ID: s.GetApplicationId().Plain(), Submitter: c.client.Principal, Name: Shorten(s.GetApplicationName(), MaxName),
		Type: Shorten(s.GetApplicationType(), maxTypeLength), Queue: s.GetQueue(), Priority: int(s.GetPriority().GetPriority()),
		Submitted: time.Now().UnixMilli(), Kind: store.Managed, Attempts: []store.Attempt{{}},
		MaxFailures:   min(cmp.Or(max(int(s.GetMaxAppAttempts()), 0), c.Settings.MasterTries), c.Settings.MostTries),
		FailureWindow: duration(s.GetAttemptFailuresValidityInterval(), time.Millisecond),
	}
	if s.GetUnmanagedAm() {
		record.Kind = store.Unmanaged
	}
	for _, tag := range s.GetApplicationTags() {
		record.Tags = append(record.Tags, strings.ToLower(tag))
	}
	for _, timeout := range s.GetApplicationTimeouts() {
		record.Lifetime = duration(timeout.GetTimeout(), time.Second)
	}
	for _, list := range s.GetAmContainerSpec().GetApplication_ACLs() {
		if list.GetAccessType() == yarnpb.ApplicationAccessTypeProto_APPACCESS_MODIFY_APP {
			record.Modifiers = list.GetAcl()
		} else {
			record.Viewers = list.GetAcl()
		}
	}
	switch _, malformed := yarnpb.ParseAppID(record.ID.String()); {
	case malformed != nil || record.ID.Number == 0 || record.ID.Stamp%2 == 0:
		return nil, errors.New("the submission has no proper application id: get one with getNewApplication")
	case record.Kind == store.Managed && len(s.GetAmContainerSpec().GetCommand()) == 0:
		return nil, errors.New("the submission has no command to start its master with")
	case max(len(record.Viewers), len(record.Modifiers)) > maxListLength:
		return nil, fmt.Errorf("an application's access list may have %d bytes: name groups instead of users", maxListLength)
	case s.ReservationId != nil:
		return nil, errors.New("reservations are not supported: give the queue a minimum share instead")
	case len(record.Tags) > maxTags || slices.ContainsFunc(record.Tags, func(tag string) bool { return len(tag) > maxTagLength }):
		return nil, fmt.Errorf("an application may have %d tags of up to %d bytes", maxTags, maxTagLength)
	}
	return record, nil
}

// duration takes a negative count as zero, and a huge one as a century or so.
func duration(count int64, unit time.Duration) time.Duration {
	return time.Duration(min(max(count, 0), math.MaxInt64/2/int64(unit))) * unit
}

// Shorten cuts text that a client gave to at most limit bytes of whole characters.
func Shorten(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

func (c *call) sizeMaster(record *store.App, s *yarnpb.ApplicationSubmissionContextProto) error {
	queue, err := c.place(record.Submitter, record.Queue)
	if err != nil || record.Kind != store.Managed {
		return err
	}
	if c.capacity().MemoryMB == 0 {
		return fmt.Errorf("no node can run containers%s", c.problems())
	}
	request := &yarnpb.ResourceRequestProto{Capability: s.Resource}
	for _, given := range s.AmContainerResourceRequest {
		if !given.GetRelaxLocality() {
			return errors.New("strict locality for an application's master is not supported: let it run on any node")
		}
		if given.GetResourceName() == yarnpb.Anywhere {
			request = given
		}
	}
	if s.GetNodeLabelExpression() != "" {
		request.NodeLabelExpression = s.NodeLabelExpression
	}
	record.Master, err = c.Settings.Size(request, c.core.Largest(queue))
	return err
}

// problems says what is wrong with one of the nodes, if anything is.
func (m *manager) problems() string {
	for _, member := range m.Mesh.Members() {
		if s := m.sessions[member.ID]; s != nil && s.offer != nil && !s.usable() {
			return fmt.Sprintf(": %s is unhealthy: %s", member.Address(mesh.Containers), s.offer.Problem)
		}
	}
	return ""
}
