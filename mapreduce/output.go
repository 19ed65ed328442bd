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
	kind         outputKind
	compressible bool
	typed        any // for a FileOutput its function, and for the next step the codecs that it wants
}

type outputKind uint8

const (
	textOutput outputKind = iota
	sequenceOutput
	fileOutput
	toNextStep
)

// SequenceFileOutput writes SequenceFiles. See SequenceFile for the types that they can hold.
func SequenceFileOutput() OutputFormat { return OutputFormat{kind: sequenceOutput} }

// A RecordWriter writes one output file. It must not keep or change what it is given.
type RecordWriter[K, V any] interface {
	Write(key K, value V) error
	// Flush is called once, after the last record.
	Flush() error
}

type opener[K, V any] = func(t *Task, file io.Writer) (RecordWriter[K, V], error)

// FileOutput returns a format of your own, for a job whose last step emits K and V. The file is buffered.
func FileOutput[K, V any](open func(t *Task, file io.Writer) (RecordWriter[K, V], error)) OutputFormat {
	return OutputFormat{kind: fileOutput, typed: open}
}

// Compressible returns a FileOutput whose files are compressed as a whole if
// mapreduce.output.fileoutputformat.compress is set, as text is.
func (f OutputFormat) Compressible() OutputFormat {
	f.compressible = true
	return f
}

func checkOutput[K, V any](format OutputFormat, settings Settings) error {
	if format.kind == toNextStep {
		if _, fits := format.typed.(codecs[K, V]); !fits {
			return mismatch[K, V]("the next job's Previous")
		}
		_, err := newCodecs[K, V]()
		return err
	}
	_, _, err := fileFormat[K, V](format, settings)
	return err
}

func mismatch[K, V any](taker string) error {
	return fmt.Errorf("the job emits %v and %v, and %s takes other types", reflect.TypeFor[K](), reflect.TypeFor[V](), taker)
}

// fileFormat returns how to write records, and the codec for the whole file, if any.
func fileFormat[K, V any](format OutputFormat, settings Settings) (open opener[K, V], whole *codec.Codec, err error) {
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
		if open, _ = format.typed.(opener[K, V]); open == nil {
			err = mismatch[K, V]("its Output")
		}
	}
	return open, whole, err
}

// writeTo opens a task's output, lets produce emit to it, and finishes it.
func writeTo[K, V any](t *Task, format OutputFormat, name, counter string, produce func(emit func(K, V)) error) error {
	out, finish, err := openOutput[K, V](t, format, name)
	if err != nil {
		return err
	}
	var count int64
	err = t.outcome(produce(func(key K, value V) {
		if count++; t.proceed(count) {
			if err := out.Write(key, value); err != nil {
				t.fail(err)
			}
		}
	}))
	if err == nil {
		err = out.Flush()
	}
	if err != nil {
		return err
	}
	t.count(counter, count)
	return finish()
}

func openOutput[K, V any](t *Task, format OutputFormat, name string) (out RecordWriter[K, V], finish func() error, err error) {
	if format.kind == toNextStep {
		batches := sorting.Batcher{Write: func(batch []byte) error { return t.engine.Output.Write(0, batch) }}
		return &batchWriter[K, V]{mustCodecs[K, V](), batches}, func() error { return nil }, nil
	}
	open, whole, err := fileFormat[K, V](format, t.Settings())
	if err != nil {
		return nil, nil, err
	}
	if whole != nil {
		name += whole.Suffix
	}
	file, err := t.engine.Create(name)
	if err != nil {
		return nil, nil, err
	}
	closeFile := func() error {
		t.Counter("File Output Format Counters", "Bytes Written").Add(file.Size())
		return file.Close()
	}
	if whole == nil {
		out, err = open(t, file)
		return out, closeFile, err
	}
	compressor, err := whole.NewWriter(file)
	if err == nil {
		out, err = open(t, compressor)
	}
	return out, func() error { return errors.Join(compressor.Close(), closeFile()) }, err
}

type batchWriter[K, V any] struct {
	codecs[K, V]
	batches sorting.Batcher
}

func (w *batchWriter[K, V]) Write(key K, value V) error {
	return w.batches.Add(w.keys.Encode(key), w.values.Encode(value))
}

func (w *batchWriter[K, V]) Flush() error { return w.batches.Flush() }
