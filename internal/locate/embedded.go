package locate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime/debug"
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
			return nil, rpc.Errorf(rpc.ClassIO, "%v", err) // an answer, so that it is not retried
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
