package harness

import (
	"os"
	"runtime"
	"slices"
	"testing"
)

func TestATreeIncludesItsDescendants(t *testing.T) {
	if runtime.GOOS != "linux" || os.Getppid() == 0 {
		t.Skip("needs a parent in /proc")
	}
	if !slices.ContainsFunc(treeOf(os.Getppid()), func(p process) bool { return p.pid == os.Getpid() && p.Memory > 0 }) {
		t.Error("this process is not under its parent")
	}
}
