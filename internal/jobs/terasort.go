package jobs

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"math/big"
	"path"

	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/mapreduce"
)

func teraInput() mapreduce.InputFormat[[]byte, []byte] {
	return mapreduce.FixedLength(teraKeySize, teraRowSize-teraKeySize)
}

// TeraSort puts TeraGen's rows in one order across all its output files.
var TeraSort = mapreduce.Configured("TeraSort", func(settings mapreduce.Settings) (mapreduce.Program, error) {
	simple, badSimple := settings.Bool("mapreduce.terasort.simplepartitioner", false)
	records, badRecords := settings.Int("mapreduce.terasort.partitions.sample", 0)
	splits, badSplits := settings.Int("mapreduce.terasort.num.partitions", 0)
	job := &mapreduce.Job[[]byte, []byte]{Map: mapreduce.Map(teraInput(), identity), Output: teraOutput()}
	if simple {
		job.Partition = byFirstBytes
	} else {
		job.TotalOrder = &mapreduce.Sampling{Records: int(records), Splits: int(splits), File: "_partition.lst"}
	}
	return job, errors.Join(badSimple, badRecords, badSplits)
})

// byFirstBytes divides the values of a key's first three bytes evenly, rounding as Hadoop does.
func byFirstBytes(key []byte, n int) int {
	share := int(math.Ceil(float64(float32(1<<24) / float32(n))))
	return min(n-1, (int(key[0])<<16|int(key[1])<<8|int(key[2]))/share)
}

// TeraValidate reports each pair of rows that is out of order, and the checksum of them all.
var TeraValidate = mapreduce.Configured("TeraValidate", func(mapreduce.Settings) (mapreduce.Program, error) {
	return &mapreduce.Job[string, []byte]{
		Map:      mapreduce.MapAll(teraInput().Whole(), validateFile),
		Reduce:   mapreduce.ReduceAll(validateEdges),
		Reducers: 1,
	}, nil
})

const errorKey, checksumKey = "error", "checksum"

// validateFile emits a file's first key, its last, its checksum and its faults.
func validateFile(t *mapreduce.Task, rows iter.Seq2[[]byte, []byte], emit func(string, []byte)) error {
	name := path.Base(t.Split().Path)
	var last []byte
	var sum uint128
	row := make([]byte, 0, teraRowSize)
	for key, value := range rows {
		if last == nil {
			emit(name+":begin", key)
		} else if bytes.Compare(key, last) < 0 {
			emit(errorKey, fmt.Appendf(nil, "misorder in %s between %s and %s", name, java.AppendHex(nil, last), java.AppendHex(nil, key)))
		}
		last, sum = key, sum.plus(uint128{low: uint64(crc32.ChecksumIEEE(append(append(row, key...), value...)))})
	}
	if last != nil {
		emit(name+":end", last)
		emit(checksumKey, fmt.Appendf(nil, "%x%016x", sum.high, sum.low))
	}
	return nil
}

// validateEdges sees each file's first and last key in the order of the files' names.
func validateEdges(_ *mapreduce.Task, groups iter.Seq2[string, mapreduce.Values[[]byte]], emit func(string, []byte)) error {
	var lastEdge string
	var lastKey []byte
	for edge, values := range groups {
		switch edge {
		case errorKey:
			for fault := range values.All() {
				emit(errorKey, fault)
			}
		case checksumKey:
			var sum, part big.Int
			for digits := range values.All() {
				part.SetString(string(digits), 16)
				sum.Add(&sum, &part)
			}
			emit(checksumKey, sum.Append(nil, 16))
		default:
			key, _ := values.Next()
			if bytes.Compare(key, lastKey) < 0 {
				emit(errorKey, fmt.Appendf(nil, "bad key partitioning:\n  file %s key %s\n  file %s key %s",
					lastEdge, java.AppendHex(nil, lastKey), edge, java.AppendHex(nil, key)))
			}
			lastEdge, lastKey = edge, key
		}
	}
	return nil
}
