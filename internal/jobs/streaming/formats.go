package streaming

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"iter"
	"math"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
	"github.com/hyrax-data/hyrax/internal/format/mapfile"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
	"github.com/hyrax-data/hyrax/internal/format/text"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// mapping is what a mapper needs beside its input.
type mapping struct {
	command   *command // nil passes records on
	order     order
	ignoreKey bool
}

func (m mapping) mapper(settings mapreduce.Settings) (mapper mapreduce.Mapper[[]byte, []byte], err error) {
	class := settings.String(InputFormat, "TextInputFormat")
	format := java.JobClass(class)
	if m.ignoreKey, err = settings.Bool("stream.map.input.ignoreKey", format == "TextInputFormat"); err != nil {
		return mapper, err
	}
	switch format {
	case "TextInputFormat":
		return m.ofLines(mapreduce.Text())
	case "CombineTextInputFormat":
		return m.ofLines(mapreduce.Text().Combined())
	case "NLineInputFormat":
		lines, badLines := settings.Int("mapreduce.input.lineinputformat.linespermap", 1)
		mapper, err = m.ofLines(mapreduce.NLine(int(min(lines, math.MaxInt32))))
		return mapper, cmp.Or(badLines, err)
	case "KeyValueTextInputFormat":
		return m.ofPairs(mapreduce.KeyValueText()), nil
	case "SequenceFileAsTextInputFormat":
		return m.ofPairs(sequenceInput(false)), nil
	case "SequenceFileInputFormat":
		if m.command != nil { // or else keys would sort as their class does
			return m.ofPairs(sequenceInput(true)), nil
		}
		return mapper, errNeedsMapper
	}
	return mapper, fmt.Errorf("the input format %s is not supported: use the InputFormat for Text, KeyValueText, NLine, CombineText, SequenceFile or SequenceFileAsText", class)
}

func sequenceInput(raw bool) mapreduce.InputFormat[string, string] {
	return mapreduce.FileInput(func(t *mapreduce.Task, file io.ReadSeeker, yield func(key, value string) bool) error {
		records, err := seqfile.NewReader(file, t.Split().Start, t.Split().Length, maxLine)
		if err != nil {
			return err
		}
		return seqfile.EachAsText(records, raw, yield)
	})
}

func (m mapping) ofLines(input mapreduce.InputFormat[int64, string]) (mapper mapreduce.Mapper[[]byte, []byte], err error) {
	if m.command == nil {
		return mapper, errNeedsMapper
	}
	return pipeMapper(m, input), nil
}

func (m mapping) ofPairs(input mapreduce.InputFormat[string, string]) mapreduce.Mapper[[]byte, []byte] {
	if m.command != nil {
		return pipeMapper(m, input)
	}
	return mapreduce.MapAll(input, func(t *mapreduce.Task, records iter.Seq2[string, string], emit emitter) error {
		emit = m.order.sorting(t, emit)
		for key, value := range records {
			emit(chunk.Bytes(key), chunk.Bytes(value))
		}
		return nil
	})
}

func pipeMapper[K any](m mapping, input mapreduce.InputFormat[K, string]) mapreduce.Mapper[[]byte, []byte] {
	appendKey := text.Appender[K]()
	return mapreduce.MapAll(input, func(t *mapreduce.Task, records iter.Seq2[K, string], emit emitter) error {
		return m.command.run(t, m.order.sorting(t, emit), func(stdin *bufio.Writer) {
			for key, value := range records {
				line := stdin.AvailableBuffer()
				if !m.ignoreKey {
					line = append(appendKey(line, key), m.command.inSeparator...)
				}
				if _, err := stdin.Write(append(append(line, value...), '\n')); err != nil {
					return
				}
			}
		})
	})
}

type recordWriter = mapreduce.RecordWriter[[]byte, []byte]

var asText = seqfile.Writable[[]byte]{Class: seqfile.ClassPrefix + "Text", Append: java.AppendText[[]byte]}

func outputFormat(settings mapreduce.Settings) (format mapreduce.OutputFormat, err error) {
	switch class := settings.String(OutputFormat, "TextOutputFormat"); java.JobClass(class) {
	case "TextOutputFormat":
	case "NullOutputFormat":
		format = mapreduce.NoOutput()
	case "SequenceFileOutputFormat":
		format = mapreduce.FileOutput(func(_ *mapreduce.Task, file io.Writer) (recordWriter, error) {
			return seqfile.NewTypedWriter(file, asText, asText, settings)
		})
		_, err = seqfile.HeaderFor(asText.Class, asText.Class, settings)
	case "MapFileOutputFormat":
		format = mapreduce.CustomOutput(func(t *mapreduce.Task, name string) (recordWriter, error) {
			return mapfile.Create(t.Create, name, asText, asText, settings)
		})
		_, err = mapfile.NewWriter(io.Discard, io.Discard, asText, asText, settings)
	default:
		err = fmt.Errorf("the output format %s is not supported: use the OutputFormat for Text, SequenceFile, MapFile or Null", class)
	}
	lazy, badLazy := settings.Bool(LazyOutput, false)
	if lazy {
		format = format.Lazy()
	}
	return format, cmp.Or(err, badLazy)
}
