//go:build compat

package compat

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

// A jobPair runs a job on Apache's local job runner and on Hyrax, over the same local files.
type jobPair struct {
	*testing.T
	server *harness.Server
	dir    string
}

func startJobPair(t *testing.T) jobPair {
	p := jobPair{t, startHyrax(t), t.TempDir()}
	p.write("conf/core-site.xml", `<configuration>
<property><name>hadoop.tmp.dir</name><value>`+p.path("tmp")+`</value></property>
<property><name>mapreduce.jobtracker.staging.root.dir</name><value>`+p.path("staging")+`</value></property>
<property><name>mapreduce.client.completion.pollinterval</name><value>50</value></property>
</configuration>`)
	return p
}

func (p jobPair) path(name string) string { return filepath.Join(p.dir, name) }

func (p jobPair) write(name, content string) {
	if err := os.MkdirAll(filepath.Dir(p.path(name)), 0o755); err != nil {
		p.Fatal(err)
	}
	if err := os.WriteFile(p.path(name), []byte(content), 0o755); err != nil {
		p.Fatal(err)
	}
}

// expand turns @NAME into a file: path, and OUT into the one for out.
func (p jobPair) expand(args []string, out string) (expanded []string) {
	for _, arg := range args {
		if arg == "OUT" {
			arg = "@" + out
		}
		if name, isPath := strings.CutPrefix(arg, "@"); isPath {
			arg = "file:" + p.path(name)
		}
		expanded = append(expanded, arg)
	}
	return expanded
}

func (p jobPair) apache(out string, args ...string) {
	p.Helper()
	if args[0] != "streaming" {
		args = append([]string{"examples"}, args...)
	}
	cmd := p.server.Hadoop(p.expand(args, out)...)
	cmd.Env = append(cmd.Env, "HADOOP_CONF_DIR="+p.path("conf"))
	p.runIn(cmd)
}

func (p jobPair) hyrax(out string, args ...string) {
	p.Helper()
	p.runIn(p.server.Hyrax(append([]string{"job"}, p.expand(args, out)...)...))
}

func (p jobPair) runIn(cmd *exec.Cmd) {
	p.Helper()
	cmd.Dir = p.dir
	run(p.T, cmd)
}

// compare runs a job on both, into NAME.apache and NAME.hyrax, and wants the same files.
func (p jobPair) compare(name string, args ...string) {
	p.Helper()
	p.apache(name+".apache", args...)
	p.hyrax(name+".hyrax", args...)
	p.expectSame(name+".apache", name+".hyrax")
}

func (p jobPair) files(dir string) (names []string, contents [][]byte) {
	paths, _ := filepath.Glob(p.path(dir) + "/[^.]*")
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			p.Fatal(err)
		}
		names, contents = append(names, filepath.Base(path)), append(contents, withoutSyncMark(content))
	}
	return names, contents
}

// withoutSyncMark blanks the 16 random bytes that end a SequenceFile's header, wherever they recur.
func withoutSyncMark(file []byte) []byte {
	if !bytes.HasPrefix(file, []byte("SEQ\x06")) {
		return file
	}
	end := bytes.Index(file, make([]byte, 6)) + 6 // two flags, and a count of 0
	return bytes.ReplaceAll(file, file[end:end+16], make([]byte, 16))
}

func (p jobPair) expectSame(wantDir, gotDir string) {
	p.Helper()
	wantNames, want := p.files(wantDir)
	gotNames, got := p.files(gotDir)
	if !slices.Equal(gotNames, wantNames) || len(bytes.Join(want, nil)) == 0 {
		p.Fatalf("%s has %v, and %s has %v with %d bytes", gotDir, gotNames, wantDir, wantNames, len(bytes.Join(want, nil)))
	}
	for i, name := range wantNames {
		at := 0
		for at < len(got[i]) && at < len(want[i]) && got[i][at] == want[i][at] {
			at++
		}
		if at < len(got[i]) || at < len(want[i]) {
			p.Errorf("%s/%s differs at byte %d: got %.60q, want %.60q", gotDir, name, at, got[i][at:], want[i][at:])
		}
	}
}

