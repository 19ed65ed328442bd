package fsshell

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
)

var statCommand = command{
	name: "stat", usage: "[format] <path> ...",
	help: `Prints facts about each path, as a format says. The default is %y.
%n name    %F type    %b size    %r replication    %o block size    %u owner    %g group
%a, %A  permissions, in octal and as letters
%x, %y  the times of last access and last change, in UTC; %X and %Y give them in milliseconds`,
	switches: "R", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		format := "%y"
		if strings.Contains(args[0], "%") {
			if format, args = args[0], args[1:]; len(args) == 0 {
				return tool.UsageError("Not enough arguments: expected 1 but got 0")
			}
		}
		return s.visitAll(args, given.has("R"), func(it item) error {
			fmt.Fprintln(s.out, directive.ReplaceAllStringFunc(format, func(found string) string { return fmt.Sprint(fact(it, found[1:])) }))
			return nil
		})
	},
}

var directive = regexp.MustCompile(`(?s)%.?`)

func fact(it item, letter string) any {
	switch found := it.info; letter {
	case "a":
		return fmt.Sprintf("%o", acl.Bits(found.Mode()))
	case "A":
		return formatMode(found)[1:10]
	case "b":
		return found.Size()
	case "F":
		if found.IsDir() {
			return "directory"
		}
		return "regular file"
	case "g":
		return found.Group()
	case "n":
		_, name := path.Split(it.path)
		return name
	case "o":
		return found.BlockSize()
	case "r":
		return found.Replication()
	case "u":
		return found.Owner()
	case "x":
		return found.AccessTime().UTC().Format(time.DateTime)
	case "X":
		return found.AccessTime().UnixMilli()
	case "y":
		return found.ModTime().UTC().Format(time.DateTime)
	case "Y":
		return found.ModTime().UnixMilli()
	}
	return letter
}

var testCommand = command{
	name: "test", usage: "-[defswrz] <path>",
	help: `Answers a question about a path with the exit code: 0 for yes, 1 for no.
-e  it exists          -d  it is a directory    -f  it is a file
-s  it is not empty    -z  it is empty
-r  you may read it    -w  you may write it`,
	switches: "d e f s w r z", minArgs: 1, maxArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		if len(given) != 1 {
			return tool.UsageError([]string{"No test flag given", "Only one test flag is allowed"}[min(len(given), 1)])
		}
		items, err := s.expandAll(args, s.expand)
		s.each(items, func(it item) error {
			passed, err := passes(it, given)
			s.failed = s.failed || !passed
			return err
		})
		return err
	},
}

func passes(it item, given flags) (bool, error) {
	rights := hdfs.MayRead
	switch {
	case !it.exists() || given.has("e"):
		return it.exists(), nil
	case given.has("d") || given.has("f"):
		return it.isDir() == given.has("d"), nil
	case given.has("s") || given.has("z"):
		return it.info.Size() > 0 == given.has("s"), nil
	case given.has("w"):
		rights = hdfs.MayWrite
	}
	err := it.volume.Access(it.path, rights)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
