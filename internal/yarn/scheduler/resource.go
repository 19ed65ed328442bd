package scheduler

import "fmt"

// Resource is an amount of memory and cores.
type Resource struct{ MemoryMB, VCores int }

func (r Resource) String() string { return fmt.Sprintf("%d MB and %d cores", r.MemoryMB, r.VCores) }

// within lets a request for none of something pass even where that is overcommitted.
func (r Resource) within(limit Resource) bool {
	return r.MemoryMB <= max(limit.MemoryMB, 0) && r.VCores <= max(limit.VCores, 0)
}

func (r Resource) plus(o Resource) Resource {
	return Resource{r.MemoryMB + o.MemoryMB, r.VCores + o.VCores}
}

func (r Resource) minus(o Resource) Resource { return r.plus(o.times(-1)) }

func (r Resource) times(n int) Resource { return Resource{r.MemoryMB * n, r.VCores * n} }

func (r Resource) least(o Resource) Resource {
	return Resource{min(r.MemoryMB, o.MemoryMB), min(r.VCores, o.VCores)}
}

func (r Resource) atLeastZero() Resource { return Resource{max(r.MemoryMB, 0), max(r.VCores, 0)} }

func (r Resource) vector() vector { return vector{float64(r.MemoryMB), float64(r.VCores)} }

// A vector is memory and cores that need not be whole, as in a share.
type vector [2]float64

// slack absorbs rounding in shares.
const slack = 1e-6

func (v vector) resource() Resource { return Resource{int(v[0] + slack), int(v[1] + slack)} }

// fills returns the larger of the fractions that r is of each resource that whole has.
func (r Resource) fills(whole vector) (fraction float64) {
	for i, amount := range r.vector() {
		if whole[i] > 0 {
			fraction = max(fraction, amount/whole[i])
		}
	}
	return fraction
}

// Usage is what is held and awaited.
type Usage struct {
	Used, Pending                 Resource
	Containers, PendingContainers int
}

// A tally is kept for each application, each user of a queue, and each queue with all below it.
type tally struct {
	Usage
	masters, masterMB int
	claimed           Resource // kept free for its requests
	warned            Resource // about to be preempted
}

func (t *tally) add(d *tally, sign int) {
	t.Used, t.Pending = t.Used.plus(d.Used.times(sign)), t.Pending.plus(d.Pending.times(sign))
	t.claimed, t.warned = t.claimed.plus(d.claimed.times(sign)), t.warned.plus(d.warned.times(sign))
	t.Containers += sign * d.Containers
	t.PendingContainers += sign * d.PendingContainers
	t.masters += sign * d.masters
	t.masterMB += sign * d.masterMB
}

func (t *tally) tasks() int { return t.Containers - t.masters }

func (t *tally) load() Resource { return t.Used.plus(t.claimed) }
