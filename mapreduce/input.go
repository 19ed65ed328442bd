package mapreduce

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/format/chunk"
	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/format/fixed"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
	"github.com/hyrax-data/hyrax/internal/format/text"
	"github.com/hyrax-data/hyrax/internal/task/sorting"
)

// An InputFormat says how a job's input is split, and read as records with keys K and values V.
type InputFormat[K, V any] struct {
	input
	read func(t *Task, yield func(K, V) bool) error
}

// input is what planning needs to know of a format.
type input struct {
	err          error
	whole        bool // files are not split
	decompresses bool // a file's suffix names its codec
	lines        bool // bzip2 can be split
	combined     bool
	skipsIndexes bool // of MapFiles
	linesPerTask int  // if positive, that is what a split holds
	// splits, if set, takes the place of files.
	splits   func(ctx context.Context, paths []string, settings Settings) ([]Split, error)
	parts    []input       // of Inputs, whose own fields are then unused
	previous *OutputFormat // there are no files, but the step before
}

// Whole returns the same format, with each file read by a single task.
func (f InputFormat[K, V]) Whole() InputFormat[K, V] {
	f.whole, f.linesPerTask = true, 0
	return f
}

// Combined returns the same format, with small files shared out among few tasks, by node and then by rack.
// Task.Split names the file that is being read.
func (f InputFormat[K, V]) Combined() InputFormat[K, V] {
	f.combined = true
	return f
}

// FileInput returns a format of your own. Read gets a whole file, positioned at its start, and
// must yield the records that belong to t.Split, until yield returns false.
func FileInput[K, V any](read func(t *Task, file io.ReadSeeker, yield func(K, V) bool) error) InputFormat[K, V] {
	return InputFormat[K, V]{read: func(t *Task, yield func(K, V) bool) error {
		files := &fileQueue{task: t}
		defer files.close()
		if len(t.work) == 1 {
			return t.withFile(files, func(file io.ReadSeeker) error { return read(t, file, yield) })
		}
		wanted := true
		watched := func(key K, value V) bool {
			wanted = yield(key, value)
			return wanted
		}
		for i := 0; i < len(t.work) && wanted && t.proceed(0); i++ {
			t.piece.Store(int64(i))
			if err := t.withFile(files, func(file io.ReadSeeker) error { return read(t, file, watched) }); err != nil {
				return t.inFile(err)
			}
		}
		return nil
	}}
}

// CustomInput returns a format of your own that need not read files. Splits runs in the submitting
// program, with Config.Inputs, and returns a Split for each task, whose fields mean what you like.
// Read must yield the records of t.Split, until yield returns false.
func CustomInput[K, V any](splits func(ctx context.Context, paths []string, settings Settings) ([]Split, error),
	read func(t *Task, yield func(K, V) bool) error,
) InputFormat[K, V] {
	return InputFormat[K, V]{input{splits: splits}, read}
}

func (t *Task) withFile(files *fileQueue, read func(io.ReadSeeker) error) error {
	file, err := files.next()
	if err != nil {
		return err
	}
	defer file.Close()
	metered := &meteredFile{ReadSeeker: file, task: t}
	err = read(metered)
	t.Counter("File Input Format Counters", "Bytes Read").Add(metered.read)
	return err
}

type meteredFile struct {
	io.ReadSeeker
	task *Task
	read int64
}

func (f *meteredFile) Read(p []byte) (int, error) {
	n, err := f.ReadSeeker.Read(p)
	f.read += int64(n)
	t := f.task
	t.engine.SetProgress((float64(t.piece.Load()) + min(1, float64(f.read)/float64(max(1, t.Split().Length)))) / float64(len(t.work)))
	return n, err
}

// streamInput is FileInput for formats whose files may be compressed.
func streamInput[K, V any](read func(t *Task, file io.ReadSeeker, yield func(K, V) bool) error) InputFormat[K, V] {
	format := FileInput(read)
	format.decompresses = true
	return format
}

