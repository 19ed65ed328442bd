package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
)

var systemTitles = map[string]string{
	hyrax: "Hyrax", apache: "Apache Hadoop", tuned: "Apache Hadoop, tuned", spark: "Spark, warm", hive: "Hive: group three rows",
}

func (b *bench) title(name string) string {
	if r, found := b.findJobRow(name); found {
		return r.title
	}
	switch name {
	case "start":
		return "Start on an empty directory"
	case "idle":
		return "Idle memory"
	case "ls":
		return "`fs -ls`, whole command"
	case "terasort":
		return "TeraSort of " + formatBytes(b.records()*recordSize)
	case containerRow:
		return "Container, from request to running"
	case launchRow:
		return "Container, from `startContainer` to running"
	case "empty":
		return "Empty three-stage job"
	}
	return "Word count of " + formatBytes(b.text(name).size())
}

func (b *bench) report(w io.Writer) {
	fmt.Fprintf(w, "%d cores, %s of memory, %s.\n\n", runtime.NumCPU(), formatBytes(platform.Memory()), runtime.Version())
	b.reportWork(w)
	b.reportLoads(w)
	b.reportEnsembles(w)
	b.reportScheduler(w)
	if len(b.scaled) > 0 {
		fmt.Fprint(w, "\n| Namespace | Result |\n| --- | --: |\n")
	}
	for _, line := range b.scaled {
		fmt.Fprintf(w, "| %s | %s |\n", line[0], line[1])
	}
}

func (b *bench) reportLoads(w io.Writer) {
	heading := "\n| Client | Work | Hyrax, a second | Apache, a second | Ratio | Hyrax's CPU | Apache's CPU | Ratio | Client's CPU |\n| --- | --- | --: | --: | --: | --: | --: | --: | --: |\n"
	for _, row := range b.rows {
		client := loadTitles[row.name]
		operations := operations
		if ensembleSizes[row.name] > 0 {
			operations = keeperOperations
		}
		for _, operation := range operations {
			ours, found := b.results[[2]string{row.name + " " + operation, hyrax}]
			if !found {
				continue
			}
			theirs := b.results[[2]string{row.name + " " + operation, row.peers[0]}]
			fmt.Fprintf(w, "%s| %s | %s | %s | %s | %s | %s | %s | %s | %s |\n", heading, client, operation, formatRate(ours.elapsed), formatRate(theirs.elapsed),
				formatRatio(theirs.elapsed, ours.elapsed), formatDuration(ours.serverCPU), formatDuration(theirs.serverCPU), formatRatio(theirs.serverCPU, ours.serverCPU), formatDuration(ours.clientCPU))
			heading, client = "", ""
		}
	}
}

func formatRate(each time.Duration) string {
	if each <= 0 {
		return "-"
	}
	return threeDigits(1 / each.Seconds())
}

func formatRatio(a, b time.Duration) string {
	if a <= 0 || b <= 0 {
		return "-"
	}
	return threeDigits(float64(a)/float64(b)) + "x"
}

func (b *bench) reportWork(w io.Writer) {
	rows := slices.DeleteFunc(slices.Clone(b.rows), func(r row) bool { return loadTitles[r.name] != "" || r.name == scaleRow || r.name == schedulerRow })
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(w, "| Work | System | Result | Hyrax is better by | Server CPU | Client CPU | Server's peak memory | Runs, fastest to slowest |")
	fmt.Fprintln(w, "| --- | --- | --: | --: | --: | --: | --: | --: |")
	for _, row := range rows {
		title := b.title(row.name)
		ours, measured := b.results[[2]string{row.name, hyrax}]
		for _, system := range append([]string{hyrax}, row.peers...) {
			r, found := b.results[[2]string{row.name, system}]
			if !found {
				continue
			}
			ratio := ""
			if measured && system != hyrax {
				ratio = threeDigits(r.figure()/ours.figure()) + "x"
			}
			fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s | %s | %s |\n", title, systemTitles[system], r.headline(), ratio,
				formatDuration(r.serverCPU), formatDuration(r.clientCPU), formatBytes(r.memory), r.spread())
			title = ""
		}
	}
}

// figure is what a row compares: its time or, if it has none, its memory.
func (r result) figure() float64 {
	if r.elapsed == 0 {
		return float64(r.memory)
	}
	return float64(r.elapsed)
}

func (r result) headline() string {
	if r.elapsed == 0 {
		return formatBytes(r.memory)
	}
	return formatDuration(r.elapsed)
}

func (r result) spread() string {
	if r.runs == 1 {
		return "1"
	}
	return fmt.Sprintf("%d, %s to %s", r.runs, formatDuration(r.fastest), formatDuration(r.slowest))
}

func threeDigits(x float64) string {
	return strconv.FormatFloat(x, 'f', min(2, max(0, 2-int(math.Floor(math.Log10(x))))), 64)
}

// formatDuration shows a dash for what was not measured, or was too small to be.
func formatDuration(d time.Duration) string {
	switch {
	case d <= 0:
		return "-"
	case d < time.Millisecond:
		return threeDigits(d.Seconds()*1e6) + " µs"
	case d < time.Second:
		return threeDigits(d.Seconds()*1000) + " ms"
	}
	return threeDigits(d.Seconds()) + " s"
}

func formatBytes(n int64) string {
	switch {
	case n <= 0:
		return "-"
	case n < 1e6:
		return threeDigits(float64(n)/1e3) + " KB"
	case n < 1e9:
		return threeDigits(float64(n)/1e6) + " MB"
	}
	return threeDigits(float64(n)/1e9) + " GB"
}
