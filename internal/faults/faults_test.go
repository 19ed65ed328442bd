package faults

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/durable"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHistoryCheck(t *testing.T) {
	add := func(sum, n int) (int, int) { return sum + n, sum + n }
	for name, c := range map[string]struct {
		calls [][2]int // a number to add, and the sum that was answered, or -1 for no answer
		good  bool
	}{
		"right":                   {[][2]int{{1, 1}, {2, 3}, {0, 3}}, true},
		"lost":                    {[][2]int{{1, 1}, {0, 0}}, false},
		"doubled":                 {[][2]int{{1, 1}, {0, 2}}, false},
		"unanswered, and late":    {[][2]int{{1, -1}, {0, 0}, {0, 1}}, true},
		"unanswered, and undone":  {[][2]int{{1, -1}, {0, 1}, {0, 0}}, false},
		"unanswered, and dropped": {[][2]int{{1, -1}, {0, 0}}, true},
	} {
		var history History[int, int]
		for _, call := range c.calls {
			if answer := history.Begin(call[0]); call[1] >= 0 {
				answer(call[1])
			}
		}
		if err := Linearizable(&history, 0, add); (err == nil) != c.good {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDisk(t *testing.T) {
	disk := NewDisk(1, 0)
	exists := func(name string) bool {
		_, err := disk.FS().Stat(name)
		return err == nil
	}
	for want, trouble := range map[error]Trouble{syscall.ENOSPC: {Full: true}, syscall.EIO: {Errors: 1, Under: "synced"}, nil: {Errors: 1, Under: "other"}} {
		if disk.Set(trouble); !errors.Is(durable.WriteFile(disk.FS(), "/synced", []byte("x")), want) {
			t.Errorf("%+v did not give %v", trouble, want)
		}
	}
	disk.Set(Trouble{})
	dead := disk.FS()
	_, err := dead.Create("/unsynced", vfs.WriteCategoryUnspecified)
	must(t, err)
	disk.Kill()
	if must(t, durable.WriteFile(dead, "/late", nil)); !exists("/unsynced") || exists("/late") {
		t.Error("a kill lost a file, or let one be written afterwards")
	}
	disk.Lie()
	must(t, durable.WriteFile(disk.FS(), "/lied", nil))
	if disk.CutPower(); !exists("/synced") || exists("/lied") {
		t.Error("a power cut lost a synced file, or kept one that was not")
	}
}

func TestNetworkHoldsBytesUntilItHeals(t *testing.T) {
	var network Network
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer network.Listen(1)(listener).Close()
	near, err := network.Dial(0)(t.Context(), listener.Addr().String())
	must(t, err)
	defer near.Close()
	far, err := listener.Accept()
	must(t, err)
	defer far.Close()

	network.Cut(0, 1)
	must(t, near.SetWriteDeadline(time.Now().Add(20*time.Millisecond)))
	if _, err := near.Write([]byte("a")); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a write gave %v", err)
	}
	must(t, near.SetWriteDeadline(time.Time{}))
	time.AfterFunc(20*time.Millisecond, network.Heal)
	_, err = near.Write([]byte("b"))
	must(t, errors.Join(err, near.Close()))
	if got, err := io.ReadAll(far); string(got) != "b" {
		t.Errorf("got %q, %v", got, err)
	}
}
