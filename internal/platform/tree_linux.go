package platform

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// AdoptsOrphans says whether AdoptOrphans has an effect.
const AdoptsOrphans = true

// AdoptOrphans makes this process the parent of any descendant whose own parent ends.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// ListProcesses reads the table of processes.
func ListProcesses() (Processes, error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var table Processes
	var buffer [1024]byte
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		fd, err := unix.Openat(int(dir.Fd()), name+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			continue // it has ended
		}
		size, _ := unix.Read(fd, buffer[:])
		_ = unix.Close(fd)
		if p, alive := parseStat(buffer[:max(size, 0)]); alive {
			p.PID = pid
			table = append(table, p)
		}
	}
	return table, err
}

// parseStat counts fields from the last parenthesis, since a program chooses its own name.
func parseStat(line []byte) (_ Process, alive bool) {
	const state, parent, group, threads, resident = 0, 1, 2, 17, 21
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) <= resident {
		return Process{}, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field])
		return n
	}
	// A process whose first thread has ended shows as a zombie while its others run.
	alive = fields[state] != "Z" || number(threads) > 1
	return Process{Parent: number(parent), Group: number(group), Resident: int64(number(resident)) * int64(os.Getpagesize())}, alive
}

// Held returns p's share of the resident pages that the kernel cannot drop and read again from a file. It is slow.
func (p Process) Held() int64 {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/smaps_rollup")
	if err != nil {
		return p.Resident
	}
	kilobytes := func(label string) int64 {
		_, rest, _ := strings.Cut(string(text), "\n"+label+":")
		digits, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		n, _ := strconv.ParseInt(digits, 10, 64)
		return n
	}
	return (kilobytes("Pss") - kilobytes("Pss_File")) << 10
}

// Environment returns the variables that p began with, if this process may know them.
func (p Process) Environment() []string {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(p.PID) + "/environ")
	return strings.Split(string(text), "\x00")
}

func startInCgroup(attributes *syscall.SysProcAttr, cgroup *os.File) {
	attributes.UseCgroupFD, attributes.CgroupFD = true, int(cgroup.Fd())
}
