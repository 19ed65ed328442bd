package split

import (
	"errors"
	"fmt"
	"math"
	"sort"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
)

const (
	minSizeKey = "mapreduce.input.fileinputformat.split.minsize"
	maxSizeKey = "mapreduce.input.fileinputformat.split.maxsize"
	// slop lets a file's last split be a little larger, in place of a tiny one after it.
	slop = 1.1

	// A job that cannot tell how it is cut gets at least this many splits, if each is worth a task.
	freeSplits   = 4
	freeSplitMin = 16 << 20
	freeSplitMax = 128 << 20
)

// A Split is one task's share of a file.
type Split struct {
	File          int // its place in the list
	Start, Length int64
	Nodes         []string // those that hold its first byte
}

// A Rule says how large splits are, within the bounds that the settings give.
type Rule uint8

// The rules.
const (
	// ByBlock makes a split of each block, as Hadoop's mapreduce API does.
	ByBlock Rule = iota
	// ByMaps also aims at mapreduce.job.maps splits, as Hadoop's older mapred API does.
	ByMaps
	// Freely is for jobs whose results do not depend on the cuts, and spreads a small input over several cores.
	Freely
)

// Cut divides files. Those for which whole reports true stay in one piece.
func Cut(files []File, rule Rule, settings conf.Settings, whole func(File) bool) ([]Split, error) {
	least, badLeast := settings.Bytes(minSizeKey, 1)
	most, badMost := settings.Bytes(maxSizeKey, math.MaxInt64)
	maps, badMaps := settings.Int("mapreduce.job.maps", 2)
	if err := errors.Join(badLeast, badMost, badMaps); err != nil {
		return nil, err
	}
	var total int64
	for _, file := range files {
		total += file.Size
	}
	switch rule {
	case ByMaps:
		most = total / max(maps, 1)
	case Freely:
		most = min(most, max(total/freeSplits, freeSplitMin))
	}
	var splits []Split
	for i, file := range files {
		if rule == Freely && file.Local {
			file.BlockSize = freeSplitMax
		}
		size, start := max(1, least, min(most, file.BlockSize)), int64(0)
		for ; !whole(file) && float64(file.Size-start)/float64(size) > slop; start += size {
			if splits = append(splits, Split{i, start, size, file.nodesAt(start)}); len(splits) > plan.MaxTasks {
				return nil, fmt.Errorf("the input makes more than %d splits: raise %s", plan.MaxTasks, minSizeKey)
			}
		}
		splits = append(splits, Split{i, start, file.Size - start, file.nodesAt(start)})
	}
	return splits, nil
}

func (f File) replicasAt(offset int64) []hdfs.Replica {
	if i := sort.Search(len(f.Blocks), func(i int) bool { return f.Blocks[i].Offset+f.Blocks[i].Length > offset }); i < len(f.Blocks) {
		return f.Blocks[i].Replicas
	}
	return nil
}

func (f File) nodesAt(offset int64) (nodes []string) {
	for _, replica := range f.replicasAt(offset) {
		nodes = append(nodes, replica.Node)
	}
	return nodes
}
