package streaming

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/format/text"
	"github.com/hyrax-data/hyrax/mapreduce"
)

const (
	// maxLine bounds a line that a command prints.
	maxLine = 64 << 20
	// How long a process that outlives its command may keep each output open and silent.
	stdoutPatience = 5 * time.Second
	stderrPatience = 200 * time.Millisecond
)

// A command is one of a job's programs, with how its lines are joined and cut.
type command struct {
	role, text   string
	args         []string
	inSeparator  string
	outSeparator []byte
	keyFields    int
	mustSucceed  bool
	reporter     string
}

// newCommand returns nil if there is no command. Side, map or reduce, chooses its settings.
func newCommand(role, side, line string, settings mapreduce.Settings) (*command, error) {
	switch {
	case line == "", line == "org.apache.hadoop.mapred.lib."+map[string]string{"map": "IdentityMapper", "reduce": "IdentityReducer"}[side]:
		return nil, nil
	case strings.HasPrefix(line, "org.apache.hadoop."):
		return nil, fmt.Errorf("-%s %s is not supported: give a command, such as cat to pass the input on", role, line)
	}
	raw := func(key, fallback string) string {
		if value, _ := settings.Lookup(key); value != "" {
			return value
		}
		return fallback
	}
	c := &command{
		role: role, text: line, args: splitArguments(line),
		inSeparator:  raw("stream."+side+".input.field.separator", "\t"),
		outSeparator: []byte(raw("stream."+side+".output.field.separator", "\t")),
		reporter:     raw("stream.stderr.reporter.prefix", "reporter:"),
	}
	if len(c.args) == 0 {
		return nil, fmt.Errorf("-%s %s names no program", role, line)
	}
	fields, badFields := settings.Int("stream.num."+side+".output.key.fields", 1)
	mustSucceed, badExit := settings.Bool("stream.non.zero.exit.is.failure", true)
	c.keyFields, c.mustSucceed = int(fields), mustSucceed
	return c, errors.Join(badFields, badExit)
}

// splitArguments cuts a command as Hadoop does, with no shell: at spaces, and at both ends of
// text in single or double quotes.
func splitArguments(line string) (args []string) {
	for line != "" {
		end := strings.IndexAny(line, ` '"`)
		word, rest := line, ""
		switch {
		case end == 0 && line[0] != ' ':
			word, rest, _ = strings.Cut(line[1:], line[:1])
		case end >= 0:
			word, rest = line[:end], line[max(end, 1):]
		}
		if line = rest; word != "" {
			args = append(args, word)
		}
	}
	return args
}

// run starts the command, lets feed write its input, and emits the lines that it prints.
func (c *command) run(t *mapreduce.Task, emit emitter, feed func(stdin *bufio.Writer)) error {
	process, err := c.prepare(t)
	if err != nil {
		return fmt.Errorf("the %s `%s` cannot start: %w", c.role, c.text, err)
	}
	if err := c.pipe(t, process, emit, feed); err != nil {
		return fmt.Errorf("the %s `%s` %w", c.role, c.text, explainScript(process.Path, err))
	}
	return nil
}

func (c *command) pipe(t *mapreduce.Task, process *exec.Cmd, emit emitter, feed func(*bufio.Writer)) error {
	stdin, inErr := process.StdinPipe()
	stdout, outErr := newOutput(stdoutPatience)
	defer stdout.close()
	stderr, errErr := newOutput(stderrPatience)
	defer stderr.close()
	process.Stdout, process.Stderr = stdout.writer, stderr.writer
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot start: %w", err)
	}
	var exit error
	var running sync.WaitGroup
	running.Go(func() {
		defer stdin.Close()
		buffered := bufio.NewWriterSize(stdin, 64<<10)
		feed(buffered)
		_ = buffered.Flush() // a command need not read all of its input; its exit status decides
	})
	running.Go(func() { c.listen(t, stderr) })
	running.Go(func() {
		exit = process.Wait()
		stdout.commandEnded()
		stderr.commandEnded()
	})
	if err = c.collect(t, stdout, emit); err != nil {
		_ = errors.Join(process.Process.Kill(), stderr.reader.Close())
	}
	if running.Wait(); err != nil || exit == nil || !c.mustSucceed {
		return err
	}
	return fmt.Errorf("ended with %w", exit)
}

func (c *command) prepare(t *mapreduce.Task) (*exec.Cmd, error) {
	dir, err := t.Dir()
	if err != nil {
		return nil, err
	}
	program := c.args[0]
	if !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	if _, err := os.Stat(program); err != nil {
		if program, err = exec.LookPath(c.args[0]); err != nil {
			return nil, fmt.Errorf("there is no program %s on the node: send it with -file, or install it there", c.args[0])
		}
	}
	process := exec.CommandContext(t.Context(), program, c.args[1:]...)
	process.Dir, process.Env = dir, environment(t, dir)
	return process, nil
}

func (c *command) collect(t *mapreduce.Task, stdout io.Reader, emit emitter) error {
	lines := text.NewReader(stdout, text.Options{KeepBOM: true, Limit: maxLine})
	for t.Err() == nil {
		_, line, ok := lines.Next()
		if !ok {
			break
		}
		t.KeepAlive()
		emit(text.CutFields(line, c.outSeparator, c.keyFields))
	}
	if err := lines.Err(); errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("ended, but left a process behind that may yet print: end it with wait, or redirect that process's output")
	} else if err != nil {
		return fmt.Errorf("printed what cannot be read: %w", err)
	}
	return t.Err()
}

// listen acts on a command's reporter: lines. The rest goes to the executor's own stderr,
// whose end the node shows however the task fails, a timeout included.
func (c *command) listen(t *mapreduce.Task, stderr io.Reader) {
	for in, continued := bufio.NewReader(stderr), false; ; {
		line, err := in.ReadSlice('\n')
		report, isReport := bytes.CutPrefix(line, []byte(c.reporter))
		if continued || !isReport || !applyReport(t, strings.TrimRight(string(report), "\r\n")) {
			_, _ = os.Stderr.Write(line) // without the node nobody wants it
		}
		if continued = errors.Is(err, bufio.ErrBufferFull); err != nil && !continued {
			return
		}
	}
}

// applyReport takes status:TEXT or counter:GROUP,NAME,AMOUNT, and reports whether it was one.
func applyReport(t *mapreduce.Task, report string) bool {
	if status, ok := strings.CutPrefix(report, "status:"); ok {
		t.SetStatus(strings.TrimSpace(status))
		return true
	}
	counter, ok := strings.CutPrefix(report, "counter:")
	fields := strings.Split(strings.TrimSpace(counter), ",")
	if !ok || len(fields) != 3 {
		return false
	}
	amount, err := strconv.ParseInt(fields[2], 10, 64)
	if err == nil {
		t.Counter(fields[0], fields[1]).Add(amount)
		t.KeepAlive()
	}
	return err == nil
}
