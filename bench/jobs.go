package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/compat/harness"
)

// A jobRow loads /in, and times a job that makes /out of it.
type jobRow struct {
	name, title string // the title has a place for the size
	size        int64  // of the input at scale 1, in bytes or files
	peers       []string
	run         func(c *cluster, name string, size int64) error
}

const (
	tinyStreaming = "streaming-small"
	javaWordCount = "wordcount-java"
	smallFiles    = "small-files"
)

func jobRows() []jobRow {
	one, both := []string{apache}, []string{apache, tuned}
	return append([]jobRow{
		{javaWordCount, "Word count of %s with Apache's own jar and master", 10_000, one, (*cluster).javaWordCount},
		{tinyStreaming, "Streaming of %s through `cat` and `uniq -c`", 10_000, one, (*cluster).streaming},
		{"streaming", "Streaming of %s through `cat` and `uniq -c`", 1e9, both, (*cluster).streaming},
		{"join", "Join of %s", 5e8, both, func(c *cluster, name string, size int64) error { return c.join(name, size, 0) }},
		{"skew", "Join of %s, nine tenths on one key", 5e8, both, func(c *cluster, name string, size int64) error { return c.join(name, size, 0.9) }},
		{smallFiles, "Word count of %s small files, which Apache is told to combine", 100_000, one, (*cluster).smallFiles},
		{"distcp", "`distcp` of %s in 1,008 files", 2e9, one, (*cluster).distCp},
	}, codecRows()...)
}

func withJobRows(rows []row) []row {
	for _, r := range jobRows() {
		rows = append(rows, row{r.name, r.peers})
	}
	return rows
}

func (b *bench) findJobRow(name string) (r jobRow, found bool) {
	all := jobRows()
	i := slices.IndexFunc(all, func(r jobRow) bool { return r.name == name })
	if i < 0 {
		return r, false
	}
	if r = all[i]; name != tinyStreaming && name != javaWordCount {
		r.size = max(1, int64(float64(r.size)*b.scale))
	}
	size := formatBytes(r.size)
	if name == smallFiles {
		size = fmt.Sprint(r.size)
	}
	r.title = fmt.Sprintf(r.title, size)
	return r, true
}

func (c *cluster) runJobRow(name string) error {
	if err := c.warmUp(); err != nil {
		return err
	}
	r, _ := c.findJobRow(name)
	return r.run(c, name, r.size)
}

// load writes a file of the input.
func (c *cluster) load(name string, write func(io.Writer) error) error {
	w, err := c.client.Create(name)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	return errors.Join(write(buffered), buffered.Flush(), w.Close())
}

// tool returns one of the jobs that are a program of their own in Apache.
func (c *cluster) tool(name string, args ...string) *exec.Cmd {
	if c.isHyrax() {
		return c.server.Hyrax(append([]string{"job", name}, args...)...)
	}
	return c.server.Hadoop(append([]string{name}, args...)...)
}

func (c *cluster) javaWordCount(name string, size int64) error {
	input := newText(int(size), 1)
	if err := c.load("/in/text", input.writeTo); err != nil {
		return err
	}
	return c.timeJob(name, func() error { return input.checkCounts(c.client.FS("/out")) }, func([]string) *exec.Cmd {
		return c.server.Hadoop("examples", "wordcount", "/in", "/out")
	})
}

func (c *cluster) streaming(name string, size int64) error {
	copies := 20
	if name == tinyStreaming {
		copies = 1
	}
	input := newText(int(size)/copies, copies)
	if err := c.load("/in/text", input.writeTo); err != nil {
		return err
	}
	counts, want := map[string]int{}, digest{}
	for line := range strings.Lines(string(input.lines)) {
		counts[strings.TrimSuffix(line, "\n")] += copies
	}
	for line, count := range counts {
		want.note(fmt.Appendf(nil, "%7d %s\t", count, line))
	}
	return c.timeJob(name, func() error { return checkLines(c.client.FS("/out"), want) }, func(settings []string) *exec.Cmd {
		return c.tool("streaming", slices.Concat(settings, []string{"-input", "/in", "-output", "/out", "-mapper", "cat", "-reducer", "uniq -c"})...)
	})
}

