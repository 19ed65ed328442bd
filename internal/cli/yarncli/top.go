package yarncli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/names"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

var topCommand = command{actions: []action{{
	"[-queues QUEUE,...] [-users USER,...] [-types TYPE,...] [-delay SECONDS] [-rows ROWS] [-cols COLUMNS]",
	"Shows the cluster's load and its applications until q and Enter, or once if the output is not a terminal.", top,
}}}

func top(s *session) error {
	delay, badDelay := s.flags.number("delay", 3)
	rows, badRows := s.flags.number("rows", 0)
	columns, badColumns := s.flags.number("cols", 0)
	if err := cmp.Or(badDelay, badRows, badColumns); err != nil {
		return err
	}
	if delay < 1 || delay > 86400 || rows < 0 || columns < 0 {
		return misuse("-delay must be from 1 to 86400, and -rows and -cols above 0")
	}
	screen, _ := s.env.Stdout.(*os.File)
	interactive := screen != nil && term.IsTerminal(int(screen.Fd()))
	ctx, quit := context.WithCancel(s.ctx)
	defer quit()
	if interactive {
		go func() {
			for typed := bufio.NewScanner(s.env.Stdin); typed.Scan(); {
				if strings.TrimSpace(typed.Text()) == "q" {
					quit()
				}
			}
		}()
	}
	for ctx.Err() == nil {
		lines, err := s.topLines()
		if err != nil {
			return err
		}
		width, height, frame := 0, 0, ""
		if interactive {
			width, height, _ = term.GetSize(int(screen.Fd())) // zero is no limit
			height, frame = max(height-1, 0), "\033[H\033[2J"
		}
		for _, line := range lines[:min(len(lines), cmp.Or(int(rows), height, math.MaxInt))] {
			frame += fmt.Sprintf("%.*s\n", min(cmp.Or(int(columns), width, 1000), 1000), strings.ReplaceAll(printable(line), "\n", " "))
		}
		if fmt.Fprint(s.env.Stdout, frame); !interactive {
			break
		}
		wait.Sleep(ctx, time.Duration(delay)*time.Second)
	}
	return nil
}

