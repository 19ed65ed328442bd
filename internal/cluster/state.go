package cluster

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// CommandVersion is the newest version of this package's commands.
const CommandVersion = 3

// Commands start with commandTag and keys with "cluster/", so other services can share the control group.
const (
	commandTag    = 'c'
	memberPrefix  = "cluster/member/"
	removedPrefix = "cluster/removed/"
	ticketPrefix  = "cluster/ticket/"
	votesKey      = "cluster/votes"
	foundersKey   = "cluster/founders/zookeeper"

	maxTickets = 10_000
)

// command has one field set.
type command struct {
	Announce *mesh.Member `cbor:",omitempty"`
	Issue    *issue       `cbor:",omitempty"`
	Redeem   *ticketHash  `cbor:",omitempty"`

	// From version 2.
	Elect  []mesh.ID `cbor:",omitempty"`
	Want   int       `cbor:",omitempty"`
	Leave  mesh.ID   `cbor:",omitempty"`
	Remove mesh.ID   `cbor:",omitempty"`

	// From version 3.
	FoundTree bool `cbor:",omitempty"`
}

// version is the lowest that has the command, so that a cluster that needs no newer one can be upgraded a node at a time.
func (c command) version() uint8 {
	switch {
	case c.Announce != nil || c.Issue != nil || c.Redeem != nil:
		return 1
	case c.FoundTree:
		return foundingVersion
	}
	return 2
}

// ticketHash is all that is stored of a ticket, so the state cannot be used to join.
type ticketHash [sha256.Size]byte

type issue struct {
	Ticket   ticketHash
	Uses     int
	Lifetime time.Duration
}

type ticketRecord struct {
	UsesLeft int
	Expires  time.Time
}

type memberRecord struct {
	Member  mesh.Member
	Joined  uint64 // log index, which orders members by seniority
	Leaving bool   `cbor:",omitempty"`
}

type votesRecord struct {
	Wanted int       `cbor:",omitempty"`
	Voters []mesh.ID `cbor:",omitempty"`
}

// Machine is the replicated state of the members and join tickets.
type Machine struct{}

// Apply implements replog.Machine.
func (Machine) Apply(tx *replog.Tx, encoded []byte) ([]byte, error) {
	var c command
	if len(encoded) == 0 || encoded[0] != commandTag || rpc.Decode(encoded[1:], &c) != nil {
		tx.Fail(errors.New("the control log holds a command that this release cannot read"))
	}
	switch {
	case c.Announce != nil:
		return nil, applyAnnounce(tx, *c.Announce)
	case c.Issue != nil:
		return nil, applyIssue(tx, *c.Issue)
	case c.Redeem != nil:
		return nil, applyRedeem(tx, *c.Redeem)
	case c.Elect != nil:
		return nil, applyElect(tx, c.Elect)
	case c.Want != 0:
		votes, _ := load[votesRecord](tx, votesKey)
		votes.Wanted = c.Want
		return nil, store(tx, votesKey, votes)
	case c.Leave != 0:
		return nil, applyLeave(tx, c.Leave)
	case c.Remove != 0:
		return nil, applyRemove(tx, c.Remove)
	case c.FoundTree:
		if roster := readRoster(tx); len(roster.TreeFounders) == 0 {
			return nil, store(tx, foundersKey, roster.Voters)
		}
		return nil, nil
	}
	return nil, errors.New("the command is empty")
}

// StartEpoch makes self the only voter of a cluster that is restored or recovered. The others stay members, so that
// they can come back. Join tickets are dropped, since the state may be from before they were spent.
// The caller refounds every group, so no other member may found the ZooKeeper group.
func (Machine) StartEpoch(tx *replog.Tx, self mesh.Member) error {
	scan(tx, ticketPrefix, func(key []byte, _ ticketRecord) { tx.Delete(key) })
	tx.Delete([]byte(removedPrefix + self.ID.String()))
	record, known := load[memberRecord](tx, memberPrefix+self.ID.String())
	if record.Leaving = false; !known {
		record = memberRecord{Member: self, Joined: tx.Index()}
	}
	alone := []mesh.ID{self.ID}
	return errors.Join(store(tx, memberPrefix+self.ID.String(), record), applyElect(tx, alone), store(tx, foundersKey, alone))
}

