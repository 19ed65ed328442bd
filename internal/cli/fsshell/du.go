package fsshell

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"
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
	var rows [][3]string
	measure := func(it item) error {
		sum, err := it.volume.Summarize(it.path)
		if err == nil {
			rows = append(rows, [3]string{formatSize(sum.Length, given.has("h")), formatSize(sum.Space, given.has("h")), it.shown})
		}
		return err
	}
	s.eachExisting(items, func(it item) error {
		if given.has("s") || !it.isDir() {
			return measure(it)
		}
		entries, err := it.children()
		s.each(entries, measure)
		return err
	})
	if given.has("v") && len(rows) > 0 {
		rows = append([][3]string{{"SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"}}, rows...)
	}
	var sizeWidth, spaceWidth int
	for _, row := range rows {
		sizeWidth, spaceWidth = max(sizeWidth, len(row[0])), max(spaceWidth, len(row[1]))
	}
	for _, row := range rows {
		fmt.Fprintf(s.out, "%-*s  %-*s  %s\n", sizeWidth, row[0], spaceWidth, row[1], row[2])
	}
	return err
}

// formatSize writes an exact multiple of a unit without a fraction, and rounds any other half up.
func formatSize(n int64, human bool) string {
	if !human || n < 1024 {
		return strconv.FormatInt(n, 10)
	}
	const units = " KMGTPE"
	unit := (bits.Len64(uint64(n)) - 1) / 10
	if n%(1<<(10*unit)) == 0 {
		return fmt.Sprintf("%d %c", n>>(10*unit), units[unit])
	}
	value := math.Round(math.Ldexp(float64(n), -10*unit)*10) / 10
	if value == 1024 {
		value, unit = 1, unit+1
	}
	return fmt.Sprintf("%.1f %c", value, units[unit])
}
