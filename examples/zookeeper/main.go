// Zookeeper shows four uses of ZooKeeper, each in a file of its own. Start `hyrax up`, and run these in several terminals:
//
//	go run ./examples/zookeeper config          print the configuration whenever it changes
//	go run ./examples/zookeeper push VALUE      change it
//	go run ./examples/zookeeper servers NAME    join the live servers, and print them whenever they change
//	go run ./examples/zookeeper elect NAME      stand for leader
//	go run ./examples/zookeeper lock COMMAND... run a command while no one else does
//
// HYRAX_ZOOKEEPER, which `hyrax env` sets, names other servers than localhost:2181.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

const sessionTimeout, retryPause = 10 * time.Second, 200 * time.Millisecond

var open = zk.WorldACL(zk.PermAll)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, cmp.Or(os.Getenv("HYRAX_ZOOKEEPER"), "localhost:2181"), os.Args[1:])
	if stop(); err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(ctx context.Context, servers string, args []string) error {
	conn, unbroken, err := connect(ctx, servers)
	if err != nil {
		return err
	}
	defer conn.Close() // which deletes its ephemeral nodes at once
	switch {
	case len(args) == 1 && args[0] == "config":
		followConfig(ctx, conn, func(value []byte) { fmt.Printf("the configuration is %q\n", value) })
	case len(args) == 2 && args[0] == "push":
		return pushConfig(conn, []byte(args[1]))
	case len(args) == 2 && args[0] == "servers":
		go register(ctx, conn, args[1])
		followServers(ctx, conn, func(names []string) { fmt.Println("live:", names) })
	case len(args) == 2 && args[0] == "elect":
		if err := awaitLeadership(unbroken, conn, args[1]); err != nil {
			return err
		}
		fmt.Println(args[1], "leads")
		<-unbroken.Done()
		return context.Cause(unbroken)
	case len(args) >= 2 && args[0] == "lock":
		return withLock(unbroken, conn, func(fence int64) error {
			cmd := exec.CommandContext(unbroken, args[1], args[2:]...)
			cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), fmt.Sprint("FENCE=", fence))
			return cmd.Run()
		})
	default:
		return errors.New("give config, push VALUE, servers NAME, elect NAME or lock COMMAND")
	}
	return nil
}

// connect also returns a context that ends when a connection breaks. From then on the session may expire
// unnoticed, so what rests on it must stop. The library itself reconnects, with a new session if it must.
func connect(ctx context.Context, servers string) (conn *zk.Conn, unbroken context.Context, err error) {
	unbroken, broke := context.WithCancelCause(ctx)
	hadSession := false
	conn, _, err = zk.Connect(strings.Split(servers, ","), sessionTimeout, zk.WithLogInfo(false), zk.WithEventCallback(func(e zk.Event) {
		if e.Type != zk.EventSession {
			return
		} else if hadSession = hadSession || e.State == zk.StateHasSession; hadSession && e.State == zk.StateDisconnected {
			broke(zk.ErrConnectionClosed)
		}
	}))
	return conn, unbroken, err
}

// follow runs look again after each event of the watch that it set, and after a failure. A watch fires once,
// and reading sets the next in the same step, so the last state is never missed.
func follow(ctx context.Context, look func() (<-chan zk.Event, error)) {
	for ctx.Err() == nil {
		var retry <-chan time.Time
		changed, err := look()
		if err != nil {
			log.Print(err)
			retry = time.After(retryPause)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// ensure makes an empty node, unless there is one.
func ensure(conn *zk.Conn, path string) error {
	if _, err := conn.Create(path, nil, zk.FlagPersistent, open); !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	return nil
}