// plainRange returns what a task reads of a file. One that is compressed is one split, and is decompressed.
func plainRange(split Split, file io.ReadSeeker) (plain io.ReadSeeker, start, length int64, err error) {
	c := codec.ForFile(split.Path)
	if c == nil || split.Length == 0 {
		return file, split.Start, split.Length, nil
	}
	stream, err := c.NewReader(file)
	if err != nil {
		return nil, 0, 0, fmt.Errorf("it is not in the %s format: %w", c.Name, err)
	}
	return decompressed{stream, c}, 0, math.MaxInt64 / 2, nil
}

func (t *Task) openLines(file io.ReadSeeker) (*text.Reader, error) {
	skipFrom, err := t.Settings().Int(maxLineKey, 0)
	if err != nil {
		return nil, err
	}
	options, at := lineOptions(t.Settings()), t.current()
	if options.SkipFrom, options.Limit = int(min(skipFrom, math.MaxInt32)), t.recordLimit(); at.Bzip2 {
		return text.NewBzip2Reader(file, at.Start, at.Length, options)
	}
	plain, start, length, err := plainRange(at.Split, file)
	if err != nil {
		return nil, err
	}
	return text.NewSplitReader(plain, start, length, options)
}

func lineOptions(settings Settings) text.Options {
	delimiter, _ := settings.Lookup("textinputformat.record.delimiter")
	return text.Options{Delimiter: []byte(delimiter)}
}

// decompressed is a stream that is only ever asked to seek to where it begins.
type decompressed struct {
	plain io.Reader
	codec *codec.Codec
}

func (d decompressed) Read(p []byte) (int, error) {
	n, err := d.plain.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // one that wraps io.EOF is a broken stream, not its end
		err = undecodable(d.codec, err)
	}
	return n, err
}

func undecodable(c *codec.Codec, err error) error {
	return fmt.Errorf("decompressing it: %w. If the %s file is cut short, damaged or padded, make it again", err, c.Name)
}

func (decompressed) Seek(int64, int) (int64, error) { return 0, nil }

// recordLimit is the largest record that a task reads: growing to it takes twice as much.
func (t *Task) recordLimit() int { return max(t.engine.Spec.MemoryMB<<20/8, 8<<20) }

func lineInput[K, V any](convert func(t *Task, yield func(K, V) bool) func(offset int64, line []byte) bool) InputFormat[K, V] {
	format := streamInput(func(t *Task, file io.ReadSeeker, yield func(K, V) bool) error {
		lines, err := t.openLines(file)
		if err != nil {
			return t.explainLines(err)
		}
		for take := convert(t, yield); ; {
			if offset, line, ok := lines.Next(); !ok || !take(offset, line) {
				break
			}
		}
		return t.explainLines(lines.Err())
	})
	format.lines = true
	return format
}

// explainLines adds the remedy to an error of reading lines.
func (t *Task) explainLines(err error) error {
	switch at := t.current(); {
	case errors.Is(err, text.ErrTooLong):
		return fmt.Errorf("%w: raise mapreduce.map.memory.mb, or skip such lines with %s", err, maxLineKey)
	case err != nil && at.Bzip2:
		return undecodable(codec.ForFile(at.Path), err)
	}
	return err
}

// Text reads lines that end with LF, CRLF or CR, or with the setting textinputformat.record.delimiter.
// The key is the line's offset in its file. Files named .gz, .bz2, .zst, .snappy, .lz4 and .deflate
// are decompressed. A large .bz2 is split, and its keys then rise through it but are no offsets.
func Text() InputFormat[int64, string] {
	return lineInput(func(_ *Task, yield func(int64, string) bool) func(int64, []byte) bool {
		return func(offset int64, line []byte) bool { return yield(offset, chunk.String(line)) }
	})
}

// NLine is Text with a task for every n lines, for inputs whose lines each name much work.
func NLine(n int) InputFormat[int64, string] {
	format := Text()
	if format.linesPerTask = n; n < 1 {
		format.err = fmt.Errorf("a task cannot have %d lines: give 1 or more", n)
	}
	return format
}

