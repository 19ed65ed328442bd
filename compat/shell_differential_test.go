//go:build compat

package compat

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
)

// shellStdin is each command's standard input: a file's content, or the answer to a question.
const shellStdin = "n\n"

// TestShellMatchesApache runs one script through Apache's shell on Apache HDFS,
// and expects the same output and exit codes from each other pairing.
func TestShellMatchesApache(t *testing.T) {
	local := filepath.Join(t.TempDir(), "local")
	var want []shellOutcome
	check := func(t *testing.T, got []shellOutcome) {
		for i := range want {
			if diff := cmp.Diff(want[i], got[i]); diff != "" {
				t.Errorf("%s (-Apache +got):\n%s", want[i].Command, diff)
			}
		}
	}
	t.Run("hyrax fs on Apache HDFS", func(t *testing.T) {
		script := newShellScript(t, startApache(t, harness.Apache{HDFSOnly: true, Settings: fairApache}), local)
		want = script.runApache(t)
		got := script.runHyrax(t)
		for i := range got {
			if strings.HasPrefix(got[i].Command, "fsck") { // which needs a Hyrax cluster
				got[i] = want[i]
			}
		}
		check(t, got)
	})
	if want == nil {
		t.FailNow()
	}
	t.Run("on Hyrax", func(t *testing.T) {
		settings := t.TempDir()
		writeText(t, filepath.Join(settings, "hdfs-site.xml"), string(conf.Settings{"fs.trash.interval": "0", "dfs.replication": "1"}.XML()))
		script := newShellScript(t, startHyrax(t, "--conf", settings), local)
		t.Run("hyrax fs", func(t *testing.T) { check(t, script.runHyrax(t)) })
		t.Run("Apache's shell", func(t *testing.T) { check(t, script.runApache(t)) })
	})
}

func sortLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

// fairApache spares Apache's client a 400 ms sleep on most closes.
var fairApache = []string{
	"dfs.client.block.write.locateFollowingBlock.initial.delay.ms=2", "dfs.client.block.write.locateFollowingBlock.retries=12",
}

type shellOutcome struct{ Command, Stdout, Stderr, Code string }

type shellScript struct {
	server     *harness.Server
	local, uri string
	lines      []string
}

func newShellScript(t *testing.T, server *harness.Server, local string) *shellScript {
	settings, err := conf.LoadDir(server.ConfDir)
	if err != nil {
		t.Fatal(err)
	}
	s := &shellScript{server: server, local: local, uri: settings.String("fs.defaultFS", "")}
	for line := range strings.Lines(readText(t, "testdata/shell.txt")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			s.lines = append(s.lines, line)
		}
	}
	return s
}

func (s *shellScript) arguments(line string) []string {
	args := strings.Fields(line)
	if !slices.Contains([]string{"dfsadmin", "fsck", "haadmin", "getconf"}, args[0]) {
		args = slices.Insert(args, 0, "fs")
	}
	for i := range args {
		args[i] = strings.NewReplacer("~", " ", "''", "", "$LOCAL", s.local, "$URI", s.uri).Replace(args[i])
	}
	return args
}

func (s *shellScript) reset(t *testing.T) {
	run(t, s.server.Hyrax("fs", "-rm", "-r", "-f", "-skipTrash", "/t", "/user/*/{*,.*}"))
	makeLocalFiles(t, s.local)
}

func makeLocalFiles(t *testing.T, dir string) {
	big := make([]byte, 2<<20+256<<10+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(big)
	files := map[string]string{
		"small": "hello\n", "empty": "", "big": string(big), "a b": "space\n", "out/.keep": "",
		"tree/one": "1\n", "tree/sub/two": "22\n", "tree/sub/small": "other\n", "tree/sub/deep/three": strings.Repeat("3", 1280),
	}
	files["packed/gzip"], files["packed/records"] = packedFiles(t)
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		writeText(t, filepath.Join(dir, name), content)
	}
}

func packedFiles(t *testing.T) (zipped, records string) {
	var first, second bytes.Buffer
	zipper := gzip.NewWriter(&first)
	fmt.Fprintln(zipper, "unzipped")
	keys, keysErr := seqfile.WritableFor[[]byte]()
	values, valuesErr := seqfile.WritableFor[float64]()
	w, err := seqfile.NewTypedWriter(&second, keys, values, nil)
	if err := errors.Join(keysErr, valuesErr, err, zipper.Close(), w.Write([]byte("ab"), 1), w.Write(nil, -2.5e-7), w.Flush()); err != nil {
		t.Fatal(err)
	}
	return first.String(), second.String()
}

