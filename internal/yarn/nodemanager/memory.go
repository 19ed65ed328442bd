package nodemanager

import (
	"fmt"

	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// overMemory words its first sentence as Apache does, because Spark and people's scripts look for it.
func overMemory(grant token.Grant, what string) outcome {
	return outcome{yarnpb.ExitOverMemory, fmt.Sprintf("Container %s is running beyond physical memory limits. It was granted %d MB and %s, so it was killed. "+
		"Ask for more, as with mapreduce.map.memory.mb or spark.executor.memoryOverhead, or lower its -Xmx.", grant.ID, grant.MemoryMB, what)}
}

// poll watches the memory of a running container that has no cgroup. It needs m.mu.
func (m *Manager) poll(c *container) {
	m.polled[c] = false
	if m.polling {
		return
	}
	m.polling = true
	m.work.Go(func() {
		for wait.Sleep(m.life, m.site.pollInterval) {
			if again := m.checkMemory(); !again {
				return
			}
		}
	})
}

// checkMemory kills at the second look in a row, since a child that has not yet left its parent's address space counts it again.
func (m *Manager) checkMemory() (again bool) {
	table, err := platform.ListProcesses()
	if err != nil {
		m.config.Logger.Warn("cannot measure containers' memory", "error", err)
		return true
	}
	m.mu.Lock()
	suspects := map[*container]platform.Processes{}
	for c := range m.polled {
		if tree := c.tree.Processes(table); sum(tree, func(p platform.Process) int64 { return p.Resident }) > c.memory() {
			suspects[c] = tree
		} else {
			m.polled[c] = false
		}
	}
	m.polling = len(m.polled) > 0
	again = m.polling
	m.mu.Unlock()
	for c, tree := range suspects {
		held := sum(tree, platform.Process.Held)
		m.mu.Lock()
		if was, running := m.polled[c]; running {
			if m.polled[c] = held > c.memory(); was && m.polled[c] {
				c.cancel(overMemory(c.status.Grant, "held "+java.FormatSize(held, "B", 1)))
			}
		}
		m.mu.Unlock()
	}
	return again
}

func (c *container) memory() int64 { return int64(c.status.Grant.MemoryMB) << 20 }

func sum(tree platform.Processes, measure func(platform.Process) int64) (total int64) {
	for _, p := range tree {
		total += measure(p)
	}
	return total
}
