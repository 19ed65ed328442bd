package mapreduce

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
	"github.com/hyrax-data/hyrax/internal/format/text"
	"github.com/hyrax-data/hyrax/internal/task/sorting"
)

// An OutputFormat says how a job's output files are written. The zero value is text: a line for
// each record, with a tab or mapreduce.output.textoutputformat.separator between key and value.
// Strings and byte slices are written as they are, struct{} not at all, and the rest as package
// fmt prints them.
type OutputFormat struct {
	kind               outputKind
	compressible, lazy bool
	typed              any // for a format of the user's its function, and for the next step the codecs that it wants
}

type outputKind uint8

const (
	textOutput outputKind = iota
	sequenceOutput
	mapFileOutput
	fileOutput
	customOutput
	noOutput
	toNextStep
)

// SequenceFileOutput writes SequenceFiles. See SequenceFile for the types that they can hold.
func SequenceFileOutput() OutputFormat { return OutputFormat{kind: sequenceOutput} }

// NoOutput drops what is emitted, for a job that is run for its counters, its named outputs or its effects.
func NoOutput() OutputFormat { return OutputFormat{kind: noOutput} }

// A RecordWriter writes one task's output. It must not keep or change what it is given.
type RecordWriter[K, V any] interface {
	Write(key K, value V) error
	// Flush is called once, after the last record.
	Flush() error
}

type (
	fileOpener[K, V any] = func(t *Task, file io.Writer) (RecordWriter[K, V], error)
	taskOpener[K, V any] = func(t *Task, name string) (RecordWriter[K, V], error)
)

// FileOutput returns a format of your own, for a job whose last step emits K and V. The file is buffered.
func FileOutput[K, V any](open func(t *Task, file io.Writer) (RecordWriter[K, V], error)) OutputFormat {
	return OutputFormat{kind: fileOutput, typed: open}
}

// CustomOutput is FileOutput for a format that makes its own files, with Task.Create, or writes
// somewhere else, with a Committer. Name is what the task's file would be called, such as part-r-00000.
func CustomOutput[K, V any](open func(t *Task, name string) (RecordWriter[K, V], error)) OutputFormat {
	return OutputFormat{kind: customOutput, typed: open}
}

// Lazy returns the same format, with no file from a task that emits nothing.
func (f OutputFormat) Lazy() OutputFormat {
	f.lazy = true
	return f
}

// Compressible returns a FileOutput whose files are compressed as a whole if
// mapreduce.output.fileoutputformat.compress is set, as text is.
func (f OutputFormat) Compressible() OutputFormat {
	f.compressible = true
	return f
}

func checkOutput[K, V any](format OutputFormat, settings Settings) error {
	_, err := openerFor[K, V](format, settings)
	return err
}

// openerFor returns how a task starts to write in a format, or why the types or the settings do not suit it.
func openerFor[K, V any](format OutputFormat, settings Settings) (taskOpener[K, V], error) {
	switch format.kind {
	case toNextStep:
		if _, fits := format.typed.(codecs[K, V]); !fits {
			return nil, mismatch[K, V]("the next job's Previous")
		}
		c, err := newCodecs[K, V]()
		return func(t *Task, _ string) (RecordWriter[K, V], error) {
			return &batchWriter[K, V]{c, sorting.Batcher{Write: func(batch []byte) error { return t.engine.Output.Write(0, batch) }}}, nil
		}, err
	case noOutput:
		return func(*Task, string) (RecordWriter[K, V], error) { return discard[K, V]{}, nil }, nil
	case mapFileOutput:
		return mapFileOpener[K, V](settings)
	case customOutput:
		if open, fits := format.typed.(taskOpener[K, V]); fits {
			return open, nil
		}
		return nil, mismatch[K, V]("its Output")
	}
	open, whole, err := fileFormat[K, V](format, settings)
	return func(t *Task, name string) (RecordWriter[K, V], error) {
		file, err := t.create(name, whole)
		if err != nil {
			return nil, err
		}
		return open(t, file)
	}, err
}

func mismatch[K, V any](taker string) error {
	return fmt.Errorf("the job emits %v and %v, and %s takes other types", reflect.TypeFor[K](), reflect.TypeFor[V](), taker)
}

// fileFormat returns how to write records, and the codec for the whole file, if any.
func fileFormat[K, V any](format OutputFormat, settings Settings) (open fileOpener[K, V], whole *codec.Codec, err error) {
	if format.kind == textOutput || format.kind == fileOutput && format.compressible {
		if whole, err = codec.ForOutput(settings); err != nil {
			return nil, nil, err
		}
	}
	switch format.kind {
	case textOutput:
		open = func(_ *Task, file io.Writer) (RecordWriter[K, V], error) {
			return text.NewWriter(file, settings, text.Appender[K](), text.Appender[V]()), nil
		}
	case sequenceOutput:
		keys, keyErr := seqfile.WritableFor[K]()
		values, valueErr := seqfile.WritableFor[V]()
		_, headerErr := seqfile.HeaderFor(keys.Class, values.Class, settings)
		err = errors.Join(keyErr, valueErr, headerErr)
		open = func(_ *Task, file io.Writer) (RecordWriter[K, V], error) {
			return seqfile.NewTypedWriter(file, keys, values, settings)
		}
	default:
		if open, _ = format.typed.(fileOpener[K, V]); open == nil {
			err = mismatch[K, V]("its Output")
		}
	}
	return open, whole, err
}

// writeTo lets produce emit to a task's output, and flushes that.
func writeTo[K, V any](t *Task, format OutputFormat, name, counter string, produce func(emit func(K, V)) error) error {
	var out RecordWriter[K, V]
	open := func() (err error) {
		out, err = openOutput[K, V](t, format, name)
		return err
	}
	if !format.lazy {
		if err := open(); err != nil {
			return err
		}
	}
	var count int64
	err := t.outcome(produce(func(key K, value V) {
		if count++; count == 1 && format.lazy {
			t.fail(open())
		}
		if t.proceed(count) {
			if err := out.Write(key, value); err != nil {
				t.fail(err)
			}
		}
	}))
	if t.count(counter, count); err != nil || out == nil {
		return err
	}
	return out.Flush()
}

func openOutput[K, V any](t *Task, format OutputFormat, name string) (RecordWriter[K, V], error) {
	open, err := openerFor[K, V](format, t.Settings())
	if err != nil {
		return nil, err
	}
	return open(t, name)
}

type discard[K, V any] struct{}

func (discard[K, V]) Write(K, V) error { return nil }
func (discard[K, V]) Flush() error     { return nil }

type batchWriter[K, V any] struct {
	codecs[K, V]
	batches sorting.Batcher
}

func (w *batchWriter[K, V]) Write(key K, value V) error {
	return w.batches.Add(w.keys.Encode(key), w.values.Encode(value))
}

func (w *batchWriter[K, V]) Flush() error { return w.batches.Flush() }
