//go:build compat

package compat

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/clienttest"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// distCpCases copy from /s to @, which holds dir/one/a, dir/a, dir/extra/x and file.
var distCpCases = []string{
	"/s/one @/new/deep", "/s/one @/dir", "/s/one /s/two @/new", "/s/*/a @/dir/extra", "/s/one/a @/dir", "/s/one/a @/file", "/s/one/e @/new",
	"-overwrite /s/one /s/two @/dir", "-update -delete /s/one @/dir", "-update -delete /s/one/a @/dir", "-update /s/one/a /s/two @/new",
	"-p /s/one @/new", "-pp -update /s/one @/dir", "-pugp /s/one @/dir", "-atomic /s/one @/new", "-f /list @/new",
}

// describeTree gives what DistCp decides about each path. Times are those of the source, or not.
func describeTree(t *testing.T, client *hdfs.Client, dir string) (lines []string) {
	succeed(t, fs.WalkDir(client.FS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		info, statErr := client.Stat(dir + "/" + name)
		succeed(t, statErr)
		content, _ := client.ReadFile(info.Path())
		lines = append(lines, fmt.Sprintln(name, info.Mode(), info.Owner(), info.Replication(), info.ModTime().Year() == 2001, string(content)))
		return err
	}))
	return lines
}

const mapFileKeys = 20_000

func mapFileRecord(n int) (key, value string) {
	return fmt.Sprintf("%06d", n), strings.Repeat(fmt.Sprint(n, "."), 50)
}

// Apache's side of all three runs in one JVM, against Hyrax's HDFS.
func TestDistCpMapFilesAndPiMatchApache(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes Apache half a minute")
	}
	p := startJobPair(t)
	client := connectHDFS(t, "127.0.0.1")
	hyrax := func(line string) string { return run(t, p.server.Hyrax(strings.Fields(line)...)) }
	for name, content := range map[string]string{"/s/one/a": "1", "/s/one/d/_b": "2", "/s/two/c": "", "/list": "/s/one/a\n/s/two\n"} {
		succeed(t, client.WriteFile(name, []byte(content)))
	}
	for _, change := range []string{"-mkdir /s/one/e", "-chmod -R 710 /s/one", "-chown ann /s/one/a /s/one/d", "-setrep 2 /s/one/a", "-touch -t 20010909:010101 /s/one/a /s/one/d /s/one"} {
		hyrax("fs " + change)
	}
	script := []string{"pi 3 100003"}
	for i, c := range distCpCases {
		for _, name := range []string{"dir/one/a", "dir/a", "dir/extra/x", "file"} {
			succeed(t, client.WriteFile(fmt.Sprintf("/apache/%d/%s", i, name), []byte("9")))
			succeed(t, client.WriteFile(fmt.Sprintf("/hyrax/%d/%s", i, name), []byte("9")))
		}
		hyrax("job distcp " + strings.ReplaceAll(c, "@", fmt.Sprint("/hyrax/", i)))
		script = append(script, "distcp -m 1 "+strings.ReplaceAll(c, "@", fmt.Sprint("/apache/", i)))
	}

	var records strings.Builder
	for n := range mapFileKeys {
		key, value := mapFileRecord(n)
		fmt.Fprintf(&records, "%s\t%s\n", key, value)
	}
	succeed(t, client.WriteFile("/records", []byte(records.String())))
	kinds := []string{"NONE", "RECORD", "BLOCK"}
	for _, kind := range kinds {
		hyrax("job streaming -Dmapred.output.compress=true -Dmapred.output.compression.type=" + kind +
			" -input /records -mapper cat -numReduceTasks 2 -outputformat org.apache.hadoop.mapred.MapFileOutputFormat -output /ours/" + kind)
		script = append(script, fmt.Sprintf("get /ours/%s %d", kind, mapFileKeys), fmt.Sprintf("write /theirs/%s %d %[1]s", kind, mapFileKeys))
	}

	p.write("script", strings.Join(script, "\n"))
	printed := run(t, p.server.Hadoop("testdata/JobsInOne.java", "file:"+p.path("conf/core-site.xml"), p.path("script")))
	for line := range strings.Lines(hyrax("job pi 3 100003")) {
		if !strings.Contains(printed, line) {
			t.Errorf("pi printed %q, and Apache's\n%s", line, printed)
		}
	}
	for i, c := range distCpCases {
		if got, want := describeTree(t, client, fmt.Sprint("/hyrax/", i)), describeTree(t, client, fmt.Sprint("/apache/", i)); !slices.Equal(got, want) {
			t.Errorf("distcp %s made\n%s\nand Apache's\n%s", c, got, want)
		}
	}
	for _, kind := range kinds {
		checkMapFile(t, client.FS("/theirs/"+kind))
	}
	if hyrax("fs -text /theirs/BLOCK/data") != records.String() {
		t.Error("fs -text gives other records")
	}
}

func checkMapFile(t *testing.T, dir fs.FS) {
	files, err := mapreduce.OpenMapFiles[string, string](dir)
	succeed(t, err)
	defer files.Close()
	for n := mapFileKeys; n >= 0; n -= 1000 {
		key, want := mapFileRecord(n)
		if got, found, err := files.Get(key); err != nil || found != (n < mapFileKeys) || found && got != want {
			t.Errorf("%s has %.20q, %v, %v", key, got, found, err)
		}
	}
}

// checkDistCp copies a tree from a running Apache cluster and back, through a Hyrax node beside it.
func checkDistCp(t *testing.T, apache *hdfs.Client) {
	server, err := harness.StartHyrax(filepath.Join(t.TempDir(), "hyrax"), "--listen", "127.0.0.2")
	succeed(t, err)
	defer server.Stop()
	distCp := func(args string) string {
		output, err := server.Hyrax(strings.Fields("job distcp " + args)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", args, err, output)
		}
		return string(output)
	}
	w, err := apache.CreateWith("/there/d/large", hdfs.CreateOptions{BlockSize: 1 << 20, Perm: 0o600})
	succeed(t, err)
	_, err = w.Write(clienttest.Data(2<<20 + 5))
	succeed(t, errors.Join(err, w.Close(), apache.WriteFile("/there/small", []byte("x")), apache.WriteFile("/again/extra", nil)))
	const theirs = "hdfs://127.0.0.1:8020"
	distCp("-pp " + theirs + "/there /here")
	distCp("-Ddfs.replication=1 -pp -update -delete /here " + theirs + "/again")
	if !slices.Equal(describeTree(t, apache, "/again"), describeTree(t, apache, "/there")) {
		t.Error("the tree has changed on its way")
	}
	if output := distCp("-update " + theirs + "/there /here"); !strings.Contains(output, "Files Skipped=2") {
		t.Errorf("equal files in other blocks were copied again:\n%s", output)
	}
}
