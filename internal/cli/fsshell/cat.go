package fsshell

import (
	"cmp"
	"io"

	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

var catCommand = command{
	name: "cat", usage: "[-ignoreCrc] <src> ...",
	help: `Writes files to standard output.
-ignoreCrc  read on through checksum errors`,
	switches: "ignoreCrc", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		s.applyIgnoreCrc(given)
		return s.visitAll(args, false, reading(func(_ item, in io.ReadSeeker) error { return s.pour(s.stdout(), in) }))
	},
}

// applyIgnoreCrc must come before the first path is looked at.
func (s *shell) applyIgnoreCrc(given flags) {
	if given.has("ignoreCrc") {
		s.settings.Set("hyrax.client.verify-checksums", "false")
	}
}

// stdout has no buffer.
func (s *shell) stdout() io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		if _, err := s.env.Stdout.Write(p); err != nil {
			return 0, errOutput
		}
		return len(p), nil
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// pour copies a packet's worth at a time, which the HDFS client neither reads nor writes through a buffer.
func (s *shell) pour(out io.Writer, in io.Reader) error {
	buf := transfer.GetBuffer(transfer.BufferSize)
	defer transfer.PutBuffer(buf)
	_, err := io.CopyBuffer(writerFunc(func(p []byte) (int, error) {
		s.progress.advance(int64(len(p)))
		n, err := out.Write(p)
		return n, cmp.Or(err, s.ctx.Err())
	}), struct{ io.Reader }{in}, buf)
	return err
}
