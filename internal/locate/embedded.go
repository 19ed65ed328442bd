package locate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/daemon"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	// EmbeddedCommand is the hidden subcommand that runs an embedded node.
	EmbeddedCommand = "embedded"
	mainPackage     = "github.com/hyrax-data/hyrax/cmd/hyrax"
	// lockPatience covers another node that is starting or stopping in the same directory.
	lockPatience = 30 * time.Second
)

// embeddingDialer is for one client, whose dials never overlap. It starts a node only for the first
// connection: if that node goes, it was stopped or has crashed, and the client should say so.
func embeddingDialer(dir string) func(context.Context, string) (net.Conn, error) {
	connected := false
	return func(ctx context.Context, address string) (net.Conn, error) {
		if connected {
			return platform.Dial(ctx, address)
		}
		conn, err := dialOrEmbed(ctx, dir)
		connected = err == nil
		return conn, err
	}
}

// dialOrEmbed connects to the node in dir, and starts one if there is none.
// Many tools may do so at once: the directory's lock elects one child, and the others exit.
func dialOrEmbed(ctx context.Context, dir string) (net.Conn, error) {
	giveUp := time.Now().Add(lockPatience)
	for pause := time.Duration(0); ; pause = min(2*pause+5*time.Millisecond, 200*time.Millisecond) {
		conn, err := platform.Dial(ctx, datadir.Socket(dir))
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
		if time.Now().After(giveUp) {
			return nil, fmt.Errorf("the node in %s does not answer (%w): see %s there", dir, err, datadir.LogFile)
		}
		switch err := startEmbedded(ctx, dir); {
		case errors.Is(err, daemon.ErrLocked):
			time.Sleep(pause)
		case err != nil:
			// An answer, so that it is not retried; on one line, as the shell shows only that; and tools have no --data.
			return nil, rpc.Errorf(rpc.ClassIO, "%s", strings.NewReplacer("\n", " ", "ive --data", "ive HYRAX_DATA").Replace(err.Error()))
		}
	}
}

func startEmbedded(ctx context.Context, dir string) error {
	binary, err := hyraxBinary()
	if err != nil {
		return err
	}
	cmd := exec.Command(binary, EmbeddedCommand, "--data", dir)
	cmd.Dir = "/" // so that it holds no other directory in use
	_, err = daemon.Start(ctx, cmd)
	return err
}

func hyraxBinary() (string, error) {
	if build, ok := debug.ReadBuildInfo(); ok && build.Path == mainPackage {
		return os.Executable()
	}
	binary, err := exec.LookPath("hyrax")
	if err != nil {
		return "", errors.New("no cluster is running, and there is no hyrax on PATH to start one: run `hyrax up`, or set HYRAX_CLUSTER")
	}
	return binary, nil
}
