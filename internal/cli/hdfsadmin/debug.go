package hdfsadmin

import (
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const recoveryPause = 5 * time.Second

// Debug is `hyrax debug`.
var Debug = program("debug", `recoverLease -path FILE [-retries N]
Closes a file whose writer is gone, keeping all that it flushed.`, func(s *session, args []string) error {
	if len(args) == 0 || args[0] != "recoverLease" {
		return tool.UsageError("the only command that Hyrax has is recoverLease")
	}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	path, tries := flags.String("path", "", ""), flags.Int("retries", 1, "")
	if flags.Parse(args[1:]) != nil || *path == "" || flags.NArg() > 0 {
		return tool.UsageError("give -path and a file")
	}
	if err := s.connect(); err != nil {
		return err
	}
	for s.code = 1; ; wait.Sleep(s.ctx, recoveryPause) {
		closed, err := s.client.RecoverLease(*path)
		if err != nil {
			return err
		}
		if *tries--; closed {
			s.printf("recoverLease SUCCEEDED on %s\n", *path)
			s.code = 0
			return nil
		} else if *tries <= 0 {
			return fmt.Errorf("%s is still open: a node or disk with its last block is down. It will be closed when that returns, or is removed", *path)
		}
	}
})
