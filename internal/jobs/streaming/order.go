package streaming

import (
	"errors"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// An order rewrites keys on their way into the sorter, and back on their way out. With no specs it leaves them alone.
type order struct{ keyFields }

func readOrder(settings mapreduce.Settings) (o order, err error) {
	switch class := settings.String(Comparator, ""); java.JobClass(class) {
	case "":
	case "KeyFieldBasedComparator":
		o.keyFields, err = readKeyFields(settings, "mapreduce.partition.keycomparator.options")
	default:
		err = fmt.Errorf("the comparator %s is not supported: use KeyFieldBasedComparator", class)
	}
	return o, err
}

// sorting takes the emit of a mapper or a combiner.
func (o order) sorting(t *mapreduce.Task, emit emitter) emitter {
	if len(o.specs) == 0 || t.Reducers() == 0 {
		return emit
	}
	var sortable []byte
	return func(key, value []byte) {
		sortable = o.appendSortable(sortable[:0], key)
		emit(sortable, value)
	}
}

func (o order) plain(key []byte) []byte {
	if len(o.specs) == 0 {
		return key
	}
	return plainKey(key)
}

func (o order) reducer(reduce reduceFunc) reduceFunc {
	return func(t *mapreduce.Task, all groups, emit emitter) error {
		return reduce(t, func(yield func([]byte, mapreduce.Values[[]byte]) bool) {
			all(func(key []byte, values mapreduce.Values[[]byte]) bool { return yield(o.plain(key), values) })
		}, emit)
	}
}

func (o order) combiner(combine reduceFunc) reduceFunc {
	return func(t *mapreduce.Task, all groups, emit emitter) error {
		return o.reducer(combine)(t, all, o.sorting(t, emit))
	}
}

// partitioner returns nil if the engine's own will do.
func (o order) partitioner(settings mapreduce.Settings) (func(key []byte, n int) int, error) {
	const oldKey = "num.key.fields.for.partition"
	switch class := settings.String(Partitioner, "HashPartitioner"); java.JobClass(class) {
	case "HashPartitioner":
		if len(o.specs) == 0 {
			return nil, nil
		}
		return func(key []byte, n int) int { return java.Partition(java.HashBytes(o.plain(key)), n) }, nil
	case "KeyFieldBasedPartitioner":
		fields, err := readKeyFields(settings, "mapreduce.partition.keypartitioner.options")
		count, badCount := settings.Int(oldKey, -1)
		if count >= 0 {
			fields.specs = nil
		}
		if count > 0 {
			fields.specs = []keySpec{{firstField: 1, firstChar: 1, lastField: int(min(count, maxLine))}}
		}
		return func(key []byte, n int) int { return fields.partition(o.plain(key), n) }, errors.Join(err, badCount)
	default:
		return nil, fmt.Errorf("the partitioner %s is not supported: use KeyFieldBasedPartitioner or HashPartitioner", class)
	}
}