// KeyValueText is Text with each line cut at its first tab, or at the first byte of the setting
// mapreduce.input.keyvaluelinerecordreader.key.value.separator.
func KeyValueText() InputFormat[string, string] {
	return lineInput(func(t *Task, yield func(string, string) bool) func(int64, []byte) bool {
		given, _ := t.Settings().Lookup("mapreduce.input.keyvaluelinerecordreader.key.value.separator")
		separator := []byte(given + "\t")[:1]
		return func(_ int64, line []byte) bool {
			key, value := text.CutFields(line, separator, 1)
			return yield(chunk.String(key), chunk.String(value))
		}
	})
}

// FixedLength reads records that are a key of keySize bytes and then a value of valueSize.
func FixedLength(keySize, valueSize int) InputFormat[[]byte, []byte] {
	format := streamInput(func(t *Task, file io.ReadSeeker, yield func(key, value []byte) bool) error {
		file, start, length, err := plainRange(t.Split(), file)
		if err != nil {
			return err
		}
		records, err := fixed.NewSplitReader(file, start, length, keySize+valueSize)
		if err != nil {
			return err
		}
		for {
			record, ok := records.Next()
			if !ok {
				return records.Err()
			}
			if !yield(record[:keySize:keySize], record[keySize:]) {
				return nil
			}
		}
	})
	if keySize < 0 || valueSize < 0 || keySize+valueSize <= 0 {
		format.err = fmt.Errorf("a record cannot have a key of %d bytes and a value of %d", keySize, valueSize)
	}
	return format
}

// SequenceFile reads Hadoop's SequenceFiles and MapFiles. K and V stand for their classes: string for Text,
// []byte for BytesWritable, int32, int64, float32, float64 and bool for theirs, and struct{} for NullWritable.
func SequenceFile[K, V any]() InputFormat[K, V] {
	keys, keyErr := seqfile.WritableFor[K]()
	values, valueErr := seqfile.WritableFor[V]()
	format := FileInput(func(t *Task, file io.ReadSeeker, yield func(K, V) bool) error {
		records, err := seqfile.NewReader(file, t.Split().Start, t.Split().Length, t.recordLimit())
		if err != nil {
			return err
		}
		return seqfile.Each(records, keys, values, yield)
	})
	format.err, format.skipsIndexes = errors.Join(keyErr, valueErr), true
	return format
}

// Range reads no file, and yields the numbers from 0 to n-1. They are divided among
// mapreduce.job.maps tasks, 2 by default, whose Split gives the first and their count.
func Range(n int64) InputFormat[int64, struct{}] {
	splits := func(_ context.Context, paths []string, settings Settings) ([]Split, error) {
		if n < 0 || len(paths) > 0 {
			return nil, errors.New("a job that maps a Range takes a count of 0 or more, and no input paths")
		}
		return divide(n, settings)
	}
	return CustomInput(splits, func(t *Task, yield func(int64, struct{}) bool) error {
		split := t.Split()
		for i := int64(0); i < split.Length && yield(split.Start+i, struct{}{}); i++ {
			if i%4096 == 0 {
				t.engine.SetProgress(float64(i) / float64(split.Length))
			}
		}
		return nil
	})
}

func divide(rows int64, settings Settings) (splits []Split, err error) {
	maps, err := intSetting(settings, "mapreduce.job.maps", 2, 1, plan.MaxTasks)
	for i, start := 1, int64(0); i <= maps && err == nil; i++ {
		end := rows // rounded as Hadoop's TeraGen does
		if i < maps {
			end = min(rows, int64(math.Ceil(float64(rows)*float64(i)/float64(maps))))
		}
		splits, start = append(splits, Split{Start: start, Length: end - start}), end
	}
	return splits, err
}

var errEnough = errors.New("no more records are wanted")

// Previous reads what the job before it in a Chain emits, with one task for each of that job's
// last tasks. K and V must be the types that it emits.
func Previous[K, V any]() InputFormat[K, V] {
	link := &OutputFormat{kind: toNextStep, typed: codecs[K, V]{}}
	return InputFormat[K, V]{input{previous: link}, func(t *Task, yield func(K, V) bool) error {
		c := mustCodecs[K, V]()
		err := t.engine.Read(0, func(batch []byte) error {
			return sorting.Each(batch, func(key, value []byte) error {
				if !yield(c.keys.Decode(key), c.values.Decode(value)) {
					return errEnough
				}
				return nil
			})
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	}}
}
