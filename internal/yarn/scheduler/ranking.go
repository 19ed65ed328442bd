package scheduler

import (
	"cmp"
	"slices"
)

// A rank orders rivals, the lowest first. No two members of a ranking have the same.
type rank struct {
	tier     int
	share    float64
	since    int64
	serial   uint64
	priority int // this and the next order the asks of one application
	ask      uint64
}

func (r *rank) compare(o *rank) int {
	switch {
	case r.tier != o.tier:
		return cmp.Compare(r.tier, o.tier)
	case r.share != o.share:
		return cmp.Compare(r.share, o.share)
	case r.since != o.since:
		return cmp.Compare(r.since, o.since)
	case r.serial != o.serial:
		return cmp.Compare(r.serial, o.serial)
	}
	return cmp.Or(cmp.Compare(r.priority, o.priority), cmp.Compare(r.ask, o.ask))
}

// A standing is embedded in whatever can be in one ranking.
type standing struct {
	rank   rank
	ranked bool
}

func (s *standing) position() *standing { return s }

// A ranking is a sorted slice. Unlike a heap it can be read in order without being changed, and
// moving a few thousand pointers costs about a microsecond.
type ranking[T interface{ position() *standing }] []T

func (l ranking[T]) search(r *rank) int {
	low, high := 0, len(l)
	for low < high {
		if middle := (low + high) / 2; l[middle].position().rank.compare(r) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// put adds or moves item.
func (l *ranking[T]) put(item T, r rank) {
	p, items := item.position(), *l
	switch {
	case !p.ranked:
		*l = slices.Insert(items, items.search(&r), item)
	case p.rank != r:
		from, to := items.search(&p.rank), items.search(&r)
		if to > from {
			to--
			copy(items[from:to], items[from+1:])
		} else {
			copy(items[to+1:], items[to:from])
		}
		items[to] = item
	}
	p.rank, p.ranked = r, true
}

func (l *ranking[T]) remove(item T) {
	if p := item.position(); p.ranked {
		i := l.search(&p.rank)
		*l, p.ranked = slices.Delete(*l, i, i+1), false
	}
}

func without[T comparable](items []T, item T) []T {
	i := slices.Index(items, item)
	return slices.Delete(items, i, i+1)
}
