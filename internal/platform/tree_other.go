//go:build !linux

package platform

import (
	"fmt"
	"os/exec"
	"strings"
)

// AdoptsOrphans says whether AdoptOrphans has an effect.
const AdoptsOrphans = false

// AdoptOrphans does nothing: only Linux can.
func AdoptOrphans() error { return nil }

// ListProcesses reads the table of processes.
func ListProcesses() (Processes, error) {
	output, err := exec.Command("/bin/ps", "-axo", "pid=,ppid=,pgid=,rss=,state=").Output()
	var table Processes
	for line := range strings.Lines(string(output)) {
		var p Process
		var state string
		if _, err := fmt.Sscan(line, &p.PID, &p.Parent, &p.Group, &p.Resident, &state); err == nil && state[0] != 'Z' {
			p.Resident <<= 10
			table = append(table, p)
		}
	}
	return table, err
}

// Held returns p.Resident: only Linux says which pages are shared.
func (p Process) Held() int64 { return p.Resident }

// Environment returns nothing: only Linux says.
func (p Process) Environment() []string { return nil }
