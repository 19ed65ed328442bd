package fsshell

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
)

// maxRecord bounds a SequenceFile's record or block.
const maxRecord = 512 << 20

var textCommand = command{
	name: "text", usage: "[-ignoreCrc] <src> ...",
	help: `Like -cat, but decompresses Hadoop's codecs, and prints a SequenceFile's keys and values.
-ignoreCrc  read on through checksum errors`,
	switches: "ignoreCrc", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		s.applyIgnoreCrc(given)
		return s.visitAll(args, false, reading(func(it item, in io.ReadSeeker) error {
			err := s.printText(it, in)
			if err != nil && !errors.Is(err, errOutput) {
				return problem(it.shown, describe(err))
			}
			return err
		}))
	},
}

func (s *shell) printText(it item, in io.ReadSeeker) error {
	magic, err := io.ReadAll(io.LimitReader(in, 4))
	if err == nil {
		_, err = in.Seek(0, io.SeekStart)
	}
	format := codec.ForFile(it.path)
	switch {
	case err != nil || len(magic) == 0:
		return err
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		format = codec.ForFile(".gz")
	case bytes.HasPrefix(magic, []byte("SEQ")) && magic[len(magic)-1] < '\t': // a version, not more text
		return s.printRecords(in)
	case string(magic) == "Obj\x01":
		return errors.New("reading Avro is not supported")
	case format == nil:
		return s.pour(s.stdout(), in)
	}
	text, err := format.NewReader(in)
	if err != nil {
		return err
	}
	return s.pour(s.stdout(), text)
}

func (s *shell) printRecords(in io.ReadSeeker) error {
	records, err := seqfile.NewReader(in, 0, math.MaxInt64, maxRecord)
	if err != nil {
		return err
	}
	var printErr error
	err = seqfile.EachAsText(records, false, func(key, value string) bool {
		_, printErr = fmt.Fprint(s.out, key, "\t", value, "\n")
		return printErr == nil && s.ctx.Err() == nil
	})
	if printErr != nil || s.out.Flush() != nil { // the next file may bypass the buffer
		return errOutput
	}
	return err
}
