package fsshell

import (
	"fmt"

	"github.com/hyrax-data/hyrax/hdfs"
)

const (
	quotaColumns   = "%12s %15s %15s %15s "
	summaryColumns = "%12s %12s %18s "
)

var countCommand = command{
	name: "count", usage: "[-q] [-h] [-v] [-u] <path> ...",
	help: `Counts the directories, files and bytes under each path.
-q  first the name quota, the space quota, and what is left of each
-u  only those
-h  numbers such as 1.5 M
-v  a line of headings`,
	switches: "q h v u", refused: "t x e s", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		quotas, totals := given.has("q") || given.has("u"), !given.has("u")
		row := func(quota, summary []any, name string) {
			if quotas {
				fmt.Fprintf(s.out, quotaColumns, quota...)
			}
			if totals {
				fmt.Fprintf(s.out, summaryColumns, summary...)
			}
			fmt.Fprintln(s.out, name)
		}
		if given.has("v") {
			row([]any{"QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"}, []any{"DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"}, "PATHNAME")
		}
		size := func(n int64) any { return formatSize(n, given.has("h")) }
		limit := func(quota, used int64) []any {
			if quota < 0 {
				return []any{"none", "inf"}
			}
			return []any{size(quota), size(quota - used)}
		}
		return s.visitAll(args, false, func(it item) error {
			sum, used, err := measure(it, totals)
			if err == nil {
				row(append(limit(sum.Quota.Names, used.Names), limit(sum.Quota.Space, used.Space)...),
					[]any{size(sum.Directories), size(sum.Files), size(sum.Length)}, it.shown)
			}
			return err
		})
	},
}

// measure spares the cluster a walk of the tree if only the quotas are wanted.
func measure(it item, totals bool) (sum hdfs.Summary, used hdfs.Quota, err error) {
	if r, ok := it.volume.(*remote); ok && !totals {
		sum.Quota, used, err = r.QuotaUsage(it.path)
		return sum, used, err
	}
	sum, err = it.volume.Summarize(it.path)
	return sum, hdfs.Quota{Names: sum.Files + sum.Directories, Space: sum.Space}, err
}
