package fsshell

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/java"
)

var duCommand = command{
	name: "du", usage: "[-s] [-h] [-v] <path> ...",
	help: `Shows the size of each entry of a directory, and the space that it takes with all its replicas.
-s  one total for each path
-h  sizes such as 1.5 M
-v  a line of headings`,
	switches: "s h v", refused: "x",
	run: runDu,
}

func runDu(s *shell, given flags, args []string) error {
	items, err := s.expandAll(orHome(args), s.expand)
	var rows [][]string
	add := func(it item) error {
		sum, err := it.volume.Summarize(it.path)
		if err == nil {
			rows = append(rows, []string{formatSize(sum.Length, given.has("h")), formatSize(sum.Space, given.has("h")), it.shown})
		}
		return err
	}
	s.eachExisting(items, func(it item) error {
		if given.has("s") || !it.isDir() {
			return add(it)
		}
		entries, err := it.children()
		s.each(entries, add)
		return err
	})
	if given.has("v") && len(rows) > 0 {
		rows = append([][]string{{"SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"}}, rows...)
	}
	s.printTable(rows, false)
	return err
}

var dfCommand = command{
	name: "df", usage: "[-h] [<path> ...]",
	help: `Shows the size of the file system, and how much of it is used and free.
-h  sizes such as 1.5 M`,
	switches: "h",
	run: func(s *shell, given flags, args []string) error {
		if len(args) == 0 {
			args = []string{"/"}
		}
		rows := [][]string{{"Filesystem", "Size", "Used", "Available", "Use%"}}
		size := func(n int64) string { return formatSize(n, given.has("h")) }
		err := s.visitAll(args, false, func(it item) error {
			u, err := it.volume.Usage(it.path)
			name := it.volume.URI()
			if name == "file:" {
				name += "///"
			}
			if err == nil {
				rows = append(rows, []string{name, size(u.Capacity), size(u.Used), size(u.Free), java.Fixed(100*float64(u.Used)/float64(u.Capacity), 0) + "%"})
			}
			return err
		})
		if len(rows) > 1 {
			s.printTable(rows, true)
		}
		return err
	},
}

// printTable aligns columns to the left, or all but the first to the right.
func (s *shell) printTable(rows [][]string, right bool) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			switch {
			case right && i > 0:
				row[i] = fmt.Sprintf("%*s", widths[i], cell)
			case i < len(row)-1:
				row[i] = fmt.Sprintf("%-*s", widths[i], cell)
			}
		}
		fmt.Fprintln(s.out, strings.Join(row, "  "))
	}
}

func formatSize(n int64, human bool) string {
	if human {
		return java.FormatSize(n, "", 1)
	}
	return strconv.FormatInt(n, 10)
}