// writeAwkwardText fills the directory text with every kind of line end, space and bad UTF-8.
func (p jobPair) writeAwkwardText() {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{" ", " ", " ", "\t", "\f", "\v", "\n", "\r", "\r\n", "\x00", "é", "中", "\U0001F600", "\xed\xa0", "\xe4", "\xb8", "\xf0\x9f", "\xff", "\u00a0", "A"}
	text := func(size int) string {
		var out strings.Builder
		for out.Len() < size {
			fmt.Fprintf(&out, "%s%s", strings.Repeat(string(rune('a'+random.IntN(9))), random.IntN(3)), pieces[random.IntN(len(pieces))])
		}
		return out.String()
	}
	var compressed bytes.Buffer
	zipper := gzip.NewWriter(&compressed)
	if _, err := zipper.Write([]byte(text(50_000))); err != nil || zipper.Close() != nil {
		p.Fatal(err)
	}
	p.write("text/marked", "\xEF\xBB\xBF"+text(300_000))
	p.write("text/packed.gz", compressed.String())
	p.write("text/empty", "")
	p.write("text/_hidden", "hidden")
}

func TestTextJobsMatchApache(t *testing.T) {
	p := startJobPair(t)
	p.writeAwkwardText()
	const small = "-Dmapreduce.input.fileinputformat.split.maxsize=70001"
	p.compare("counts", "wordcount", "-Dmapreduce.job.reduces=3", small, "@text", "OUT")
	p.compare("matches", "grep", "@text", "OUT", `(?i)[a-e]+\s.[^ ]?`)
	if testing.Short() {
		return
	}
	p.compare("groups", "grep", "@text", "OUT", `(^|h)(\p{L}*)`, "2")
	p.compare("empties", "grep", "@text", "OUT", `a*`)
	p.compare("mapped", "wordcount", "-Dmapreduce.job.reduces=0", "-Dtextinputformat.record.delimiter=a b", small, "@text/marked", "OUT")
}

func TestSortMatchesApache(t *testing.T) {
	const input, output, io = "org.apache.hadoop.mapreduce.lib.input.", "org.apache.hadoop.mapreduce.lib.output.", "org.apache.hadoop.io."
	p := startJobPair(t)
	p.writeAwkwardText()
	sort := func(args ...string) []string {
		return slices.Concat([]string{"sort"}, args, []string{"-outKey", io + "LongWritable", "-outValue", io + "Text"})
	}
	p.compare("plain", sort("-r", "2", "-inFormat", input+"TextInputFormat", "@text/marked", "OUT")...)
	if testing.Short() {
		return
	}
	// Each reads what the other has compressed, since two compressors need not give the same bytes.
	const compress = "-Dmapreduce.output.fileoutputformat.compress"
	for _, kind := range []string{"RECORD", "BLOCK"} {
		pack := sort(compress+"=true", compress+".type="+kind, "-r", "1", "@plain.apache", "OUT")
		p.apache(kind+".apache", pack...)
		p.hyrax(kind+".hyrax", pack...)
		unpack := func(from string) []string {
			return sort("-Dmapreduce.input.fileinputformat.split.maxsize=90001", "-r", "3", "-outFormat", output+"TextOutputFormat", from, "OUT")
		}
		p.apache(kind+".by-apache", unpack("@"+kind+".hyrax")...)
		p.hyrax(kind+".by-hyrax", unpack("@"+kind+".apache")...)
		p.expectSame(kind+".by-apache", kind+".by-hyrax")
	}
	p.apache("random", "randomwriter", "-Dmapreduce.randomwriter.totalbytes=300000", "-Dmapreduce.randomwriter.bytespermap=300000", "OUT")
	p.compare("bytes", "sort", "-r", "2", "@random", "OUT")
}

