package sorting

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/hyrax-data/hyrax/internal/task/memory"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

const (
	// MaxBuffer is the largest sort buffer: entries address it with 32 bits.
	MaxBuffer = 1 << 30
	// firstBuffer spares small tasks the cost of mapping a full buffer.
	firstBuffer = 256 << 10
)

// Options configure a Sorter.
type Options struct {
	Budget *memory.Budget
	// Buffer is how many bytes to reserve for records, each of which takes 32 more.
	Buffer  int
	Compare Compare
	// Combine, if set, rewrites each sorted run. It must keep the order.
	Combine func(in *Merger, emit func(key, value []byte) error) error
}

// A Sorter writes records to an output as sorted runs: one per partition each time that its
// buffer fills. Readers merge them, which saves a pass over the data on this side.
type Sorter struct {
	// Spilled counts the records written.
	Spilled int64

	options Options
	out     *shuffle.Writer
	// Records grow from the front of the slab and entries from its back. The gap between is
	// always as large as the entries, and sorting uses it.
	slab  []byte
	slots []entry
	used  int
	count int
	radix radix
	batch []byte
}

// NewSorter returns a Sorter that writes to out. It must be closed.
func NewSorter(out *shuffle.Writer, options Options) *Sorter {
	options.Buffer = min(options.Buffer, MaxBuffer) / entrySize * entrySize
	return &Sorter{options: options, out: out}
}

// Add copies a record into a partition.
func (s *Sorter) Add(partition int, key, value []byte) error {
	if uint(partition) >= uint(s.out.Partitions()) {
		return fmt.Errorf("there is no partition %d among %d", partition, s.out.Partitions())
	}
	size := 2*binary.MaxVarintLen32 + len(key) + len(value)
	for s.used+size+2*entrySize*(s.count+1) > len(s.slab) {
		if s.count == 0 && size+2*entrySize > s.options.Buffer {
			s.Spilled++
			s.out.EndRun()
			return s.out.Write(partition, AppendRecord(nil, key, value))
		}
		if err := s.makeRoom(); err != nil {
			return err
		}
	}
	s.count++
	s.slots[len(s.slots)-s.count] = entry{prefixOf(key), uint32(s.used), uint32(partition)}
	s.used = len(AppendRecord(s.slab[:s.used], key, value))
	return nil
}

func (s *Sorter) makeRoom() error {
	size := s.options.Buffer
	if len(s.slab) == size {
		return s.Flush()
	}
	if s.slab == nil && size > 8*firstBuffer {
		s.options.Buffer -= firstBuffer // both are held for a moment
		size = firstBuffer
	}
	slab, err := s.options.Budget.AllocDirty(size)
	if err != nil {
		return err
	}
	slots := memory.View[entry](slab)
	copy(slab, s.slab[:s.used])
	copy(slots[len(slots)-s.count:], s.slots[len(s.slots)-s.count:])
	s.options.Budget.Recycle(s.slab)
	s.slab, s.slots = slab, slots
	return nil
}

// Flush sorts and writes the records in the buffer.
func (s *Sorter) Flush() error {
	end := len(s.slots)
	entries, spare := s.slots[end-s.count:], s.slots[end-2*s.count:end-s.count]
	s.radix.records, s.used, s.count = s.slab[:s.used], 0, 0
	ends := s.byPartition(entries, spare)
	entries, spare = spare, entries
	start := 0
	for partition, end := range ends {
		if run := entries[start:end]; len(run) > 0 {
			s.sort(run, spare)
			if err := s.writeRun(partition, run); err != nil {
				return err
			}
		}
		start = end
	}
	return nil
}

// byPartition copies entries, which lie newest first, to grouped, and returns where each partition ends.
func (s *Sorter) byPartition(entries, grouped []entry) []int {
	next := make([]int, s.out.Partitions())
	if len(next) > 1 {
		for _, e := range entries {
			next[e.partition]++
		}
	}
	start := 0
	for partition, count := range next {
		next[partition], start = start, start+count
	}
	for _, e := range slices.Backward(entries) {
		grouped[next[e.partition]] = e
		next[e.partition]++
	}
	return next
}

func (s *Sorter) sort(run, spare []entry) {
	if s.options.Compare == nil {
		s.radix.sort(run, spare, 0)
		return
	}
	slices.SortFunc(run, func(a, b entry) int {
		if order := s.options.Compare(s.radix.key(a), s.radix.key(b)); order != 0 {
			return order
		}
		return int(a.offset) - int(b.offset)
	})
}

func (s *Sorter) writeRun(partition int, run []entry) error {
	s.out.EndRun()
	if s.options.Combine != nil {
		return s.combineRun(partition, run)
	}
	s.Spilled += int64(len(run))
	for len(run) > 0 {
		s.batch, run = s.gather(s.batch[:0], run)
		if err := s.out.Write(partition, s.batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) combineRun(partition int, run []entry) error {
	out := Batcher{Write: func(batch []byte) error { return s.out.Write(partition, batch) }, batch: s.batch[:0]}
	in := NewMerger(s.options.Compare, &bufferedRun{s, run})
	err := s.options.Combine(in, func(key, value []byte) error {
		s.Spilled++
		return out.Add(key, value)
	})
	if s.batch = out.batch; err != nil {
		return err
	}
	return out.Flush()
}

// gather appends the first records of run to batch, until it is full, and returns the rest.
func (s *Sorter) gather(batch []byte, run []entry) ([]byte, []entry) {
	records := s.radix.records
	for i, e := range run {
		s.radix.touchAhead(run, i)
		record := records[e.offset:]
		_, _, end := bounds(record)
		if batch = append(batch, record[:end]...); len(batch) >= batchSize-batchSlack {
			return batch, run[i+1:]
		}
	}
	return batch, nil
}

// Close frees the buffer. It does not flush.
func (s *Sorter) Close() {
	s.options.Budget.Recycle(s.slab)
	s.slab, s.slots, s.radix.records, s.used, s.count = nil, nil, nil, 0, 0
}

// bufferedRun copies a sorted run out of the slab, so that a combiner may keep what it reads.
type bufferedRun struct {
	sorter *Sorter
	run    []entry
}

func (b *bufferedRun) Next() (batch []byte, err error) {
	if len(b.run) == 0 {
		return nil, io.EOF
	}
	batch, b.run = b.sorter.gather(make([]byte, 0, min(batchSize, 32*len(b.run))), b.run)
	return batch, nil
}

func (b *bufferedRun) Close() error { return nil }
