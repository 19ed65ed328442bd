// Package cgroup limits containers with the kernel's cgroup v2.
//
// A node uses only a cgroup that is its own: one that holds only it and its children, as under systemd's Delegate=yes.
// The kernel lets no process stay in a cgroup that shares out memory, so the node moves down into a leaf.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	mount           = "/sys/fs/cgroup"
	nodeLeaf        = "hyrax-node"
	period          = 100_000 // microseconds
	weightPerVCore  = 100
	maxWeight       = 10_000
	containerPrefix = "container_"
)

// Parent is the cgroup that holds a node's containers.
type Parent struct {
	dir string
	cpu bool
}

// Claim takes over this process's cgroup, or says why it cannot.
func Claim() (*Parent, error) {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	path, unified := strings.CutPrefix(strings.TrimSpace(string(membership)), "0::")
	if !unified {
		return nil, errors.New("this system does not use cgroup v2")
	}
	dir := filepath.Join(mount, path)
	if filepath.Base(dir) == nodeLeaf { // an earlier node of this process moved it
		dir = filepath.Dir(dir)
	}
	controllers := words(dir, "cgroup.controllers")
	if !slices.Contains(controllers, "memory") {
		return nil, fmt.Errorf("%s has no memory controller", dir)
	}
	members := words(dir, "cgroup.procs")
	if !areOurs(members) {
		return nil, fmt.Errorf("%s holds other processes than the node's", dir)
	}
	p := &Parent{dir: dir, cpu: slices.Contains(controllers, "cpu")}
	leaf := filepath.Join(dir, nodeLeaf)
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return nil, err
	}
	for try := 0; len(members) > 0 && try < 10; try++ { // they may fork meanwhile
		for _, pid := range members {
			_ = write(leaf, "cgroup.procs", pid) // if it stays, the last step fails
		}
		members = words(dir, "cgroup.procs")
	}
	if p.cpu {
		p.cpu = write(dir, "cgroup.subtree_control", "+cpu") == nil
		_ = write(leaf, "cpu.weight", maxWeight) // so that containers cannot starve consensus
	}
	leftovers, _ := filepath.Glob(filepath.Join(dir, containerPrefix+"*"))
	for _, leftover := range leftovers {
		_ = os.Remove(leftover) // one that is in use stays
	}
	return p, write(dir, "cgroup.subtree_control", "+memory")
}

// areOurs reports whether no live process of a list is other than this one and its descendants.
func areOurs(pids []string) bool {
	table, _ := platform.ListProcesses()
	ours := table.Below(os.Getpid())
	return !slices.ContainsFunc(table, func(p platform.Process) bool {
		return p.PID != os.Getpid() && slices.Contains(pids, strconv.Itoa(p.PID)) && !slices.Contains(ours, p)
	})
}

func words(dir, file string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.Fields(string(text))
}

func write(dir, file string, value any) error {
	return os.WriteFile(filepath.Join(dir, file), fmt.Append(nil, value), 0o644)
}

// LimitsCPU reports whether the kernel lets this cgroup share out CPU time.
func (p *Parent) LimitsCPU() bool { return p != nil && p.cpu }

// Limits are a container's.
type Limits struct {
	Memory int64 // bytes; 0 for no limit
	VCores int
	// Strict holds it to its cores even when others are idle.
	Strict bool
}

// Group is the directory of a container's cgroup.
type Group string

// Make creates the cgroup of a container, which is named by its id.
func (p *Parent) Make(container string, limits Limits) (Group, error) {
	dir := filepath.Join(p.dir, container)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	var err error
	if limits.Memory > 0 {
		err = errors.Join(write(dir, "memory.max", limits.Memory), write(dir, "memory.oom.group", 1))
		_ = write(dir, "memory.swap.max", 0) // a kernel without swap has no such file
	}
	if cores := max(limits.VCores, 1); p.cpu {
		err = errors.Join(err, write(dir, "cpu.weight", min(cores*weightPerVCore, maxWeight)))
		if limits.Strict {
			err = errors.Join(err, write(dir, "cpu.max", fmt.Sprint(cores*period, " ", period)))
		}
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return Group(dir), nil
}

// OutOfMemory reports whether the kernel killed the group for passing its own limit, and not because the machine ran out.
func (g Group) OutOfMemory() bool {
	events := words(string(g), "memory.events")
	happened := func(event string) bool {
		i := slices.Index(events, event)
		return i >= 0 && i+1 < len(events) && events[i+1] != "0"
	}
	return happened("oom") && happened("oom_kill")
}

// Remove kills whatever is left in the group, and removes it.
func (g Group) Remove() (err error) {
	for range 100 {
		if err = os.Remove(string(g)); err == nil {
			break
		}
		_ = write(string(g), "cgroup.kill", 1) // kernels before 5.14 have none
		time.Sleep(10 * time.Millisecond)
	}
	return err
}
