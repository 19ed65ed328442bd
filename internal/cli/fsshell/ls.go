package fsshell

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
	"unique"

	"github.com/hyrax-data/hyrax/hdfs"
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
			l.list([]row{l.row(it)}, func(string) item { return it })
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

// plainGroup is the most lines that a plain listing holds. Hadoop holds the whole directory.
var plainGroup = 100_000

// A row is what a line shows. It is small, since a listing that is counted or sorted holds them all.
type row struct {
	name         string // in its directory
	size, millis int64
	owner, group unique.Handle[string]
	mode         [11]byte
	replication  int32
}

func (r row) isDir() bool { return r.mode[0] == 'd' }

func (l *lister) row(it item) row {
	when := it.info.ModTime()
	if l.has("u") {
		when = it.info.AccessTime()
	}
	return row{
		name: strings.Clone(path.Base(it.path)), size: it.info.Size(), millis: when.UnixMilli(),
		owner: unique.Make(it.info.Owner()), group: unique.Make(it.info.Group()),
		mode: [11]byte([]byte(formatMode(it.info))), replication: int32(it.info.Replication()),
	}
}

func (l *lister) listDir(dir item) error {
	switch {
	case l.has("t") || l.has("S") || l.has("r"):
	case l.recursive:
		return l.listInGroups(dir, recursiveGroup)
	case dir.claimedChildren() > plainGroup:
		l.announce(dir.claimedChildren())
		return l.listInGroups(dir, plainGroup)
	}
	return l.listWhole(dir)
}

// listInGroups keeps to the volume's order.
func (l *lister) listInGroups(dir item, size int) error {
	var rows []row
	for entry, err := range dir.entries() {
		if err != nil || l.ctx.Err() != nil {
			return err
		}
		if rows = append(rows, l.row(entry)); len(rows) == size {
			l.list(rows, dir.child)
			rows = rows[:0]
		}
	}
	l.list(rows, dir.child)
	return nil
}

func (l *lister) listWhole(dir item) error {
	var rows []row
	for entry, err := range dir.entries() {
		if err != nil || l.ctx.Err() != nil {
			return err
		}
		rows = append(rows, l.row(entry))
	}
	slices.SortFunc(rows, func(a, b row) int { return comparePaths(a.name, b.name) })
	if !l.recursive { // with -R, Hadoop keeps to the order of names
		l.announce(len(rows))
		l.order(rows)
	}
	l.list(rows, dir.child)
	return nil
}

func (l *lister) announce(count int) {
	if count > 0 && !l.has("C") {
		fmt.Fprintf(l.out, "Found %d items\n", count)
	}
}

// claimedChildren returns how many entries a directory had when it was looked at, or -1 if its volume does not say.
func (it item) claimedChildren() int {
	if found, ok := it.info.(*hdfs.FileInfo); ok {
		return found.Children()
	}
	return -1
}

// order sorts rows that are in order of name. Ties stay in that order, even in reverse.
func (l *lister) order(rows []row) {
	sign := 1
	if l.has("r") {
		sign = -1
	}
	switch {
	case l.has("t"):
		slices.SortStableFunc(rows, func(a, b row) int { return sign * cmp.Compare(b.millis, a.millis) })
	case l.has("S"):
		slices.SortStableFunc(rows, func(a, b row) int { return sign * cmp.Compare(b.size, a.size) })
	case l.has("r"):
		slices.Reverse(rows)
	}
}

func (l *lister) list(rows []row, named func(string) item) {
	for _, r := range rows {
		l.replicationWidth = max(l.replicationWidth, len(strconv.Itoa(int(r.replication))))
		l.ownerWidth = max(l.ownerWidth, utf8.RuneCountInString(r.owner.Value()))
		l.groupWidth = max(l.groupWidth, utf8.RuneCountInString(r.group.Value()))
		l.sizeWidth = max(l.sizeWidth, len(formatSize(r.size, false)))
	}
	for _, r := range rows {
		if l.ctx.Err() != nil {
			return
		}
		it := named(r.name)
		if l.print(r, it.shown); l.recursive && r.isDir() {
			l.report(l.listDir(it))
		}
	}
}

func (l *lister) print(r row, name string) {
	if l.has("C") {
		fmt.Fprintln(l.out, name)
		return
	}
	replication := "-"
	if !r.isDir() {
		replication = strconv.Itoa(int(r.replication))
	}
	if l.has("q") {
		name = strings.Map(printable, name)
	}
	fmt.Fprintf(l.out, "%s%*s %-*s %-*s %*s %s %s\n", r.mode[:], l.replicationWidth, replication,
		l.ownerWidth, r.owner.Value(), l.groupWidth, r.group.Value(), l.sizeWidth, formatSize(r.size, l.has("h")),
		time.UnixMilli(r.millis).Format("2006-01-02 15:04"), name)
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
