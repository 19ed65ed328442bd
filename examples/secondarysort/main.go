// Secondarysort lists the three highest readings of each station, from lines of STATION and
// READING parted by a tab. The engine sorts the readings, so the reducer keeps none:
//
//	go run ./examples/secondarysort readings highest
package main

import (
	"hash/crc32"
	"strconv"

	"github.com/hyrax-data/hyrax/mapreduce"
)

// Keys sort field by field: by station, and then by falling reading.
type key struct {
	Station string
	Negated float64
}

var highest = &mapreduce.Job[key, float64]{
	Name:      "secondary sort",
	Map:       mapreduce.Map(mapreduce.KeyValueText(), emitReading),
	Partition: func(k key, n int) int { return int(crc32.ChecksumIEEE([]byte(k.Station)) % uint32(n)) },
	SameGroup: func(a, b key) bool { return a.Station == b.Station },
	Reduce:    mapreduce.Reduce(firstThree),
}

func emitReading(_ *mapreduce.Task, station, text string, emit func(key, float64)) error {
	if station == "" && text == "" {
		return nil // a blank line
	}
	reading, err := strconv.ParseFloat(text, 64)
	if err == nil {
		emit(key{station, -reading}, reading)
	}
	return err
}

func firstThree(_ *mapreduce.Task, k key, readings mapreduce.Values[float64], emit func(string, float64)) error {
	for range 3 {
		if reading, ok := readings.Next(); ok {
			emit(k.Station, reading)
		}
	}
	return nil
}

func main() { mapreduce.Main(highest) }