func applyAnnounce(tx *replog.Tx, member mesh.Member) error {
	if _, removed := tx.Get([]byte(removedPrefix + member.ID.String())); removed {
		return fmt.Errorf("node %s was removed from the cluster", member.ID)
	}
	key := memberPrefix + member.ID.String()
	record, known := load[memberRecord](tx, key)
	if record.Member = member; !known {
		record.Joined = tx.Index()
	}
	return store(tx, key, record)
}

func applyElect(tx *replog.Tx, voters []mesh.ID) error {
	for _, id := range voters {
		if record, known := load[memberRecord](tx, memberPrefix+id.String()); !known || record.Leaving {
			return fmt.Errorf("node %s is leaving or has left, so it cannot vote", id)
		}
	}
	votes, _ := load[votesRecord](tx, votesKey)
	votes.Voters = voters
	return store(tx, votesKey, votes)
}

func applyLeave(tx *replog.Tx, id mesh.ID) error {
	key := memberPrefix + id.String()
	record, known := load[memberRecord](tx, key)
	switch roster := readRoster(tx); {
	case !known:
		return fmt.Errorf("node %s is not a member.\nSee `hyrax admin nodes`", id)
	case !record.Leaving && len(roster.Members)-len(roster.Leaving) < 2:
		return fmt.Errorf("node %s is the last member", id)
	}
	record.Leaving = true
	return store(tx, key, record)
}

func applyRemove(tx *replog.Tx, id mesh.ID) error {
	if roster := readRoster(tx); !slices.Contains(roster.Leaving, id) || slices.Contains(roster.Voters, id) {
		return fmt.Errorf("node %s is not ready to be removed", id)
	}
	tx.Delete([]byte(memberPrefix + id.String()))
	return store(tx, removedPrefix+id.String(), id)
}

func applyIssue(tx *replog.Tx, i issue) error {
	live := 0
	scan(tx, ticketPrefix, func(key []byte, record ticketRecord) {
		if tx.Time().After(record.Expires) {
			tx.Delete(key)
		} else {
			live++
		}
	})
	if live >= maxTickets {
		return fmt.Errorf("%d join tokens are unused: use them, or wait until they expire", live)
	}
	return store(tx, ticketPrefix+string(i.Ticket[:]), ticketRecord{UsesLeft: i.Uses, Expires: tx.Time().Add(i.Lifetime)})
}

func applyRedeem(tx *replog.Tx, ticket ticketHash) error {
	key := ticketPrefix + string(ticket[:])
	record, err := validTicket(tx, ticket, tx.Time())
	if err != nil {
		return err
	}
	if record.UsesLeft--; record.UsesLeft > 0 {
		return store(tx, key, record)
	}
	tx.Delete([]byte(key))
	return nil
}

func validTicket(r replog.Reader, ticket ticketHash, now time.Time) (ticketRecord, error) {
	record, known := load[ticketRecord](r, ticketPrefix+string(ticket[:]))
	if !known || now.After(record.Expires) {
		return record, errors.New("the join token has been used or has expired. Each admits one machine: run `hyrax token` on a member for another")
	}
	return record, nil
}

func store(tx *replog.Tx, key string, record any) error {
	encoded, err := rpc.Encode(record)
	if err == nil {
		tx.Set([]byte(key), encoded)
	}
	return err
}

func load[T any](r replog.Reader, key string) (record T, found bool) {
	encoded, found := r.Get([]byte(key))
	if found {
		record = decode[T](r, encoded)
	}
	return record, found
}

func scan[T any](r replog.Reader, prefix string, visit func(key []byte, record T)) {
	r.Scan([]byte(prefix), nil, func(key, value []byte) bool {
		visit(key, decode[T](r, value))
		return true
	})
}

func decode[T any](r replog.Reader, encoded []byte) (record T) {
	if err := rpc.Decode(encoded, &record); err != nil {
		r.Fail(fmt.Errorf("decode a %T: %w", record, err))
	}
	return record
}
