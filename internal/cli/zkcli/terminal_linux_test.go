package zkcli

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
)

func openTerminal(t *testing.T) (user, program *os.File) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	check(err)
	check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	check(err)
	program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	user = os.NewFile(uintptr(fd), "terminal")
	check(user.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { _, _ = user.Close(), program.Close() })
	return user, program
}

func TestTerminal(t *testing.T) {
	cluster := nodetest.Start(t, nodetest.Options{SimulatedDisk: true})
	want(t, cluster, 0, "", "create /apple red\ncreate /apricot\ncreate /apple/pip\n")
	user, program := openTerminal(t)
	status := make(chan int, 1)
	go func() {
		status <- Main(t.Context(), tool.Env{Stdin: program, Stdout: program, Stderr: program}, []string{"-server", cluster.ZooKeeper()})
	}()
	var screen string
	expect := func(keys string, texts ...string) {
		t.Helper()
		go fmt.Fprint(user, keys)
		for _, text := range texts {
			for buffer := make([]byte, 4096); !strings.Contains(screen, text); {
				n, err := user.Read(buffer)
				if screen += string(buffer[:n]); err != nil {
					t.Fatalf("no %q in %q: %v", text, screen, err)
				}
			}
			_, screen, _ = strings.Cut(screen, text)
		}
	}
	expect("", "(CONNECTED) 0] ")
	expect("get -w /a\t\t", "apple  apricot")
	expect("p\t\r", "\nred", " 1] ")
	expect("getAll\t/apple/\t\r", "\n0", " 2] ")
	expect("\x1b[A\x1b[A\r", "\nred", " 3] ")
	want(t, cluster, 0, "", "", "set", "/apple", "green")
	expect("", "type:NodeDataChanged path:/apple", " 3] ")
	expect("set /apple "+strings.Repeat("x", maxTyped)+"\r", "was not run", " 3] ")
	expect("redo 0\r", "\ngreen", " 4] ")
	expect("\x04")
	if code := <-status; code != 0 {
		t.Errorf("Ctrl-D gave status %d", code)
	}
}