// checkLines wants a job's files to hold certain lines, in any order.
func checkLines(output fs.FS, want digest) error {
	names, err := parts(output)
	var got digest
	for _, name := range names {
		file, openErr := output.Open(name)
		if openErr != nil {
			return openErr
		}
		lines := bufio.NewScanner(bufio.NewReaderSize(file, 1<<20))
		for lines.Scan() {
			got.note(lines.Bytes())
		}
		err = errors.Join(err, lines.Err(), file.Close())
	}
	if err == nil && got != want {
		err = fmt.Errorf("the output's lines are %+v, and should be %+v", got, want)
	}
	return err
}

// join gives a share of the orders to one customer.
func (c *cluster) join(name string, size int64, share float64) error {
	const rowSize = 50
	customers, random, want := max(1, size/rowSize/10), rand.New(rand.NewPCG(2, 2)), digest{}
	nameOf := func(id int64) string { return fmt.Sprintf("customer-%030d", id*7919) }
	err := errors.Join(c.load("/in/customers", func(w io.Writer) error {
		for id := range customers {
			fmt.Fprintf(w, "%09d\t%s\n", id, nameOf(id))
		}
		return nil // load's Flush reports an error
	}), c.load("/in/orders", func(w io.Writer) error {
		for range 9 * customers {
			order, id := fmt.Sprintf("order-%033d", random.Uint64()), random.Int64N(customers)
			if random.Float64() < share {
				id = 0
			}
			fmt.Fprintf(w, "%s\t%09d\n", order, id)
			want.note([]byte(order + "\t" + nameOf(id)))
		}
		return nil
	}))
	program := filepath.Join(c.dir, "join")
	if err = errors.Join(err, c.buildJoin(program)); err != nil {
		return err
	}
	return c.timeJob(name, func() error { return checkLines(c.client.FS("/out"), want) }, func(settings []string) *exec.Cmd {
		args := slices.Concat(settings, []string{"-Dmapreduce.job.reduces=2", "/in/customers", "/in/orders", "/out"})
		if c.isHyrax() {
			return c.server.Command(program, args...)
		}
		cmd := c.server.Hadoop(append([]string{"Join"}, args...)...)
		cmd.Env = append(cmd.Env, "HADOOP_CLASSPATH="+program+".jar")
		return cmd
	})
}

func (c *cluster) buildJoin(program string) error {
	if c.isHyrax() {
		return harness.Build("examples/join", program)
	}
	jars, err := harness.Jars("hadoop")
	if err == nil {
		_, err = harness.Output(exec.Command("javac", "-proc:none", "-cp", jars, "-d", program+".classes", script("Join.java")))
	}
	if err == nil {
		_, err = harness.Output(exec.Command("jar", "-cf", program+".jar", "-C", program+".classes", "."))
	}
	return err
}

// smallFiles spares Apache a container for each file, which would take it a day.
func (c *cluster) smallFiles(name string, count int64) error {
	input := newText(int(count)*1000, 1)
	lines := slices.Collect(strings.Lines(string(input.lines)))
	var loading errgroup.Group
	loading.SetLimit(threads)
	for i := range count {
		content := strings.Join(lines[i*int64(len(lines))/count:(i+1)*int64(len(lines))/count], "")
		loading.Go(func() error { return c.client.WriteFile(fmt.Sprint("/in/", i), []byte(content)) })
	}
	if err := loading.Wait(); err != nil {
		return err
	}
	args := []string{"wordcount"}
	if !c.isHyrax() {
		args = append(args, "-Dmapreduce.job.inputformat.class=org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat",
			fmt.Sprint("-Dmapreduce.input.fileinputformat.split.maxsize=", input.size()/2+1))
	}
	return c.job(name, func() error { return input.checkCounts(c.client.FS("/out")) }, args...)
}

// distCp copies eight large files and a thousand small ones within the cluster.
func (c *cluster) distCp(name string, size int64) error {
	const large, small, smallRecords = 8, 1000, 10
	var loading errgroup.Group
	loading.SetLimit(threads)
	for i := range large + small {
		records := int64(smallRecords)
		if i < large {
			records = max(1, (size/recordSize-small*smallRecords)/large)
		}
		loading.Go(func() error {
			return c.load(fmt.Sprint("/in/part-", i), func(w io.Writer) error { return writeLines(w, records) })
		})
	}
	err := loading.Wait()
	want, digestErr := digestRecords(c.client.FS("/in"), 0)
	if err = errors.Join(err, digestErr); err != nil {
		return err
	}
	return c.timeJob(name, func() error { return checkSorted(c.client.FS("/out"), 0, want) }, func([]string) *exec.Cmd {
		return c.tool("distcp", "-m", "4", "/in", "/out")
	})
}
