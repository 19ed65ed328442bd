package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// Usage is what processes have used.
type Usage struct {
	CPU    time.Duration // including that of children which have ended
	Memory int64         // resident bytes; pages that processes share count for each
}

type process struct {
	pid, parent int
	ended       bool
	Usage
}

// readProcess parses /proc/PID/stat, whose second field may hold anything. See proc(5).
func readProcess(pid int) (process, bool) {
	stat, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "stat"))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if err != nil || len(fields) < 22 {
		return process{}, false
	}
	field := func(number int) int64 {
		value, _ := strconv.ParseInt(fields[number-3], 10, 64)
		return value
	}
	return process{
		pid: pid, parent: int(field(4)), ended: fields[0] == "Z" && field(20) <= 1,
		CPU:    time.Duration(field(14)+field(15)+field(16)+field(17)) * tick,
		Memory: field(24) * int64(os.Getpagesize()),
	}, true
}

// treeOf returns a process and all its descendants.
func treeOf(root int) []process {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	var tree []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if p, ok := readProcess(pid); ok && pid == root {
			tree = append(tree, p)
		} else if ok {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].pid]...)
	}
	return tree
}

func (s *Server) processes() []process {
	select {
	case <-s.exited: // its id may be another's by now
		return nil
	default:
		return treeOf(s.PID())
	}
}

// UsageOf adds up a process and all its descendants.
func UsageOf(root int) Usage {
	var total Usage
	for _, p := range treeOf(root) {
		total.CPU, total.Memory = total.CPU+p.CPU, total.Memory+p.Memory
	}
	return total
}

// awaitExit waits until a stopped server's processes have let go of their ports and files.
// One that stays would spoil every later test and measurement, so it ends the run.
func awaitExit(tree []process) {
	for giveUp := time.Now().Add(time.Minute); time.Now().Before(giveUp); time.Sleep(tick) {
		tree = slices.DeleteFunc(tree, func(p process) bool {
			now, found := readProcess(p.pid)
			return !found || now.ended
		})
		if len(tree) == 0 {
			return
		}
	}
	panic(fmt.Sprintf("process %d outlives its server", tree[0].pid))
}
