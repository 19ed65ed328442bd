package sorting

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

// A Merger yields the records of sorted runs in order, those of earlier runs first among equals.
type Merger struct {
	// Key and Value are the current record. The caller may keep them.
	Key, Value []byte
	// OnBatch, if set, learns the size of each batch that is read.
	OnBatch func(size int)

	compare Compare
	cursors []cursor
	// tree[0] is the current record's run, and each other node the loser of the match there.
	tree    []contender
	release func()
	err     error
}

type cursor struct {
	source          shuffle.Batches
	batch           []byte
	key, value, end int // of the current record in batch
}

type contender struct {
	prefix uint64
	run    int
}

// exhausted is above every prefix.
const exhausted = math.MaxUint64

// NewMerger merges runs. Closing it closes them.
func NewMerger(compare Compare, runs ...shuffle.Batches) *Merger {
	m := &Merger{compare: compare, cursors: make([]cursor, len(runs))}
	for i, run := range runs {
		m.cursors[i].source = run
	}
	return m
}

// Next moves to the next record, and reports false at the end or on an error.
func (m *Merger) Next() bool {
	switch {
	case m.err != nil || len(m.cursors) == 0:
		return false
	case m.tree == nil:
		m.tree = make([]contender, len(m.cursors))
		m.tree[0] = m.play(1)
	default:
		m.replay(m.tree[0].run)
	}
	if m.tree[0].prefix == exhausted || m.err != nil {
		return false
	}
	c := &m.cursors[m.tree[0].run]
	m.Key, m.Value = c.batch[c.key:c.value:c.value], c.batch[c.value:c.end:c.end]
	return true
}

// play builds the tree under a node and returns its winner.
func (m *Merger) play(node int) contender {
	if run := node - len(m.cursors); run >= 0 {
		return contender{m.advance(&m.cursors[run]), run}
	}
	winner, loser := m.play(2*node), m.play(2*node+1)
	if loser.prefix < winner.prefix || loser.prefix == winner.prefix && m.winsTie(loser, winner) {
		winner, loser = loser, winner
	}
	m.tree[node] = loser
	return winner
}

// replay advances a run and plays its matches up to the root.
func (m *Merger) replay(run int) {
	prefix, tree := m.advance(&m.cursors[run]), m.tree
	for node := (run + len(tree)) >> 1; node > 0; node >>= 1 {
		other := &tree[node]
		// The outcome is a coin toss, so it is applied by masks: a branch would be mispredicted.
		var swap uint64
		if other.prefix < prefix {
			swap = math.MaxUint64
		}
		if other.prefix == prefix && m.winsTie(*other, contender{prefix, run}) {
			swap = math.MaxUint64
		}
		prefixes, runs := (other.prefix^prefix)&swap, (other.run^run)&int(swap)
		other.prefix, other.run = other.prefix^prefixes, other.run^runs
		prefix, run = prefix^prefixes, run^runs
	}
	tree[0] = contender{prefix, run}
}

// winsTie reports whether a comes before b, whose prefix is the same.
func (m *Merger) winsTie(a, b contender) bool {
	order := 0
	if byte(a.prefix) == continues {
		x, y := &m.cursors[a.run], &m.cursors[b.run]
		if m.compare == nil {
			order = bytes.Compare(x.batch[x.key:x.value], y.batch[y.key:y.value])
		} else {
			order = m.compare(x.batch[x.key:x.value], y.batch[y.key:y.value])
		}
	}
	return order < 0 || order == 0 && a.run < b.run
}

// advance moves a cursor to its next record and returns the prefix.
func (m *Merger) advance(c *cursor) uint64 {
	if c.end == len(c.batch) && !m.refill(c) {
		return exhausted
	}
	at := c.end
	key, value, end := bounds(c.batch[at:])
	if end == 0 {
		m.err = ErrMalformed
		return exhausted
	}
	c.key, c.value, c.end = at+key, at+value, at+end
	if m.compare != nil {
		return continues // every match is a tie
	}
	return prefixOf(c.batch[c.key:c.value])
}

func (m *Merger) refill(c *cursor) bool {
	for c.batch, c.end = nil, 0; len(c.batch) == 0; {
		var err error
		if c.batch, err = c.source.Next(); err != nil {
			if !errors.Is(err, io.EOF) {
				m.err = err
			}
			return false
		}
		if m.OnBatch != nil {
			m.OnBatch(len(c.batch))
		}
	}
	return true
}

// Err returns the error that made Next report false, if any.
func (m *Merger) Err() error { return m.err }

// Close closes the runs.
func (m *Merger) Close() {
	for _, c := range m.cursors {
		_ = c.source.Close() // they were only read
	}
	if m.cursors = nil; m.release != nil {
		m.release()
		m.release = nil
	}
}
