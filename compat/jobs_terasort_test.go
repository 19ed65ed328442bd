//go:build compat

package compat

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

// executorsOf returns the peak resident megabytes of each of a node's executors, by process id.
func executorsOf(node int) map[int]int {
	peaks := map[int]int{}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", node))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			status, _ := os.ReadFile("/proc/" + child + "/status")
			if _, peak, found := strings.Cut(string(status), "VmHWM:"); found && bytes.Contains(status, []byte("hyrax-executor")) {
				pid, _ := strconv.Atoi(child)
				kilobytes, _ := strconv.Atoi(strings.Fields(peak)[0])
				peaks[pid] = kilobytes >> 10
			}
		}
	}
	return peaks
}

// watchTeraSort runs the sort, and kills the node's executors at the first line of progress that
// matches each of killAt. It returns the most memory that an executor had, and the job's stderr.
func watchTeraSort(t *testing.T, server *harness.Server, out string, killAt ...string) (peakMB int, log string) {
	cmd := server.Hyrax("job", "terasort", "/rows", out)
	stderr, err := cmd.StderrPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start terasort", err)
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		log += lines.Text() + "\n"
		kill := len(killAt) > 0 && regexp.MustCompile(killAt[0]).MatchString(lines.Text())
		if kill {
			killAt = killAt[1:]
		}
		for pid, peak := range executorsOf(server.PID()) {
			if peakMB = max(peakMB, peak); kill {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have gone
			}
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	return peakMB, log
}

func TestTeraSortOfMoreThanTaskMemory(t *testing.T) {
	rows, memoryMB := "40m", 512
	if testing.Short() {
		rows, memoryMB = "6m", 128
	}
	server := startHyrax(t, "--task-memory", strconv.Itoa(memoryMB), "--task-cores", strconv.Itoa(min(2, memoryMB/128)))
	generated, err := server.Hyrax("job", "teragen", rows, "/rows").CombinedOutput()
	_, counter, _ := strings.Cut(string(generated), "CHECKSUM=")
	var checksum int64
	if _, scanErr := fmt.Sscan(counter, &checksum); err != nil || scanErr != nil {
		t.Fatalf("%v\n%s", err, generated)
	}
	for _, killAt := range [][]string{nil, {`map [1-8]\d% `, `reduce [1-8]\d?%`}} {
		peakMB, log := watchTeraSort(t, server, "/sorted", killAt...)
		if limit := max(128, memoryMB/2); peakMB == 0 || peakMB > limit {
			t.Errorf("an executor of %d MB had %d MB resident", limit, peakMB)
		}
		if strings.Contains(log, "signal: killed") != (killAt != nil) {
			t.Errorf("with kills at %q the job said:\n%s", killAt, log)
		}
		if got, want := run(t, server.Hyrax("job", "teravalidate", "/sorted")), fmt.Sprintf("checksum\t%x\n", checksum); got != want {
			t.Errorf("got %.300q, want %q", got, want)
		}
		t.Logf("kills at %q: the largest executor had %d MB resident", killAt, peakMB)
		run(t, server.Hyrax("fs", "-rm", "-r", "-skipTrash", "/sorted"))
	}
}
