package hdfsadmin

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/hdfs/fsck"
)

const exitCorrupt = 1

// Fsck is `hyrax fsck`.
var Fsck = program("fsck", `PATH [OPTIONS]
  -files [-blocks [-locations | -racks] [-replicaDetails]]   list what is checked
  -openforwrite             check the files that are being written too
  -list-corruptfileblocks   list only the blocks that cannot be read, and their files
  -blockId ID...            describe these blocks
  -move                     copy what is left of corrupt files to /lost+found
  -delete                   delete corrupt files, unless a node that is down or a failed disk could make them whole`, runFsck)

func parseFsck(args []string) (fsck.Options, error) {
	options, last := fsck.Options{Flags: map[string]bool{}}, ""
	for _, arg := range args {
		switch flag := strings.ToLower(strings.ReplaceAll(arg, "-", "")); {
		case arg == "":
			return options, tool.UsageError("Can not create a Path from an empty string")
		case arg[0] != '-' && last == "blockid":
			options.BlockIDs = append(options.BlockIDs, arg)
		case arg[0] != '-' && options.Path != "":
			return options, tool.UsageError("can only operate on one path at a time '" + arg + "'")
		case arg[0] != '-':
			options.Path = arg
		case slices.Contains(fsck.Flags, flag):
			options.Flags[flag], last = true, flag
		case flag == "blockid":
			options.BlockIDs, last = []string{}, flag
		case flag == "storagepolicies" || flag == "upgradedomains":
			return options, tool.UsageError("Hyrax does not support the option " + arg)
		default:
			return options, tool.UsageError("Illegal option '" + arg + "'")
		}
	}
	if len(args) == 0 || options.BlockIDs != nil && len(options.BlockIDs) == 0 {
		return options, tool.UsageError("give a path, or -blockId and a block")
	}
	options.Path = cmp.Or(options.Path, "/")
	return options, nil
}

func runFsck(s *session, args []string) error {
	options, err := parseFsck(args)
	if err == nil {
		err = s.connect()
	}
	if err == nil {
		_, err = s.client.Stat(options.Path) // which also refuses another cluster's URI
	}
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // only for show
	session, out := fsck.Session{Client: s.client, NameNode: s.namenode, From: host}, bufio.NewWriter(s.env.Stdout)
	if !options.Flags["listcorruptfileblocks"] {
		healthy, err := fsck.Check(s.ctx, out, session, options)
		if err == nil && !healthy {
			s.code = exitCorrupt
		}
		return cmp.Or(err, out.Flush())
	}
	count := 0
	err = fsck.ListCorrupt(s.ctx, session, options, func(line string) {
		if count++; count == 1 {
			fmt.Fprintf(out, "The list of corrupt blocks under path '%s' are:\n", options.Path)
			s.code = exitFailed
		}
		fmt.Fprintln(out, line)
	})
	if err == nil {
		fmt.Fprintf(out, "The filesystem under path '%s' has %d CORRUPT blocks\n", options.Path, count)
	}
	return cmp.Or(err, out.Flush())
}
