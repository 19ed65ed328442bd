package fsshell

import (
	"errors"
	"slices"
	"strings"
)

const copyHelp = `
-f  replace files that exist
-t  how many files to copy at once (16)
-q  accepted, and has no effect`

var putCommand = command{
	name: "put", usage: "[-f] [-p] [-l] [-d] [-t <thread count>] [-q <thread pool queue size>] <localsrc> ... <dst>",
	help: `Copies local files and directories into the cluster. The source - is standard input.` + copyHelp + `
-p  keep times, owner and mode
-l  write one replica only
-d  write straight to <dst>, not first to a temporary file`,
	switches: "f p l d", valued: "t q", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		return s.copy(given, args, fromLocal)
	},
}

var moveFromLocalCommand = command{
	name: "moveFromLocal", usage: "[-f] [-p] [-l] [-d] <localsrc> ... <dst>",
	help:     "Like -put, but deletes each local file once its copy is whole.",
	switches: "f p l d", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		given[moving] = ""
		return s.copy(given, args, fromLocal)
	},
}

var moveToLocalCommand = command{
	name: "moveToLocal", usage: "<src> <localdst>", help: "Fails, as it does in Hadoop. Use -get and then -rm.",
	run: func(*shell, flags, []string) error {
		return errors.New("Option '-moveToLocal' is not implemented yet.") //nolint:staticcheck,revive // Hadoop's words
	},
}

var getCommand = command{
	name: "get", usage: "[-f] [-p] [-crc] [-ignoreCrc] [-t <thread count>] [-q <thread pool queue size>] <src> ... <localdst>",
	help: `Copies files and directories from the cluster to this machine.` + copyHelp + `
-p  keep times, owner and mode
-crc  also write each file's checksums, to .NAME.crc
-ignoreCrc  read on through checksum errors`,
	switches: "f p crc ignoreCrc", valued: "t q", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		s.applyIgnoreCrc(given)
		return s.copy(given, args, toLocal)
	},
}

var cpCommand = command{
	name: "cp", usage: "[-f] [-p | -p[topax]] [-d] [-t <thread count>] [-q <thread pool queue size>] <src> ... <dst>",
	help: `Copies files and directories, within a file system or between two.` + copyHelp + `
-p  keep times, owner and mode; -pt, -po and -pp keep one each, -pa the ACL and -px extended attributes; they combine as in -ptopax
-d  write straight to <dst>, not first to a temporary file`,
	switches: "f d p pt po pp pa px", valued: "t q", minArgs: 2,
	rewrite: splitPreserve,
	run: func(s *shell, given flags, args []string) error {
		return s.copy(given, args, between)
	},
}

// splitPreserve turns -pto, anywhere before "--", into a leading -pt -po.
func splitPreserve(args []string) []string {
	i := slices.IndexFunc(args, func(arg string) bool { return arg == "--" || strings.HasPrefix(arg, "-p") })
	if i < 0 || args[i] == "--" {
		return args
	}
	split := []string{"-p"}
	if letters := strings.ToLower(args[i][2:]); letters != "" {
		split = nil
		for _, letter := range letters {
			split = append(split, "-p"+string(letter))
		}
	}
	return slices.Concat(split, args[:i], args[i+1:])
}
