package job_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
	"github.com/hyrax-data/hyrax/internal/cli/job"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
)

type shell struct {
	*testing.T
	cluster string
}

// start makes a cluster, and a working directory that holds files.
func start(t *testing.T, files map[string]string) shell {
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return shell{t, hyraxtest.Start(t, hyraxtest.Options{}).Address()}
}

// run takes arguments that are separated by spaces, with ~ for a space inside one.
func (s shell) run(line string) (stdout, stderr string, code int) {
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "~", " ")
	}
	var out, errOut bytes.Buffer
	code = job.Main(s.Context(), tool.Env{Stdout: &out, Stderr: &errOut, Cluster: s.cluster}, args)
	return out.String(), errOut.String(), code
}

func (s shell) expect(line, wantOut string, wantCode int, inStderr ...string) {
	s.Helper()
	stdout, stderr, code := s.run(line)
	if stdout != wantOut || code != wantCode {
		s.Errorf("%s: got %.300q and status %d, want %q and %d\n%s", line, stdout, code, wantOut, wantCode, stderr)
	}
	for _, want := range inStderr {
		if !strings.Contains(stderr, want) {
			s.Errorf("%s: stderr lacks %q:\n%s", line, want, stderr)
		}
	}
}

func TestExamples(t *testing.T) {
	s := start(t, map[string]string{"a": "one two\ntwo three\n", "b": "two\n", "empty": "", "large": strings.Repeat("uploaded in pieces\n", 150_000)})
	s.expect("wordcount file:a", "one\t1\nthree\t1\ntwo\t2\n", 0, " map 100% reduce 100%", "Map input records=2")
	s.expect("wordcount file:[ab] file:empty file:large -", "in\t150000\none\t1\npieces\t150000\nthree\t1\ntwo\t3\nuploaded\t150000\n", 0)
	s.expect("wordcount -D mapred.reduce.tasks=2 file:a /counts", "", 0)
	s.expect("grep /counts file:matches t(\\w+) 1", "", 0)
	if got, err := os.ReadFile(filepath.Join("matches", "part-r-00000")); len(got) != len("1\two\n1\three\n") || err != nil {
		t.Errorf("grep wrote %q, %v", got, err)
	}
	s.expect("grep file:a,file:b t\\w+", "3\ttwo\n1\tthree\n", 0)
	s.expect("sort -inFormat KeyValueTextInputFormat -outKey Text -outValue Text -r 2 /counts /sorted", "", 0)
	s.expect("sort -outFormat TextOutputFormat -outKey Text -outValue Text -r 2 -totalOrder 0.1 10 0 /sorted", "one\t1\nthree\t1\ntwo\t2\n", 0)

	s.expect("sort /sorted", "", 1, "holds org.apache.hadoop.io.Text and", "input /sorted/part-r-0000")
	s.expect("wordcount file:a /counts", "", 1, "/counts already exists")
	s.expect("wordcount file:a file:b", "", 1, "already exists")
	s.expect("wordcount a", "", 1, "write file:a")
	s.expect("wordcount file:a s3a://bucket/out", "", 1, "s3a")
	s.expect("wordcount s3a://bucket/in", "", 1, "scheme s3a")
	s.expect("wordcount -D dfs.replication=0 file:a /none", "", 1, "hyrax job wordcount: the replication, 0,")
	s.expect("wordcount -D mapreduce.output.basename=_x file:a", "", 1, "would hide the output")
	s.expect("wordcount file:a -D a=b", "", 2, "must come first")
	s.expect("grep file:a (?=x)", "", 1, "lookahead is not supported")
	s.expect("teragen many /out", "", 2, "not a number of rows")
	s.expect("pi 10 100", "Number of Maps  = 10\nSamples per Map = 100\nEstimated value of Pi is 3.14800000000000000000\n", 0)
	s.expect("pi 0 1", "", 1, "1 or more maps")
	s.expect("tau", "", 2, "there is no job")
	if stdout, stderr, code := s.run("empty --repeat 2"); strings.Count(stdout, "\n") != 2 || code != 0 {
		t.Errorf("empty: %q, %q", stdout, stderr)
	}
}