func TestTeraJobsMatchApache(t *testing.T) {
	p := startJobPair(t)
	p.compare("rows", "teragen", "-Dmapreduce.job.maps=1", "150001", "OUT") // the local runner has one map
	p.hyrax("thirds", "teragen", "-Dmapreduce.job.maps=3", "150001", "OUT")
	_, whole := p.files("rows.apache")
	if _, thirds := p.files("thirds"); !bytes.Equal(bytes.Join(thirds, nil), bytes.Join(whole, nil)) {
		t.Error("three maps generate other rows than one")
	}
	p.compare("sorted", "terasort", "-Dmapreduce.job.reduces=7", "@thirds", "OUT")
	p.compare("valid", "teravalidate", "@sorted.apache", "OUT")
	if testing.Short() {
		return
	}
	p.compare("simple", "terasort", "-Dmapreduce.job.reduces=3", "-Dmapreduce.terasort.simplepartitioner=true", "@thirds", "OUT")
	_, parts := p.files("sorted.apache")
	p.write("swapped/part-0", string(parts[3]))
	p.write("swapped/part-1", string(parts[2]))
	p.compare("invalid", "teravalidate", "@swapped", "OUT")
}

func TestStreamingMatchesApache(t *testing.T) {
	p := startJobPair(t)
	p.writeAwkwardText()
	p.write("sum.sh", "#!/bin/sh\nexec awk -F'\\t' '$1 != k {if (NR > 1) print k \"\\t\" n; k = $1; n = 0} {n += $2} END {if (NR) print k \"\\t\" n}'\n")
	p.write("words.sh", "#!/bin/sh\ntr -cs a-z '\\n' | sed \"s/$/$SUFFIX\\t1/\"\n")
	p.compare("counts", "streaming", "-Dmapreduce.job.maps=1", "-input", "@text", "-output", "OUT", "-numReduceTasks", "2", "-cmdenv", "SUFFIX=!",
		"-mapper", p.path("words.sh"), "-combiner", p.path("sum.sh"), "-reducer", p.path("sum.sh"))
	if testing.Short() {
		return
	}
	p.compare("fields", "streaming", "-Dmapreduce.job.maps=1", "-Dstream.map.output.field.separator= ", "-Dstream.num.map.output.key.fields=2",
		"-Dstream.map.input.ignoreKey=false", "-Dstream.reduce.input.field.separator=::", "-Dstream.reduce.output.field.separator=:",
		"-Dmapreduce.output.textoutputformat.separator=|", "-input", "@text/marked", "-output", "OUT", "-mapper", "cat", "-reducer", "cat")
	p.compare("mapped", "streaming", "-Dmapreduce.job.maps=1", "-input", "@text/marked", "-output", "OUT", "-reducer", "NONE",
		"-mapper", `sh -c 'echo $mapreduce_map_input_file $map_input_length $mapreduce_task_partition; cat'`)
}