func (s *shellScript) runApache(t *testing.T) []shellOutcome {
	s.reset(t)
	out := t.TempDir()
	var commands strings.Builder
	for _, line := range s.lines {
		fmt.Fprintln(&commands, strings.Join(s.arguments(line), "\t"))
	}
	writeText(t, filepath.Join(out, "commands"), commands.String())
	cmd := s.server.Hadoop(filepath.Join(harness.Root(), "compat/testdata/ShellScript.java"), filepath.Join(out, "commands"), out, shellStdin)
	cmd.Dir, cmd.Env = s.local, append(cmd.Env, "LC_ALL=C.UTF-8")
	run(t, cmd)
	outcomes := make([]shellOutcome, len(s.lines))
	for i, line := range s.lines {
		name := filepath.Join(out, strconv.Itoa(i))
		outcomes[i] = s.outcome(line, readText(t, name+".out"), readText(t, name+".err"), readText(t, name+".code"))
	}
	return outcomes
}

func (s *shellScript) runHyrax(t *testing.T) []shellOutcome {
	s.reset(t)
	outcomes := make([]shellOutcome, len(s.lines))
	for i, line := range s.lines {
		var stdout, stderr bytes.Buffer
		cmd := s.server.Hyrax(s.arguments(line)...)
		cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.local, strings.NewReader(shellStdin), &stdout, &stderr
		if err := cmd.Run(); cmd.ProcessState == nil {
			t.Fatal(err)
		}
		outcomes[i] = s.outcome(line, stdout.String(), stderr.String(), strconv.Itoa(cmd.ProcessState.ExitCode()))
	}
	return outcomes
}

// shellNoise is what may differ between runs and clusters, for the commands that fit a pattern.
var shellNoise = []struct{ command, noise, instead string }{
	{``, `\d{4}-\d\d-\d\d \d\d:\d\d([^:]|$)`, "TIME$1"},
	{``, `(?m)^(Moved: |Connecting to namenode).*\n`, ""}, // Apache logs the first, and its log is off here
	{``, `(?s)(Usage: (hadoop|hyrax) fs \[generic options\]\n|Usage: h\w+ dfsadmin).*`, ""},
	{``, `Usage: hadoop fs`, "Usage: hyrax fs"},
	{`Trash`, `\d{12}`, "CHECKPOINT"},
	{`^-truncate -w`, `Waiting for .*\n`, ""},
	{`^-setfacl`, `( Path: \S+)+`, "$1"}, // Apache says it twice
	{`^dfsadmin -setQuota`, `Directory does not`, "File does not"},
	{`^-df`, `[ \d]+`, " "},
	{`^fsck`, `(?m)^FSCK (started|ended).*$`, "FSCK $1"},
	{`^fsck`, `BP-\S+:blk_\d+_\d+|,[-\w]+,DISK`, "ID"},
	{`^dfsadmin -(report|print)`, ` \((localhost|127\.[\d.]+)\)|(Hostname|Last contact|Last Block Report): .*`, "$2"},
	{`^dfsadmin -report`, `[\d.]+( [KMGT]?B)?`, "N"},
}

func (s *shellScript) outcome(line, stdout, stderr, code string) shellOutcome {
	if !utf8.ValidString(stdout) {
		stdout = fmt.Sprintf("%d bytes, %x", len(stdout), sha256.Sum256([]byte(stdout)))
	}
	plain := func(text string) string {
		text = strings.ReplaceAll(text, s.uri, "$URI")
		for _, rule := range shellNoise {
			if regexp.MustCompile(rule.command).MatchString(line) {
				text = regexp.MustCompile(rule.noise).ReplaceAllString(text, rule.instead)
			}
		}
		return text
	}
	// Hyrax lists names that are not ASCII last, and Apache first. Apache's shell prints attributes in the order of a hash table.
	if stdout = plain(stdout); strings.Contains(stdout, "中") || strings.HasPrefix(line, "-getfattr -d") {
		stdout = sortLines(stdout)
	}
	return shellOutcome{line, stdout, plain(stderr), code}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeText(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
