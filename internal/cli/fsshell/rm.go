package fsshell

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
)

var rmCommand = command{
	name: "rm", usage: "[-f] [-r|-R] [-skipTrash] [-safely] <src> ...",
	help: `Moves files to the trash, or deletes them if there is none or they are in it.
-f          accept a path that does not exist
-r, -R      delete a directory and everything under it
-skipTrash  delete at once
-safely     ask before deleting more than hadoop.shell.safely.delete.limit.num.files files (100)`,
	switches: "f r R skipTrash safely", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		items, err := s.expandAll(args, func(arg string) ([]item, error) {
			items, err := s.expand(arg)
			if given.has("f") && (errors.Is(err, errNoMatch) || err == nil && !items[0].exists()) {
				return nil, nil
			}
			return items, err
		})
		r := remover{shell: s, flags: given, answers: bufio.NewScanner(s.env.Stdin)}
		s.eachExisting(items, r.remove)
		return err
	},
}

type remover struct {
	*shell
	flags
	answers *bufio.Scanner
}

func (r remover) remove(it item) error {
	if it.isDir() && !r.has("r") && !r.has("R") {
		return problem(it.shown, isDirectory)
	}
	if !r.has("skipTrash") {
		if moved, err := r.moveToTrash(it); moved || err != nil {
			return err
		}
	}
	if it.path == "/" {
		return problem(it.shown, ioError)
	}
	if confirmed, err := r.confirm(it); !confirmed {
		return err
	}
	remove := it.volume.Remove
	if it.isDir() {
		remove = it.volume.RemoveAll
	}
	if err := remove(it.path); err != nil {
		return err
	}
	fmt.Fprintln(r.out, "Deleted", it.shown)
	return nil
}

func (r remover) confirm(it item) (bool, error) {
	if !r.has("safely") {
		return true, nil
	}
	limit, err := r.settingsFor(it.volume).Int("hadoop.shell.safely.delete.limit.num.files", 100)
	if err != nil || limit <= 0 {
		return err == nil, err
	}
	sum, err := it.volume.Summarize(it.path)
	if err != nil || sum.Files <= limit {
		return err == nil, err
	}
	for {
		fmt.Fprintf(r.env.Stderr, "Proceed deleting %d files? (Y or N) ", sum.Files)
		if !r.answers.Scan() {
			return false, problem(it.shown, "not deleted, because no answer came")
		}
		switch answer := r.answers.Text(); strings.ToLower(answer) {
		case "y", "yes":
			return true, nil
		case "n", "no":
			fmt.Fprint(r.env.Stderr, "Delete aborted at user request.\n\n")
			return false, nil
		default:
			fmt.Fprintln(r.env.Stderr, "Invalid input:", answer)
		}
	}
}

var rmdirCommand = command{
	name: "rmdir", usage: "[--ignore-fail-on-non-empty] <dir> ...",
	help: `Deletes empty directories.
--ignore-fail-on-non-empty  leave the others without a word`,
	switches: "-ignore-fail-on-non-empty", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		return s.visitAll(args, false, func(it item) error {
			if !it.isDir() {
				return problem(it.shown, notDirectory)
			}
			for _, err := range it.entries() {
				if err != nil || len(given) > 0 {
					return err
				}
				return problem(it.shown, "Directory is not empty")
			}
			return it.volume.Remove(it.path)
		})
	},
}
