package platform

// Process is one row of the system's table of processes.
type Process struct {
	PID, Parent, Group int
	Resident           int64 // bytes, counting pages that are shared or that belong to files
}

// Processes is the table at one moment, less the processes that have ended.
type Processes []Process

// Below returns the descendants of some processes.
func (table Processes) Below(pids ...int) Processes {
	children := map[int]Processes{}
	for _, p := range table {
		children[p.Parent] = append(children[p.Parent], p)
	}
	var found Processes
	take := func(pid int) {
		found = append(found, children[pid]...)
		delete(children, pid) // the table is not read in one step, so it could hold a cycle
	}
	for _, pid := range pids {
		take(pid)
	}
	for i := 0; i < len(found); i++ {
		take(found[i].PID)
	}
	return found
}