func (s *session) topLines() ([]string, error) {
	overview, err := call(s, yarnpb.Overview, &struct{}{})
	if err != nil {
		return nil, err
	}
	nodes, err := s.nodes()
	if err != nil {
		return nil, err
	}
	queues := s.flags.list("queues")
	response, err := call(s, yarnpb.GetApplications, &yarnpb.GetApplicationsRequestProto{
		ApplicationStates: unfinished, Queues: queues, Users: s.flags.list("users"), ApplicationTypes: s.flags.list("types"),
	})
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, name := range queues {
		q, err := s.queue(name, false)
		if err != nil {
			return nil, err
		}
		paths = append(paths, q.GetQueuePath())
	}
	apps, users, count := response.Applications, map[string]bool{}, map[string]int{}
	for _, a := range apps {
		users[a.GetUser()] = true
		count["app "+names.Of(a.GetYarnApplicationState())]++
	}
	for _, n := range nodes {
		count[names.Of(n.GetNodeState())]++
	}
	submitted := 0
	for state, n := range overview.Apps {
		count["all "+names.Of(state)], submitted = n, submitted+n
	}
	var load scheduler.QueueInfo
	if addLoad(&load, &overview.Queues, paths); paths == nil {
		paths = []string{"root"}
	}
	up, free := time.Since(time.UnixMilli(overview.Started)), func(limit, used, all, allUsed int) int { return max(min(limit-used, all-allUsed), 0) }
	const row = "%31s %-10s %10s %10s %8v %7v %7v %7v %7v %7v %7v %10v %10v %6v %10s %s"
	lines := []string{
		fmt.Sprintf("YARN top - %s, up %dd, %d:%02d, %d active users, queue(s): %s",
			time.Now().Format(time.TimeOnly), int(up.Hours())/24, int(up.Hours())%24, int(up.Minutes())%60, len(users), strings.Join(paths, ",")),
		fmt.Sprintf("NodeManager(s): %d total, %d active, %d unhealthy, %d decommissioning, %d decommissioned, %d lost, %d rebooted, %d shutdown",
			len(nodes), count["RUNNING"], count["UNHEALTHY"], count["DECOMMISSIONING"], count["DECOMMISSIONED"], count["LOST"], count["REBOOTED"], count["SHUTDOWN"]),
		fmt.Sprintf("Queue(s) Applications: %d running, %d submitted, %d pending, %d completed, %d killed, %d failed",
			count["app RUNNING"], submitted, len(apps)-count["app RUNNING"], count["all FINISHED"], count["all KILLED"], count["all FAILED"]),
		fmt.Sprintf("Queue(s) Mem(GB): %d available, %d allocated, %d pending, %d reserved",
			free(load.Max.MemoryMB, load.Used.MemoryMB, overview.Capacity.MemoryMB, overview.Queues.Used.MemoryMB)>>10, load.Used.MemoryMB>>10, load.Pending.MemoryMB>>10, load.Reserved.MemoryMB>>10),
		fmt.Sprintf("Queue(s) VCores: %d available, %d allocated, %d pending, %d reserved",
			free(load.Max.VCores, load.Used.VCores, overview.Capacity.VCores, overview.Queues.Used.VCores), load.Used.VCores, load.Pending.VCores, load.Reserved.VCores),
		fmt.Sprintf("Queue(s) Containers: %d allocated, %d pending, %d reserved", load.Containers, load.PendingContainers, load.ReservedContainers),
		"",
		fmt.Sprintf(row, "APPLICATIONID", "USER", "TYPE", "QUEUE", "PRIORITY", "#CONT", "#RCONT", "VCORES", "RVCORES", "MEM", "RMEM", "VCORESECS", "MEMSECS", "%PROGR", "TIME", "NAME"),
	}
	slices.SortStableFunc(apps, func(a, b *appReport) int {
		return cmp.Compare(b.AppResource_Usage.GetNumUsedContainers(), a.AppResource_Usage.GetNumUsedContainers())
	})
	for _, a := range apps {
		u, age := a.AppResource_Usage, time.Since(time.UnixMilli(a.GetStartTime()))
		used, reserved := u.GetUsedResources(), u.GetReservedResources()
		lines = append(lines, fmt.Sprintf(row, a.ApplicationId.Plain(), a.GetUser(), strings.ToLower(a.GetApplicationType()), a.GetQueue(), a.Priority.GetPriority(),
			u.GetNumUsedContainers(), u.GetNumReservedContainers(), used.GetVirtualCores(), reserved.GetVirtualCores(),
			fmt.Sprint(used.GetMemory()>>10, "G"), fmt.Sprint(reserved.GetMemory()>>10, "G"), u.GetVcoreSeconds(), u.GetMemorySeconds()>>10,
			fmt.Sprintf("%.2f", 100*a.GetProgress()), fmt.Sprintf("%02d:%02d:%02d", int(age.Hours())/24, int(age.Hours())%24, int(age.Minutes())%60), a.GetName()))
	}
	return lines, nil
}

// addLoad sums the queues at the paths, each part once. With no paths it takes q.
func addLoad(sum, q *scheduler.QueueInfo, paths []string) {
	if paths != nil && !slices.Contains(paths, q.Path) {
		for i := range q.Children {
			addLoad(sum, &q.Children[i], paths)
		}
		return
	}
	for to, from := range map[*scheduler.Resource]scheduler.Resource{&sum.Max: q.Max, &sum.Used: q.Used, &sum.Pending: q.Pending, &sum.Reserved: q.Reserved} {
		to.MemoryMB += from.MemoryMB
		to.VCores += from.VCores
	}
	sum.Containers += q.Containers
	sum.PendingContainers += q.PendingContainers
	sum.ReservedContainers += q.ReservedContainers
}
