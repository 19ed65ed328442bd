package mapreduce

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/hyrax-data/hyrax/internal/format/codec"
)

// namedOutputs are those that a task has emitted to.
type namedOutputs struct {
	mu      sync.Mutex
	writers map[string]any
	flushes []func() error
}

// EmitTo writes a record to another output than the job's own. The task's first record for a name
// starts the file NAME-r-00000, or NAME-m-00000, in the format given then. The name may lead through
// subdirectories, as in "2024/sales". An error fails the task; see Err.
func (t *Task) EmitTo[K, V any](name string, format OutputFormat, key K, value V) {
	n := &t.named
	n.mu.Lock()
	defer n.mu.Unlock()
	if t.sampling() || !t.proceed(1) {
		return
	}
	if _, started := n.writers[name]; !started {
		out, err := openOutput[K, V](t, format, t.fileName(name))
		if err != nil {
			t.fail(fmt.Errorf("the output %s: %w", name, err))
			return
		}
		if n.writers == nil {
			n.writers = map[string]any{}
		}
		n.writers[name], n.flushes = out, append(n.flushes, out.Flush)
	}
	if out, fits := n.writers[name].(RecordWriter[K, V]); !fits {
		t.fail(mismatch[K, V]("the output " + name))
	} else if err := out.Write(key, value); err != nil {
		t.fail(fmt.Errorf("the output %s: %w", name, err))
	}
}

func (t *Task) fileName(base string) string {
	return fmt.Sprintf("%s-%s-%05d", base, t.kind(), t.Index())
}

// outputFiles are those that a task has created.
type outputFiles struct {
	mu     sync.Mutex
	closes []func() error
}

// Create starts a file in the job's output directory, which appears with the rest if this attempt
// counts. The name may lead through subdirectories, and no other task may use it. The file is
// buffered, and is closed when the task ends. A task may create 4,096.
func (t *Task) Create(name string) (io.Writer, error) { return t.create(name, nil) }

func (t *Task) create(name string, whole *codec.Codec) (io.Writer, error) {
	t.files.mu.Lock()
	defer t.files.mu.Unlock()
	if t.sampling() {
		return io.Discard, nil
	}
	if whole != nil {
		name += whole.Suffix
	}
	file, err := t.engine.Create(name)
	if err != nil {
		return nil, err
	}
	closeFile := func() error {
		t.Counter("File Output Format Counters", "Bytes Written").Add(file.Size())
		return file.Close()
	}
	if whole == nil {
		t.files.closes = append(t.files.closes, closeFile)
		return file, nil
	}
	compressor, err := whole.NewWriter(file)
	if err != nil {
		return nil, err
	}
	t.files.closes = append(t.files.closes, func() error { return errors.Join(compressor.Close(), closeFile()) })
	return compressor, nil
}

// finishFiles runs when the job's own code has returned.
func (t *Task) finishFiles() error {
	if err := t.each(t.named.flushes); err != nil {
		return err
	}
	return t.each(t.files.closes)
}

func (t *Task) each(steps []func() error) error {
	for _, step := range steps {
		t.KeepAlive()
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