func TestManySmallFilesAndOneBeingWritten(t *testing.T) {
	s := start(t, nil)
	f := connect(t, s.cluster)
	for i := range 40 {
		f.put(fmt.Sprintf("/in/%d=%s", i, strings.Repeat("a", i%2)))
	}
	w, err := f.Create("/in/open")
	f.must(err)
	defer w.Abort()
	_, err = w.Write([]byte("flushed\n"))
	f.must(err, w.Flush())
	s.expect("wordcount /in", "a\t20\nflushed\t1\n", 0)
	s.expect("streaming -input /in -inputformat CombineTextInputFormat -mapper wc~-l", "21\t\n", 0, "Launched tasks=2")
}

func TestOneKeyWithMoreValuesThanMemory(t *testing.T) {
	s := start(t, map[string]string{"in": "x\n", "flood.sh": "#!/bin/sh\nyes \"key\t$(printf %0995d 0)\" | head -n 150000\n", "peak.sh": "#!/bin/sh\nwc -l\n" +
		"awk '/VmHWM/ && $2 > 64 * 1024' /proc/$PPID/status 2>/dev/null\nexit 0\n"})
	s.expect("streaming -D mapreduce.job.maps=1 -D mapred.job.reduce.memory.mb=64 -D mapred.job.map.memory.mb=64 -files flood.sh,peak.sh -input file:in -mapper flood.sh -reducer peak.sh",
		"150000\t\n", 0, "Reduce input groups=1")
}

func TestNoUsableNodeIsSaidAtOnce(t *testing.T) {
	s := shell{t, hyraxtest.Start(t, hyraxtest.Options{TaskMemoryMB: 1}).Address()}
	s.expect("pi 1 1", "", 1, "--task-memory")
}

func TestTeraSort(t *testing.T) {
	s := start(t, nil)
	_, stderr, _ := s.run("teragen -D mapreduce.job.maps=3 30k /rows")
	var checksum int64
	if _, err := fmt.Sscanf(stderr[max(0, strings.Index(stderr, "CHECKSUM=")):], "CHECKSUM=%d", &checksum); err != nil {
		t.Fatal(stderr)
	}
	s.expect("terasort -D mapreduce.job.reduces=3 -D io.sort.mb=1 /rows /sorted", "", 0)
	s.expect("teravalidate /sorted", fmt.Sprintf("checksum\t%x\n", checksum), 0)
	if stdout, _, _ := s.run("teravalidate /rows"); !strings.Contains(stdout, "error\tmisorder in part-m-00002 between") {
		t.Errorf("unsorted rows gave %.200q", stdout)
	}
	files, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: s.cluster})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	parts, _ := files.Glob("/sorted/part-r-*")
	for _, part := range parts {
		if len(parts) != 3 || part.Size() != 1_000_000 || part.Replication() != 1 {
			t.Errorf("%s of %d has %d bytes and %d replicas", part.Name(), len(parts), part.Size(), part.Replication())
		}
	}
}

