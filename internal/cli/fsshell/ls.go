package fsshell

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

var lsCommand = command{
	name: "ls", usage: "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [<path> ...]",
	help: `Lists files, and the entries of directories. With no path, lists your home directory.
The columns are mode, replication, owner, group, size, time and path.
-C  only the paths
-d  a directory itself, not its entries
-h  sizes such as 1.5 M
-q  ? for each character that cannot be printed
-R  everything under a directory
-t  newest first
-S  largest first
-r  in reverse order
-u  the time of last access, not of last change`,
	switches: "C d h q R t S r u", refused: "e",
	run: func(s *shell, given flags, args []string) error {
		items, err := s.expandAll(orHome(args), s.expand)
		l := &lister{shell: s, flags: given, recursive: given.has("R") && !given.has("d"), replicationWidth: 3, sizeWidth: 10}
		s.eachExisting(items, func(it item) error {
			if it.isDir() && !given.has("d") {
				return l.listDir(it)
			}
			l.list([]item{it})
			return nil
		})
		return err
	},
}

// A lister's columns only ever widen, from one group of lines to the next.
type lister struct {
	*shell
	flags
	recursive                                           bool
	replicationWidth, ownerWidth, groupWidth, sizeWidth int
}

// recursiveGroup is how many lines of a recursive listing Hadoop measures at a time.
const recursiveGroup = 100

func (l *lister) listDir(dir item) error {
	if l.recursive && !l.has("t") && !l.has("S") && !l.has("r") {
		var group []item
		for entry, err := range dir.entries() {
			if err != nil || l.ctx.Err() != nil {
				return err
			}
			if group = append(group, entry); len(group) == recursiveGroup {
				l.list(group)
				group = group[:0]
			}
		}
		l.list(group)
		return nil
	}
	items, err := dir.children()
	if err != nil || len(items) == 0 {
		return err
	}
	if sortByPath(items); !l.recursive { // with -R, Hadoop keeps to the order of names
		if !l.has("C") {
			fmt.Fprintf(l.out, "Found %d items\n", len(items))
		}
		l.order(items)
	}
	l.list(items)
	return nil
}

// order sorts items that are in order of path. Ties stay in that order, even in reverse.
func (l *lister) order(items []item) {
	sign := 1
	if l.has("r") {
		sign = -1
	}
	switch {
	case l.has("t"):
		slices.SortStableFunc(items, func(a, b item) int { return sign * cmp.Compare(l.time(b).UnixMilli(), l.time(a).UnixMilli()) })
	case l.has("S"):
		slices.SortStableFunc(items, func(a, b item) int { return sign * cmp.Compare(b.info.Size(), a.info.Size()) })
	case l.has("r"):
		slices.Reverse(items)
	}
}

func (l *lister) time(it item) time.Time {
	if l.has("u") {
		return it.info.AccessTime()
	}
	return it.info.ModTime()
}

func (l *lister) list(items []item) {
	for _, it := range items {
		l.replicationWidth = max(l.replicationWidth, len(strconv.Itoa(it.info.Replication())))
		l.ownerWidth = max(l.ownerWidth, utf8.RuneCountInString(it.info.Owner()))
		l.groupWidth = max(l.groupWidth, utf8.RuneCountInString(it.info.Group()))
		l.sizeWidth = max(l.sizeWidth, len(formatSize(it.info.Size(), false)))
	}
	l.each(items, func(it item) error {
		if l.print(it); l.recursive && it.isDir() {
			return l.listDir(it)
		}
		return nil
	})
}

func (l *lister) print(it item) {
	if l.has("C") {
		fmt.Fprintln(l.out, it.shown)
		return
	}
	replication, name := "-", it.shown
	if !it.isDir() {
		replication = strconv.Itoa(it.info.Replication())
	}
	if l.has("q") {
		name = strings.Map(printable, name)
	}
	fmt.Fprintf(l.out, "%s%*s %-*s %-*s %*s %s %s\n", formatMode(it.info), l.replicationWidth, replication,
		l.ownerWidth, it.info.Owner(), l.groupWidth, it.info.Group(), l.sizeWidth, formatSize(it.info.Size(), l.has("h")),
		l.time(it).Format("2006-01-02 15:04"), name)
}

func printable(c rune) rune {
	if unicode.In(c, unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Z) {
		return c
	}
	return '?'
}

func formatMode(found info) string {
	mode := []byte(found.Mode().Perm().String() + " ")
	if found.IsDir() {
		mode[0] = 'd'
	}
	if found.Mode()&fs.ModeSticky != 0 {
		mode[9] = "Tt"[found.Mode()&1]
	}
	if found.HasACL() {
		mode[10] = '+'
	}
	return string(mode)
}
