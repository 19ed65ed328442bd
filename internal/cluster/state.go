package cluster

import (
	"cmp"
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
const CommandVersion = 1

// Commands start with commandTag and keys with "cluster/", so other services can share the control group.
const (
	commandTag   = 'c'
	memberPrefix = "cluster/member/"
	ticketPrefix = "cluster/ticket/"

	maxTickets = 10_000
)

// command has one field set.
type command struct {
	Announce *mesh.Member `cbor:",omitempty"`
	Issue    *issue       `cbor:",omitempty"`
	Redeem   *ticketHash  `cbor:",omitempty"`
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
	Member mesh.Member
	Joined uint64 // log index, which orders members by seniority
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
		key := memberPrefix + c.Announce.ID.String()
		record, known := load[memberRecord](tx, key)
		if record.Member = *c.Announce; !known {
			record.Joined = tx.Index()
		}
		return nil, store(tx, key, record)
	case c.Issue != nil:
		return nil, applyIssue(tx, *c.Issue)
	case c.Redeem != nil:
		return nil, applyRedeem(tx, *c.Redeem)
	}
	return nil, errors.New("the command is empty")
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

// readMembers returns the members, longest-serving first.
func readMembers(r replog.Reader) []mesh.Member {
	var records []memberRecord
	scan(r, memberPrefix, func(_ []byte, record memberRecord) { records = append(records, record) })
	slices.SortFunc(records, func(a, b memberRecord) int { return cmp.Compare(a.Joined, b.Joined) })
	members := make([]mesh.Member, len(records))
	for i, record := range records {
		members[i] = record.Member
	}
	return members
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
