package split

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
)

// openCost is how many bytes could be read in the time that it takes to open a file.
const openCost = 64 << 10

func (s Split) cost() int64 { return s.Length + openCost }

// Pack joins neighbouring splits for as long as together they are no more than a task's worth, nor than an even share among so many tasks.
func Pack(splits []Split, tasks int64, settings conf.Settings) (packs [][]Split, err error) {
	var total, filled int64
	for _, s := range splits {
		total += s.cost()
	}
	size, err := settings.Bytes(maxSizeKey, freeSplitMax)
	size = min(size, total/tasks)
	first := 0
	for i, s := range splits {
		if filled += s.cost(); i > first && (filled > size || s.File == splits[i-1].File) {
			packs, first, filled = append(packs, splits[first:i]), i, s.cost()
		}
	}
	if len(splits) > 0 {
		packs = append(packs, splits[first:])
	}
	return packs, err
}

// ByPlace gives each split to the least loaded node that holds it, and orders them by its rack and then by it.
func ByPlace(files []File, splits []Split) []Split {
	type placed struct {
		Split
		at hdfs.Replica
	}
	all, load := make([]placed, len(splits)), map[string]int64{}
	for i, s := range splits {
		if all[i].Split = s; len(s.Nodes) > 0 {
			all[i].at = slices.MinFunc(files[s.File].replicasAt(s.Start), func(a, b hdfs.Replica) int { return cmp.Compare(load[a.Node], load[b.Node]) })
			load[all[i].at.Node] += s.cost()
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int {
		return cmp.Or(cmp.Compare(a.at.Rack, b.at.Rack), cmp.Compare(a.at.Node, b.at.Node))
	})
	ordered := make([]Split, len(all))
	for i := range all {
		ordered[i] = all[i].Split
	}
	return ordered
}

// Holders returns the nodes that hold the most of some splits.
func Holders(splits []Split) []string {
	if len(splits) == 1 {
		return splits[0].Nodes
	}
	held := map[string]int64{}
	for _, s := range splits {
		for _, node := range s.Nodes {
			held[node] += s.cost()
		}
	}
	const enough = 3
	nodes := slices.SortedFunc(maps.Keys(held), func(a, b string) int { return cmp.Or(cmp.Compare(held[b], held[a]), cmp.Compare(a, b)) })
	return nodes[:min(len(nodes), enough)]
}