func TestStreaming(t *testing.T) {
	s := start(t, map[string]string{
		"in": "b.2.x\na.1.y\nb.1.z\n", "long": strings.Repeat("more than a pipe holds\n", 20_000), "empty": "", "side": "beside\n",
		"fail.sh":    "#!/bin/sh\necho no such column >&2\nexit 2\n",
		"crlf.sh":    "#!/usr/bin/env sh\r\ncat\r\n",
		"bom.sh":     "\uFEFF#!/bin/sh\ncat\n",
		"missing.py": "#!/no/such/python\n",
		"env.sh": "#!/bin/sh\necho reporter:counter:mine,runs,2 >&2\n" +
			"echo \"$GREETING $my_own ${mapreduce_map_input_file##*/} $mapreduce_task_ismap $(cat renamed)\"\n",
	})
	const in, one = "streaming -input file:in ", " -D mapreduce.job.maps=1"
	s.expect(in+"-mapper cat", "a.1.y\t\nb.1.z\t\nb.2.x\t\n", 0)
	s.expect(in+"-mapper cat -D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2", "a.1\ty\nb.1\tz\nb.2\tx\n", 0)
	s.expect(in+"-mapper cut~-c1 -combiner uniq"+one, "a\t\nb\t\n", 0, "Combine input records=3")
	s.expect(in+"-mapper sh~-c~'echo~$0|cut~-c2-'~\"x~y\" -reducer NONE", " y\t\n y\t\n", 0)
	s.expect(in+"-mapper env.sh -file env.sh -files side#renamed -cmdenv GREETING=hi~there -D my.own=1"+one, "hi there 1 in true beside\t\n", 0, "runs=2")
	s.expect("streaming -input file:long -mapper head~-1 -numReduceTasks 0"+one, "more than a pipe holds\t\n", 0)
	s.expect("streaming -input file:long -mapper cat -reducer uniq", "more than a pipe holds\t\n", 0)
	s.expect("streaming -input file:empty -mapper cat -reducer wc", "", 0)

	s.expect(in+"-mapper fail.sh~--flag -file fail.sh -output /failed"+one, "", 1, "`fail.sh --flag`", "exit status 2", "no such column", "/in:0+18")
	s.expect(in+"-mapper fail.sh -file fail.sh -output /failed -D stream.non.zero.exit.is.failure=false", "", 0)
	s.expect(in+"-mapper missing.py -file missing.py", "", 1, "`missing.py`", "interpreter, /no/such/python,", "/in:")
	const once = one + " -D mapreduce.map.maxattempts=1"
	s.expect(in+"-mapper crlf.sh -file crlf.sh"+once, "", 1, "Unix line ends")
	s.expect(in+"-mapper bom.sh -file bom.sh"+once, "", 1, "byte-order mark")
	s.expect(in+"-mapper sh~-c~'sleep~600~>/dev/null~&~wc~-l'"+once, "3\t\n", 0)
	s.expect(in+"-mapper sh~-c~'(sleep~1;~echo~late)~&'"+once, "late\t\n", 0)
	s.expect(in+"-mapper sh~-c~'sleep~600~&'"+once, "", 1, "left a process behind")
	s.expect(in+"-mapper sh~-c~'echo~stuck~>&2;~sleep~600' -D mapreduce.task.timeout=1500"+once, "", 1, "no progress", "  stuck")
	s.expect(in+"-mapper cat -output /a -output /b", "", 2, "-output is given twice")
	s.expect(in+"-mapper nowhere.py", "", 1, "send it with -file")
	s.expect(in+"-mapper cat -reducer aggregate"+once, "", 1, `cannot take the key "a.1.y"`)
	s.expect(in+"-mapper cat -partitioner Mine", "", 1, "partitioner Mine is not supported")
	s.expect(in+"-mapper cat -D mapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator -D map.output.key.field.separator=. "+
		"-D mapred.text.key.comparator.options=-k2,2nr", "b.2.x\t\na.1.y\t\nb.1.z\t\n", 0)
	s.expect(in+"-mapper wc~-l -reducer NONE -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat -D mapred.line.input.format.linespermap=2", "2\t\n1\t\n", 0)
	if out, err := exec.Command("tar", "czf", "tools.tgz", "env.sh", "side").CombinedOutput(); err != nil {
		t.Fatal(string(out), err)
	}
	s.expect(in+"-archives tools.tgz#t,side -mapper cat~t/side~side -reducer uniq", "beside\t\n", 0, "Map output records=4")
	s.expect(in+"-mapper cat -numReduceTasks 9 -lazyOutput -outputformat org.apache.hadoop.mapred.MapFileOutputFormat -output file:maps", "", 0)
	if parts, _ := filepath.Glob("maps/part-*/index"); len(parts) != 3 {
		t.Errorf("three keys made %v", parts)
	}
	s.expect("streaming -input file:maps -inputformat SequenceFileAsTextInputFormat -mapper cat", "a.1.y\t\nb.1.z\t\nb.2.x\t\n", 0)
	s.expect(in+"-mapper cat -io typedbytes", "", 2, "-io is not supported")
	s.expect(in+"-mapper wc -l", "", 2, "-l lacks a value, or is unknown")
}
