package jobs

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"math/bits"

	"github.com/hyrax-data/hyrax/mapreduce"
)

// TeraRows is the setting that says how many rows TeraGen writes.
const TeraRows = "mapreduce.terasort.num-rows"

const (
	teraKeySize = 10
	teraRowSize = 100
)

// TeraGen writes the sort benchmark's rows.
var TeraGen = mapreduce.Configured("TeraGen", func(settings mapreduce.Settings) (mapreduce.Program, error) {
	rows, err := settings.Int(TeraRows, 0)
	return &mapreduce.Job[[]byte, []byte]{Map: mapreduce.MapAll(mapreduce.Range(rows), generate), MapOnly: true, Output: teraOutput()}, err
})

func generate(t *mapreduce.Task, rows iter.Seq2[int64, struct{}], emit func(key, value []byte)) error {
	step := teraStep()
	random := step.repeated(uint64(t.Split().Start)).apply(uint128{})
	row := []byte("0123456789\x00\x1100000000000000000000000000000000\x88\x99\xAA\xBB" + string(make([]byte, 48)) + "\xCC\xDD\xEE\xFF")
	var checksum int64
	for number := range rows {
		random = step.apply(random)
		fillRow(row, uint64(number), random)
		checksum += int64(crc32.ChecksumIEEE(row))
		emit(row[:teraKeySize], row[teraKeySize:])
	}
	t.Counter("org.apache.hadoop.examples.terasort.TeraGen$Counters", "CHECKSUM").Add(checksum)
	return nil
}

// fillRow sets the parts of a row that vary:
//
//	key (10) | 00 11 | number (32 hex digits) | 88 99 AA BB | 12 random hex digits, 4 times each | CC DD EE FF
func fillRow(row []byte, number uint64, random uint128) {
	const digits = "0123456789ABCDEF"
	binary.BigEndian.PutUint64(row, random.high)
	binary.BigEndian.PutUint16(row[8:], uint16(random.low>>48))
	for i := range 16 {
		row[43-i] = digits[number>>(4*i)&15]
	}
	for i := range 12 {
		binary.BigEndian.PutUint32(row[92-4*i:], 0x01010101*uint32(digits[random.low>>(4*i)&15]))
	}
}

type uint128 struct{ high, low uint64 }

func (a uint128) plus(b uint128) uint128 {
	low, carry := bits.Add64(a.low, b.low, 0)
	return uint128{a.high + b.high + carry, low}
}

func (a uint128) times(b uint128) uint128 {
	high, low := bits.Mul64(a.low, b.low)
	return uint128{high + a.high*b.low + a.low*b.high, low}
}

// A linear map is x -> factor*x + offset, modulo 2^128.
type linear struct{ factor, offset uint128 }

// teraStep is the benchmark's random number generator.
func teraStep() linear {
	return linear{uint128{0x2360ed051fc65da4, 0x4385df649fccf645}, uint128{0x4a696d4772617952, 0x4950202020202001}}
}

func (f linear) apply(x uint128) uint128 { return f.factor.times(x).plus(f.offset) }

// repeated returns f applied n times, by squaring.
func (f linear) repeated(n uint64) linear {
	result := linear{factor: uint128{low: 1}}
	for ; n > 0; n >>= 1 {
		if n&1 != 0 {
			result = linear{f.factor.times(result.factor), f.apply(result.offset)}
		}
		f = linear{f.factor.times(f.factor), f.apply(f.offset)}
	}
	return result
}

func teraOutput() mapreduce.OutputFormat {
	return mapreduce.FileOutput(func(_ *mapreduce.Task, file io.Writer) (bytesWriter, error) { return rowWriter{file}, nil })
}

type rowWriter struct{ file io.Writer }

func (w rowWriter) Write(key, value []byte) error {
	if _, err := w.file.Write(key); err != nil {
		return err
	}
	_, err := w.file.Write(value)
	return err
}

func (rowWriter) Flush() error { return nil }
