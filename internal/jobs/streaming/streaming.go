// Package streaming is Hadoop Streaming: a job whose mapper, combiner and reducer are commands
// that read and write lines.
package streaming

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hyrax-data/hyrax/internal/format/text"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// The settings that describe a streaming job.
const (
	Mapper      = "hyrax.stream.mapper"
	Combiner    = "hyrax.stream.combiner"
	Reducer     = "hyrax.stream.reducer"
	InputFormat = "hyrax.stream.inputformat"
	// VariablePrefix, followed by a name, sets that variable for the commands.
	VariablePrefix = "hyrax.stream.env."
)

type (
	emitter = func(key, value []byte)
	groups  = iter.Seq2[[]byte, mapreduce.Values[[]byte]]
)

// Program runs users' commands, so only executors under their own accounts may offer it.
var Program = mapreduce.Configured("streamjob", build)

func build(settings mapreduce.Settings) (mapreduce.Program, error) {
	if err := refuseOtherProtocols(settings); err != nil {
		return nil, err
	}
	mapper, badMapper := newCommand("mapper", "map", settings.String(Mapper, ""), settings)
	combiner, badCombiner := newCommand("combiner", "reduce", settings.String(Combiner, ""), settings)
	reducer, badReducer := newCommand("reducer", "reduce", settings.String(Reducer, ""), settings)
	if err := errors.Join(badMapper, badCombiner, badReducer); err != nil {
		return nil, err
	}
	if mapper == nil {
		return nil, errors.New("a streaming job needs a -mapper command; cat passes its input on")
	}
	job := &mapreduce.Job[[]byte, []byte]{Name: "streamjob", OldAPI: true}
	if combiner != nil {
		job.CombineAll = combiner.reduce
	}
	if reducer != nil {
		job.Reduce = mapreduce.ReduceAll(reducer.reduce)
	}
	var err error
	job.Map, err = mapper.mapper(settings)
	return job, err
}

func refuseOtherProtocols(settings mapreduce.Settings) error {
	for _, side := range []string{"map.input", "map.output", "reduce.input", "reduce.output"} {
		if protocol := settings.String("stream."+side, "text"); !strings.EqualFold(protocol, "text") {
			return fmt.Errorf("the setting stream.%s=%s is not supported: commands read and write text", side, protocol)
		}
	}
	for key := range settings {
		if strings.HasPrefix(key, "stream.") && (strings.HasSuffix(key, ".class") || strings.HasSuffix(key, ".streamprocessor")) {
			return fmt.Errorf("the setting %s is not supported: give commands with -mapper, -combiner and -reducer", key)
		}
	}
	return nil
}

func (c *command) mapper(settings mapreduce.Settings) (mapreduce.Mapper[[]byte, []byte], error) {
	const ignoreKey = "stream.map.input.ignoreKey"
	switch format := settings.String(InputFormat, "TextInputFormat"); strings.TrimPrefix(format, "org.apache.hadoop.mapred.") {
	case "TextInputFormat":
		ignore, err := settings.Bool(ignoreKey, true)
		return pipeMapper(c, mapreduce.Text(), ignore, text.Appender[int64]()), err
	case "KeyValueTextInputFormat":
		ignore, err := settings.Bool(ignoreKey, false)
		return pipeMapper(c, mapreduce.KeyValueText(), ignore, text.Appender[string]()), err
	default:
		return mapreduce.Mapper[[]byte, []byte]{}, fmt.Errorf("the input format %s is not supported: use TextInputFormat or KeyValueTextInputFormat", format)
	}
}

func pipeMapper[K any](c *command, input mapreduce.InputFormat[K, string], ignoreKey bool, appendKey func([]byte, K) []byte) mapreduce.Mapper[[]byte, []byte] {
	return mapreduce.MapAll(input, func(t *mapreduce.Task, records iter.Seq2[K, string], emit emitter) error {
		return c.run(t, emit, func(stdin *bufio.Writer) {
			for key, value := range records {
				line := stdin.AvailableBuffer()
				if !ignoreKey {
					line = append(appendKey(line, key), c.inSeparator...)
				}
				if _, err := stdin.Write(append(append(line, value...), '\n')); err != nil {
					return
				}
			}
		})
	})
}

func (c *command) reduce(t *mapreduce.Task, all groups, emit emitter) error {
	// As in Hadoop, what a reducer prints counts only if it has been given a record.
	var given atomic.Bool
	known := make(chan struct{})
	settle := sync.OnceFunc(func() { close(known) })
	return c.run(t, func(key, value []byte) {
		if !given.Load() {
			if <-known; !given.Load() {
				return
			}
		}
		emit(key, value)
	}, func(stdin *bufio.Writer) {
		defer settle()
		for key, values := range all {
			if !given.Load() {
				given.Store(true)
				settle()
			}
			for value := range values.All() {
				line := append(append(stdin.AvailableBuffer(), key...), c.inSeparator...)
				if _, err := stdin.Write(append(append(line, value...), '\n')); err != nil {
					return
				}
			}
		}
	})
}
