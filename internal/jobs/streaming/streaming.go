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

	"github.com/hyrax-data/hyrax/mapreduce"
)

// The settings that describe a streaming job.
const (
	Mapper       = "hyrax.stream.mapper"
	Combiner     = "hyrax.stream.combiner"
	Reducer      = "hyrax.stream.reducer"
	InputFormat  = "hyrax.stream.inputformat"
	OutputFormat = "hyrax.stream.outputformat"
	LazyOutput   = "hyrax.stream.lazy-output"
	Partitioner  = "hyrax.stream.partitioner"
	Comparator   = "hyrax.stream.comparator"
	// VariablePrefix, followed by a name, sets that variable for the commands.
	VariablePrefix = "hyrax.stream.env."
)

type (
	emitter    = func(key, value []byte)
	groups     = iter.Seq2[[]byte, mapreduce.Values[[]byte]]
	reduceFunc = func(*mapreduce.Task, groups, emitter) error
)

var errNeedsMapper = errors.New("with this input format a streaming job needs a -mapper command; cat passes its input on")

// Program runs users' commands, so only executors under their own accounts may offer it.
var Program = mapreduce.Configured("streamjob", build)

func build(settings mapreduce.Settings) (mapreduce.Program, error) {
	if err := refuseOtherProtocols(settings); err != nil {
		return nil, err
	}
	mapper, badMapper := newCommand("mapper", "map", settings.String(Mapper, ""), settings)
	combine, reduce, badReducers := reducers(settings)
	order, badOrder := readOrder(settings)
	partition, badPartition := order.partitioner(settings)
	output, badOutput := outputFormat(settings)
	if err := errors.Join(badMapper, badReducers, badOrder, badPartition, badOutput); err != nil {
		return nil, err
	}
	job := &mapreduce.Job[[]byte, []byte]{Name: "streamjob", OldAPI: true, Partition: partition, Output: output}
	if combine != nil {
		job.CombineAll = order.combiner(combine)
	}
	if reduce == nil && len(order.specs) > 0 {
		reduce = passOn
	}
	if reduce != nil {
		job.Reduce = mapreduce.ReduceAll(order.reducer(reduce))
	}
	var err error
	job.Map, err = mapping{command: mapper, order: order}.mapper(settings)
	return job, err
}

// reducers returns nil for a step that changes nothing. As in Hadoop, aggregate brings its own combiner.
func reducers(settings mapreduce.Settings) (combine, reduce reduceFunc, err error) {
	if strings.EqualFold(settings.String(Reducer, ""), "aggregate") {
		return aggregate(false), aggregate(true), nil
	}
	combiner, badCombiner := newCommand("combiner", "reduce", settings.String(Combiner, ""), settings)
	reducer, badReducer := newCommand("reducer", "reduce", settings.String(Reducer, ""), settings)
	if combiner != nil {
		combine = combiner.reduce
	}
	if reducer != nil {
		reduce = reducer.reduce
	}
	return combine, reduce, errors.Join(badCombiner, badReducer)
}

func passOn(_ *mapreduce.Task, all groups, emit emitter) error {
	for key, values := range all {
		for value := range values.All() {
			emit(key, value)
		}
	}
	return nil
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