func TestStreamingClassesMatchApache(t *testing.T) {
	const mapred, options = "org.apache.hadoop.mapred.", "-Dmapreduce.partition.key"
	p, random := startJobPair(t), rand.New(rand.NewPCG(3, 4))
	var rows, sums strings.Builder
	for i := range 3000 {
		name := []string{"", "ab", "abc", "é", "\U0001F600", "\uFFFD", "B"}[random.IntN(7)]
		fmt.Fprintf(&rows, "%s;%d;%.2f;%d\tvalue\n", name, random.IntN(200)-100, random.NormFloat64()*50, i)
		function := []string{"LongValueSum", "LongValueMax", "longvaluemin", "DoubleValueSum", "StringValueMax", "StringValueMin", "UniqValueCount", "ValueHistogram"}[i%8]
		if value := fmt.Sprint(random.IntN(40) - 9); strings.HasPrefix(function, "String") {
			fmt.Fprintf(&sums, "%s:%d\t%s\n", function, i%5, name+value)
		} else {
			fmt.Fprintf(&sums, "%s:%s\t%s\n", function, name, value)
		}
	}
	p.write("rows", rows.String())
	p.write("sums", sums.String())
	streaming := func(name, args string) {
		words := strings.Fields("streaming -Dmapreduce.job.maps=1 " + args + " -output OUT")
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], "~", " ")
		}
		p.compare(name, words...)
	}
	const fields = "-Dmapreduce.map.output.key.field.separator=; -Dmapreduce.job.output.key.comparator.class=" + mapred + "lib.KeyFieldBasedComparator "
	const partitioned = " -input @rows -numReduceTasks 3 -partitioner " + mapred + "lib.KeyFieldBasedPartitioner"
	streaming("secondary", fields+options+"comparator.options=-k1,1~-k2,2nr~-k4,4n "+options+"partitioner.options=-k1,1"+partitioned+" -mapper cat -reducer cat")
	streaming("aggregate", "-input @sums -mapper cat -reducer aggregate -numReduceTasks 2")
	if testing.Short() {
		return
	}
	streaming("decimals", fields+options+"comparator.options=-n~-k~3,3~-k4r "+options+"partitioner.options=-k2.2,3.1"+partitioned+" -mapper cat -combiner cat")
	streaming("whole", fields+options+"comparator.options=-r"+partitioned+" -inputformat KeyValueTextInputFormat -mapper "+mapred+"lib.IdentityMapper -reducer cat")
	streaming("counted", "-Dnum.key.fields.for.partition=2 "+fields+partitioned+" -mapper cat")
	streaming("hashed", fields+options+"comparator.options=-k4,4nr -input @rows -numReduceTasks 3 -mapper cat")
	streaming("lines", "-Dmapreduce.input.lineinputformat.linespermap=1000 -input @rows -inputformat "+mapred+"lib.NLineInputFormat -mapper head~-n~2000 -reducer cat")
	streaming("sequence", "-input @rows -mapper cat -reducer cat -outputformat "+mapred+"SequenceFileOutputFormat")
	for _, format := range []string{"SequenceFile", "SequenceFileAsText"} {
		streaming(format, "-input @sequence.apache -mapper cat -reducer NONE -inputformat "+format+"InputFormat")
	}
}

// Each reads what the other has compressed, as text and as SequenceFiles.
func TestCodecsMatchApache(t *testing.T) {
	const compress, io = "-Dmapreduce.output.fileoutputformat.compress", "org.apache.hadoop.io."
	p := startJobPair(t)
	var text strings.Builder
	for i, random := 0, rand.New(rand.NewPCG(5, 6)); text.Len() < 2_500_000; i++ { // three blocks of bzip2
		fmt.Fprintf(&text, "%07d\t%s\n", i, strings.Repeat(fmt.Sprint(random.Int()), random.IntN(40)))
	}
	p.write("in", text.String()+"long\t"+strings.Repeat("a long value", 50_000)+"\n")
	cases := []string{"Snappy Text", "Lz4 Text", "BZip2 Text", "Snappy RECORD", "Lz4 BLOCK", "BZip2 BLOCK"}
	if testing.Short() {
		cases = cases[:1]
	}
	sort := func(in, out, from string, settings ...string) []string {
		return slices.Concat([]string{"sort"}, settings, []string{
			"-r", "1", "-inFormat", "org.apache.hadoop.mapreduce.lib.input." + in + "InputFormat", "-outFormat", "org.apache.hadoop.mapreduce.lib.output." + out + "OutputFormat",
			"-outKey", io + "Text", "-outValue", io + "Text", from, "OUT",
		})
	}
	p.hyrax("want", sort("KeyValueText", "Text", "@in")...)
	for _, c := range cases {
		name, kind, _ := strings.Cut(c, " ")
		written, read, settings := "Text", "KeyValueText", []string{compress + "=true", compress + ".codec=" + io + "compress." + name + "Codec"}
		if name += kind; kind != "Text" {
			written, read, settings = "SequenceFile", "SequenceFile", append(settings, compress+".type="+kind)
		}
		p.apache(name+".apache", sort("KeyValueText", written, "@in", settings...)...)
		p.hyrax(name+".hyrax", sort("KeyValueText", written, "@in", settings...)...)
		const small = "-Dmapreduce.input.fileinputformat.split.maxsize=20001"
		p.apache(name+".by-apache", sort(read, "Text", "@"+name+".hyrax", small)...)
		p.hyrax(name+".by-hyrax", sort(read, "Text", "@"+name+".apache", small)...)
		p.expectSame("want", name+".by-apache")
		p.expectSame("want", name+".by-hyrax")
	}
}
