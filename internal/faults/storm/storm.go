package storm

import (
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/faults"
)

// A fault strikes one node, or starts from it, and says what it did.
type fault func(c *Cluster, victim int) string

// repertoire has the likelier faults more than once.
var repertoire = []fault{
	kill, kill, cutPower, cutPower, cutAllPower, cutAllPower, stopInOrder,
	isolate, isolate, cutOneLink, failDisk, fillDisk, stallDisk, jumpClock,
}

// Rage strikes with one or two faults at a time, for so many rounds, and heals the cluster after each.
// Two times in three it first calls work, which waits until clients get something done. Otherwise
// the round meets a cluster that has not recovered from the last.
func (c *Cluster) Rage(rounds int, work func() error) error {
	for round := range rounds {
		if round == 0 || c.random.IntN(3) > 0 {
			if err := work(); err != nil {
				return err
			}
		}
		time.Sleep(c.upTo(200 * time.Millisecond))
		for range 1 + c.random.IntN(3)/2 {
			strike, victim := pick(c, repertoire), c.pickVictim()
			select { // so as to strike in the middle of a write
			case <-c.Machines[victim].Disk.Syncing():
			case <-time.After(100 * time.Millisecond):
			}
			time.Sleep(c.upTo(2 * syncTime))
			c.note("node %d: %s", victim, strike(c, victim))
			time.Sleep(c.upTo(200 * time.Millisecond))
		}
		time.Sleep(c.upTo(time.Duration(pick(c, []int{800, 800, 2400})) * time.Millisecond))
		if c.note("heal"); c.t.Failed() {
			break
		}
		if err := c.Heal(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) note(format string, args ...any) {
	c.Note(time.Now().Format("15:04:05.000 ") + fmt.Sprintf(format, args...))
}

func (c *Cluster) upTo(limit time.Duration) time.Duration {
	return time.Duration(c.random.Int64N(int64(limit)))
}

func pick[T any](c *Cluster, choices []T) T { return choices[c.random.IntN(len(choices))] }

// pickVictim takes the leader of the target group at least half of the time.
func (c *Cluster) pickVictim() int {
	victim := pick(c, c.Present())
	if c.random.IntN(2) == 0 {
		for _, i := range c.Present() {
			if n := c.Node(i); n != nil && n.Groups()[c.Target].Status().Leader == n.ID() {
				return i
			}
		}
	}
	return victim
}

func kill(c *Cluster, victim int) string {
	c.Kill(victim)
	return "killed"
}

func cutPower(c *Cluster, victim int) string {
	c.CutPower(victim)
	return "power cut"
}

func cutAllPower(c *Cluster, _ int) string {
	c.CutPower(c.Present()...)
	return "power cut, as on all others"
}

func stopInOrder(c *Cluster, victim int) string {
	if c.Machines[victim].excused {
		return kill(c, victim)
	}
	c.Stop(victim)
	return "stopped"
}

func isolate(c *Cluster, victim int) string {
	for i := range c.Machines {
		if i != victim {
			c.Network.Cut(victim, i)
			c.Network.Cut(i, victim)
		}
	}
	return "cut off"
}

func cutOneLink(c *Cluster, victim int) string {
	others := slices.DeleteFunc(c.Present(), func(i int) bool { return i == victim })
	if len(others) == 0 {
		return kill(c, victim)
	}
	other, both := pick(c, others), c.random.IntN(2) == 0
	if c.Network.Cut(victim, other); both {
		c.Network.Cut(other, victim)
	}
	return fmt.Sprintf("cannot call node %d (nor be called by it: %v)", other, both)
}

func (c *Cluster) trouble(victim int, trouble faults.Trouble) string {
	m := c.Machines[victim]
	m.excused = m.excused || trouble.Errors > 0 || trouble.Full && trouble.Free == 0
	m.mended = m.mended || trouble.Errors > 0
	m.Disk.Set(trouble)
	return fmt.Sprintf("disk %+v", trouble)
}

func failDisk(c *Cluster, victim int) string {
	return c.trouble(victim, faults.Trouble{Errors: pick(c, []float64{0.02, 0.2, 1}), Under: pick(c, []string{"", "/store/blocks"})})
}

func fillDisk(c *Cluster, victim int) string {
	return c.trouble(victim, faults.Trouble{Full: true, Free: pick(c, []uint64{0, 32 << 20})})
}

func stallDisk(c *Cluster, victim int) string {
	return c.trouble(victim, faults.Trouble{Stall: c.upTo(3 * time.Second)})
}

func jumpClock(c *Cluster, victim int) string {
	offset := pick(c, []time.Duration{time.Minute, 2 * time.Hour, 400 * 24 * time.Hour})
	if c.random.IntN(2) == 0 {
		offset = -offset
	}
	c.Machines[victim].Clock.Set(offset)
	return fmt.Sprint("clock jumps by ", offset)
}
