package manager

import (
	"errors"

	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
)

type write struct {
	proposal replog.Proposal
	then     func(error)
}

// write queues a change. Then runs under the lock once it is stored or refused, and never if the term ends first.
func (m *manager) write(change store.Change, then func(error)) {
	m.writes.Push(write{change.Proposal(m.number), then})
}

// save stores an application as it is now, unless it is one that is never stored. Then may be nil.
func (m *manager) save(a *app, change store.Change, then func()) {
	if then == nil {
		then = func() {}
	}
	if !a.durable {
		then()
		return
	}
	a.unsaved++
	change.App = &a.App
	m.write(change, func(err error) {
		if err == nil { // nothing refuses it but the end of the term
			a.unsaved--
			then()
		}
	})
}

// afterSaving runs then once all that has happened to an application is stored. It gets an error if the application was refused.
func (m *manager) afterSaving(a *app, then func(error)) {
	if a.unsaved == 0 {
		then(nil)
		return
	}
	m.write(store.Change{}, func(err error) {
		if err == nil && !a.Done && m.apps[a.ID] != a {
			err = errors.New("the application could not be stored: submit it again")
		}
		then(err)
	})
}

// keepWriting proposes the changes in order. Those that queue up meanwhile share a sync.
func (m *manager) keepWriting() {
	for m.term.Err() == nil {
		batch := m.writes.Take(m.term, nil)
		outcomes := make([]chan error, len(batch))
		for i, w := range batch {
			outcomes[i] = make(chan error, 1)
			if err := m.Group.StartProposal(m.term, w.proposal, func(_ []byte, err error) { outcomes[i] <- err }); err != nil {
				outcomes[i] <- err
			}
		}
		for i, w := range batch {
			select {
			case err := <-outcomes[i]:
				m.update(func() {
					w.then(err)
					m.changed.Broadcast()
				})
			case <-m.term.Done():
			}
		}
	}
}
