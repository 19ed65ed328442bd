package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// The rows that time a container until its program runs: from its master's request, and from its startContainer call.
const (
	containerRow = "container"
	launchRow    = "container-launch"
)

func (c *cluster) containers(name string) error {
	const warmUps, repeats = 10, 20
	total, output, err := measureCommand(c.server.PID(), c.server.Hadoop(script("Containers.java"), strconv.Itoa(warmUps+repeats)))
	var samples []sample
	for line := range strings.Lines(output) {
		s := sample{serverCPU: total.serverCPU / (warmUps + repeats), memory: total.memory}
		fromLaunch := s
		if _, err := fmt.Sscan(line, &s.elapsed, &fromLaunch.elapsed); err != nil {
			continue
		}
		if name == launchRow {
			s = fromLaunch
		}
		samples = append(samples, s)
	}
	if len(samples) != warmUps+repeats {
		return c.record(name, c.systems[0], result{}, cmp.Or(err, fmt.Errorf("expected a time for each container, and got:\n%s", output)))
	}
	return c.record(name, c.systems[0], summarize(samples[warmUps:]), err)
}
