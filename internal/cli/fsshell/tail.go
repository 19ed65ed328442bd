package fsshell

import (
	"io"
	"time"

	"github.com/hyrax-data/hyrax/internal/wait"
)

// excerpt is how many bytes -head and -tail show.
const excerpt = 1024

var headCommand = command{
	name: "head", usage: "<file>", help: "Shows the first kilobyte of a file.",
	minArgs: 1, maxArgs: 1,
	run: func(s *shell, _ flags, args []string) error {
		items, err := s.literal(args[0])
		s.eachExisting(items, reading(func(_ item, in io.ReadSeeker) error { return s.pour(s.stdout(), io.LimitReader(in, excerpt)) }))
		return err
	},
}

var tailCommand = command{
	name: "tail", usage: "[-f] [-s <sleep interval>] <file>",
	help: `Shows the last kilobyte of a file.
-f  then show what is added, until Ctrl-C
-s  look for more after so many milliseconds (5000)`,
	switches: "f", valued: "s", minArgs: 1, maxArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		pause := 5 * time.Second
		if given.has("f") && given["s"] != "" {
			if millis, err := parseNumber(given["s"], 32); err != nil {
				return err
			} else if millis > 0 {
				pause = time.Duration(millis) * time.Millisecond
			}
		}
		offset := int64(-1)
		show := reading(func(_ item, in io.ReadSeeker) error {
			size, err := in.Seek(0, io.SeekEnd)
			if offset < 0 {
				offset = max(size-excerpt, 0)
			}
			if err == nil {
				_, err = in.Seek(min(offset, size), io.SeekStart)
			}
			if err != nil {
				return err
			}
			rest := io.LimitReader(in, size-offset)
			offset = size
			return s.pour(s.stdout(), rest)
		})
		items, err := s.literal(args[0])
		for s.eachExisting(items, show); err == nil && given.has("f") && !s.failed && wait.Sleep(s.ctx, pause); {
			s.eachExisting(items, show)
		}
		return err
	},
}
