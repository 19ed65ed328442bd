package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/hyrax-data/hyrax/hyraxtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

// await passes over other values.
func await(t *testing.T, values <-chan string, want string) {
	t.Helper()
	for deadline := time.After(30 * time.Second); ; {
		select {
		case got := <-values:
			if got == want {
				return
			}
		case <-deadline:
			t.Fatalf("%q never came", want)
		}
	}
}

func TestExamples(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{})
	session := func(t *testing.T) (*zk.Conn, context.Context) {
		conn, unbroken, err := connect(t.Context(), cluster.ZooKeeper())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		return conn, unbroken
	}
	t.Run("config", func(t *testing.T) {
		conn, _ := session(t)
		values := make(chan string, 10)
		go followConfig(t.Context(), conn, func(value []byte) { values <- string(value) })
		for _, value := range []string{"one", "two"} {
			must(t, run(t.Context(), cluster.ZooKeeper(), []string{"push", value}))
			await(t, values, value)
		}
	})
	t.Run("servers", func(t *testing.T) {
		a, _ := session(t)
		b, unbroken := session(t)
		lists := make(chan string, 10)
		go followServers(t.Context(), a, func(names []string) { lists <- strings.Join(names, " ") })
		go register(t.Context(), a, "a")
		go register(unbroken, b, "b")
		await(t, lists, "a b")
		b.Close()
		await(t, lists, "a")
	})
	t.Run("election", func(t *testing.T) {
		a, aUnbroken := session(t)
		b, bUnbroken := session(t)
		must(t, awaitLeadership(aUnbroken, a, "a"))
		leaders := make(chan string, 1)
		go func() {
			if awaitLeadership(bUnbroken, b, "b") == nil {
				leaders <- "b"
			}
		}()
		if time.Sleep(200 * time.Millisecond); len(leaders) > 0 {
			t.Error("two lead at once")
		}
		a.Close()
		await(t, leaders, "b")
	})
	t.Run("lock", func(t *testing.T) {
		var holders, lastFence atomic.Int64
		var workers sync.WaitGroup
		for range 4 {
			conn, unbroken := session(t)
			workers.Go(func() {
				must(t, withLock(unbroken, conn, func(fence int64) error {
					defer holders.Add(-1)
					if holders.Add(1) != 1 || lastFence.Swap(fence) >= fence {
						return errors.New("the lock has two holders, or its number did not rise")
					}
					time.Sleep(20 * time.Millisecond)
					return nil
				}))
			})
		}
		workers.Wait()
	})
	t.Run("a broken connection ends a term", func(t *testing.T) {
		conn, unbroken := session(t)
		must(t, awaitLeadership(unbroken, conn, "a"))
		cluster.Stop(0)
		<-unbroken.Done()
	})
}
