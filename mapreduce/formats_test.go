package mapreduce_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/hyrax-data/hyrax/internal/format/codec"
	mr "github.com/hyrax-data/hyrax/mapreduce"
)

func add(a, b int64) int64 { return a + b }

// inOut returns a config for files that hold inputs, and a new output directory.
func inOut(t *testing.T, inputs ...string) mr.Config {
	dir := t.TempDir()
	config := mr.Config{Local: true, Output: filepath.Join(dir, "out"), Settings: mr.Settings{}}
	for i, input := range inputs {
		config.Inputs = append(config.Inputs, writeFile(t, filepath.Join(dir, strconv.Itoa(i)), input))
	}
	return config
}

// tree lists the files under dir as NAME=CONTENT.
func tree(dir string) string {
	var files []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			files = append(files, name+"="+string(content))
		}
		return err
	})
	return strings.Join(files, " ")
}

func expectError(t *testing.T, err error, want string) {
	if t.Helper(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestNamedAndLazyOutputs(t *testing.T) {
	job := &mr.Job[string, int]{
		Map: mr.Map(mr.Text(), func(t *mr.Task, offset int64, line string, emit func(string, int)) error {
			if line == "?" {
				t.EmitTo("rejected", mr.OutputFormat{}, offset, line)
			} else {
				emit(line, 1)
			}
			return nil
		}),
		Reduce: mr.Reduce(func(t *mr.Task, word string, _ mr.Values[int], emit func(string, int)) error {
			if t.EmitTo("by/"+word[:1]+"/words", mr.OutputFormat{}, word, len(word)); word == "bc" {
				emit(word, 0)
			}
			return nil
		}),
		Reducers: 2, TotalOrder: &mr.Sampling{}, Output: mr.OutputFormat{}.Lazy(),
	}
	config := inOut(t, "bc\n?\na\nab\nb\n")
	run(t, job, config)
	if got := tree(config.Output); got != "_SUCCESS= by/a/words-r-00000=a\t1\nab\t2\n by/b/words-r-00001=b\t1\nbc\t2\n part-r-00001=bc\t0\n rejected-m-00000=3\t?\n" {
		t.Errorf("got %q", got)
	}
	for want, use := range map[string]func(*mr.Task){
		"cannot name a file":         func(t *mr.Task) { t.EmitTo("../up", mr.OutputFormat{}, 1, 1) },
		"creates part-m-00000 twice": func(t *mr.Task) { t.EmitTo("part", mr.OutputFormat{}, 1, 1) },
		"the output a takes other":   func(t *mr.Task) { t.EmitTo("a", mr.OutputFormat{}, 1, 1); t.EmitTo("a", mr.OutputFormat{}, "1", 1) },
	} {
		_, err := mr.Test(&mr.Job[int, int]{MapOnly: true, Map: mr.Map(mr.Range(1), func(t *mr.Task, _ int64, _ struct{}, _ func(int, int)) error {
			if t.Index() == 0 {
				use(t)
			}
			return nil
		})})
		expectError(t, err, want)
	}
}

func TestMapFiles(t *testing.T) {
	text := manyWords(3000, 1009)
	config := inOut(t, text)
	run(t, &mr.Job[string, int64]{Map: mr.CountWords(mr.Text()), Combine: add, Reducers: 3, TotalOrder: &mr.Sampling{}, Output: mr.MapFileOutput()}, config)
	files, err := mr.OpenMapFiles[string, int64](os.DirFS(config.Output))
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	want := countWords(text)
	for _, line := range append(want, "absent\t0\n") {
		word, _, _ := strings.Cut(line, "\t")
		if n, found, err := files.Get(word); fmt.Sprintf("%s\t%d\n", word, n) != line || found != (n > 0) || err != nil {
			t.Errorf("%q: got %d, %v, %v", line, n, found, err)
		}
	}
	all := &mr.Job[int64, string]{Map: mr.Invert(mr.SequenceFile[string, int64]()), MapOnly: true}
	for _, input := range []string{config.Output, config.Output + "/*"} {
		if got, _ := run(t, all, mr.Config{Inputs: []string{input}}); strings.Count(got, "\n") != len(want) || !strings.HasPrefix(got, "1000\tthe\n") {
			t.Errorf("%s as an input gave %.100q", input, got)
		}
	}
	_, err = mr.OpenMapFiles[string, string](os.DirFS(filepath.Join(config.Output, "part-r-00000")))
	expectError(t, err, "LongWritable")
	_, err = mr.Test(&mr.Job[string, int64]{Map: mr.CountWords(mr.Text()), MapOnly: true, Output: mr.MapFileOutput()}, "b a")
	expectError(t, err, `"a" is out of order`)
}

func TestStockMappers(t *testing.T) {
	var together sync.WaitGroup
	together.Add(3)
	for want, program := range map[string]mr.Program{
		"a.1\t0\nb.22\t4\nc.3\t9\n": &mr.Job[string, int64]{Map: mr.Invert(mr.Text())},
		"1\t1\n2\t2\n3\t1\n":        &mr.Job[string, int64]{Map: mr.CountMatches(mr.Text(), `(\d)`, 1), Combine: add},
		"1\ta\n22\tb\n3\tc\n":       &mr.Job[string, string]{Map: mr.SelectFields(mr.Text(), ".", "1:0")},
		"calls\t3\n": &mr.Job[string, int64]{Combine: add, Map: mr.MapConcurrently(mr.Text(), 3, func(_ *mr.Task, _ int64, _ string, emit func(string, int64)) error {
			together.Done()
			together.Wait()
			emit("calls", 1)
			return nil
		})},
		"tasks\t1\n": &mr.Job[string, int64]{Combine: add, Map: mr.MapAll(mr.NLine(1).Whole(), func(_ *mr.Task, _ iter.Seq2[int64, string], emit func(string, int64)) error {
			emit("tasks", 1)
			return nil
		})},
	} {
		if got, err := mr.Test(program, "a.1\nb.22\nc.3\n"); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	_, err := mr.Test(&mr.Job[int, int]{Map: mr.MapConcurrently(mr.Text(), 2, func(*mr.Task, int64, string, func(int, int)) error { panic("oh") })}, "x")
	expectError(t, err, `value "x": panic: oh`)
}

func TestEachInputHasItsMapper(t *testing.T) {
	job := &mr.Job[string, string]{Map: mr.Inputs(mr.SelectFields(mr.Text(), ",", "1:0"), mr.Invert(mr.KeyValueText()))}
	if got, err := mr.Test(job, "z,k\n", "a\tk\n"); got != "k\tz\nk\ta\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	_, err := mr.Test(job, "")
	expectError(t, err, "2 mappers and 1 input paths")
}

// A ledger stands for a database, which takes rows only through a committer.
type ledger struct{ events []string }

func (l *ledger) note(event string) error {
	l.events = append(l.events, event)
	if strings.Contains(event, "bad") {
		return errors.New("refused")
	}
	return nil
}

func (l *ledger) Write(name string, _ int64) error { return l.note(name) }
func (l *ledger) Flush() error                     { return nil }

func (l *ledger) job() mr.Program {
	input := mr.CustomInput(func(_ context.Context, tables []string, _ mr.Settings) (splits []mr.Split, _ error) {
		for _, table := range tables {
			splits = append(splits, mr.Split{Path: table})
		}
		return splits, nil
	}, func(t *mr.Task, yield func(int64, string) bool) error {
		yield(0, t.Split().Path+t.Settings()["suffix"])
		return nil
	})
	return &mr.Job[string, int64]{
		Map: mr.Invert(input), MapOnly: true,
		Output: mr.CustomOutput(func(*mr.Task, string) (mr.RecordWriter[string, int64], error) { return l, nil }),
		Committer: &mr.Committer{
			SetupJob:   func(_ context.Context, s mr.Settings) error { s["suffix"] = "!"; return l.note("begin") },
			SetupTask:  func(*mr.Task) error { return l.note("(") },
			CommitTask: func(*mr.Task) error { return l.note(")") },
			AbortTask:  func(*mr.Task) error { return l.note("undo") },
			CommitJob:  func(_ context.Context, s mr.Settings) error { return l.note("commit" + s["end"]) },
			AbortJob:   func(context.Context, mr.Settings) error { return l.note("abort") },
		},
	}
}

func TestOwnFormatsAndCommitter(t *testing.T) {
	for _, c := range []struct{ tables, end, events, files string }{
		{"a b", "", "begin ( a! ) ( b! ) commit", "_SUCCESS="},
		{"a bad", "", "begin ( a! ) ( bad! undo abort", ""},
		{"a", "-bad", "begin ( a! ) commit-bad abort", ""},
	} {
		l, config := &ledger{}, inOut(t)
		config.Inputs, config.Settings["end"] = strings.Fields(c.tables), c.end
		_, err := mr.Run(t.Context(), l.job(), config)
		if got := strings.Join(l.events, " "); got != c.events || tree(config.Output) != c.files || (err == nil) != (c.files != "") {
			t.Errorf("%v: got %q, %q, %v", c, got, tree(config.Output), err)
		}
	}
}

func TestArchives(t *testing.T) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	entry, _ := w.Create("en/stop.txt")
	if _, err := io.WriteString(entry, "the"); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	job := &mr.Job[string, int64]{MapOnly: true, Map: mr.Map(mr.Range(2), func(t *mr.Task, n int64, _ struct{}, emit func(string, int64)) error {
		file, err := t.Open("lists/en/stop.txt")
		if err != nil {
			return err
		}
		defer file.Close()
		content, err := io.ReadAll(file)
		emit(string(content), n)
		return err
	})}
	path := writeFile(t, filepath.Join(t.TempDir(), "words.ZIP"), packed.String())
	if got, _ := run(t, job, mr.Config{Archives: []string{path + "#lists"}}); got != "the\t0\nthe\t1\n" {
		t.Errorf("got %q", got)
	}
	_, err := mr.Run(t.Context(), job, mr.Config{Local: true, Settings: mr.Settings{"mapred.cache.archives": writeFile(t, path, "damaged") + "#lists"}})
	expectError(t, err, "cannot unpack words.ZIP")
}

func TestCompressedShuffle(t *testing.T) {
	config := inOut(t, manyWords(90_000, 1009))
	config.Output = ""
	want, plain := run(t, wordCounts["sorted"], config)
	config.Settings["mapred.compress.map.output"] = "true"
	if got, packed := run(t, wordCounts["sorted"], config); got != want || packed["Reduce shuffle bytes"] > plain["Reduce shuffle bytes"]/4 {
		t.Errorf("got %d bytes of %d, with the counters %v and not %v", len(got), len(want), packed, plain)
	}
}

func TestDamagedBzip2NamesTheRemedyWhenSplit(t *testing.T) {
	var packed bytes.Buffer
	w, _ := codec.ForFile(".bz2").NewWriter(&packed)
	if _, err := io.WriteString(w, manyWords(1000, 1009)); errors.Join(err, w.Close()) != nil {
		t.Fatal(err)
	}
	packed.Bytes()[packed.Len()/2] ^= 0x55
	inputs := []string{writeFile(t, filepath.Join(t.TempDir(), "in.bz2"), packed.String())}
	_, err := mr.Run(t.Context(), wordCounts["hashed"], mr.Config{Local: true, Inputs: inputs, Settings: mr.Settings{"mapred.max.split.size": "200"}})
	expectError(t, err, "make it again")
}
