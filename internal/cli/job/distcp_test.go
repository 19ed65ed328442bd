package job_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
)

type files struct {
	*testing.T
	*hdfs.Client
}

func connect(t *testing.T, cluster string) files {
	client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: cluster})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return files{t, client}
}

func (f files) must(errs ...error) {
	if f.Helper(); errors.Join(errs...) != nil {
		f.Fatal(errs)
	}
}

// put and expect take words such as FILE=CONTENT and EMPTY/.
func (f files) put(words string) {
	for word := range strings.FieldsSeq(words) {
		if name, content, isFile := strings.Cut(word, "="); isFile {
			f.must(f.WriteFile(name, []byte(content)))
		} else {
			f.must(f.MkdirAll(name, 0o777))
		}
	}
}

func (f files) expect(dir, want string) {
	f.Helper()
	var got []string
	_ = fs.WalkDir(f.FS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := f.ReadFile(dir + "/" + name)
			got = append(got, name+"="+string(content))
		} else if inside, _ := f.ReadDir(dir + "/" + name); err == nil && len(inside) == 0 {
			got = append(got, name+"/")
		}
		return err
	})
	if strings.Join(got, " ") != want {
		f.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func TestDistCp(t *testing.T) {
	s := start(t, map[string]string{"list": "\uFEFF/s/one/a\r\n\r\n/s/two\r\n", "blank": "\n"})
	f := connect(t, s.cluster)
	f.put("/s/one/a=1 /s/one/d/_b=2 /s/one/e/ /s/two/c= /s/three/a=3 /t/exists/ /t/file=old")
	const one = "a=1 d/_b=2 e/"
	for _, c := range [][3]string{
		{"/s/one /t/new/deep", "/t/new/deep", one},
		{"/s/one /t/exists", "/t/exists", "one/a=1 one/d/_b=2 one/e/"},
		{"-m 1 /s/{one/d,two} /t/both", "/t/both", "d/_b=2 two/c="},
		{"-overwrite /s/one /s/two /t/merged", "/t/merged", "a=1 c= d/_b=2 e/"},
		{"-f file:list /t/listed", "/t/listed", "a=1 two/c="},
		{"-atomic /s/one /t/atomic/whole", "/t/atomic", "whole/a=1 whole/d/_b=2 whole/e/"},
		{"/s/one/a /t/single/renamed", "/t/single", "renamed=1"},
		{"/s/three/a /t/single", "/t/single", "a=3 renamed=1"},
		{"/s/three/a /t/single/renamed", "/t/single", "a=3 renamed=3"},
		{"/s/one/e /t/empty", "/t/empty", "./"},
	} {
		s.expect("distcp "+c[0], "", 0)
		f.expect(c[1], c[2])
	}

	f.put("/nested/a=outer /nested/d/a=inner /u/one/a=9 /u/one/d/_b=2 /u/one/d/extra=x /u/one/gone/x=x")
	s.expect("distcp /s/one /u", "", 0, "Files Skipped=2")
	s.expect("distcp -update -skipcrccheck /s/one /u/one", "", 0, "Files Skipped=2")
	for line, want := range map[string]string{
		"-update -delete /s/one /s/none /u/one": "/s/none does not exist",
		"-update -delete -f file:blank /u/one":  "names no source",
		"-update -delete /u/one/d /u/one":       "overlaps the target",
		"-update -delete /u/one /u/one/d":       "overlaps the target",
		"-update /nested /nested/d":             "/nested/d/a is to be copied, and also to be replaced",
		"-update /s/one /s/three /u/one":        "would both become a",
		"/s/one /t/file":                        "is a file",
		"-atomic /s/one /u/one":                 "already exists",
		"s3a://bucket/a /u/one":                 "scheme s3a",
		"file:list /u/one":                      "fs -put",
	} {
		s.expect("distcp "+line, "", 1, want)
	}
	for line, want := range map[string]string{"-delete": "needs -update", "-append": "-append is not supported", "-pe": "-pe is not supported", "-m x": "-m x"} {
		s.expect("distcp "+line+" /s/one /u/one", "", 2, want)
	}
	f.expect("/u/one", "a=9 d/_b=2 d/extra=x e/ gone/x=x")
	f.put("/s/one/gone=file")
	s.expect("distcp -D mapreduce.map.maxattempts=1 -update -delete /s/one/gone /u/one", "", 1, "cannot replace a directory")
	f.expect("/u/one", "a=9 d/_b=2 d/extra=x e/ gone/x=x")
	f.must(f.Remove("/s/one/gone"))
	s.expect("distcp -update -delete /s/one /u/one", "", 0, "Files Skipped=1", "Files Copied=1")
	f.expect("/u/one", one)
	f.expect("/nested", "a=outer d/a=inner")

	f.must(f.Chmod("/nested", 0o700))
	s.expect("distcp -update -p /nested /private", "", 0)
	if info, err := f.Stat("/private"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the copy of a private directory is %v, %v", info, err)
	}
}

func TestDistCpBetweenClusters(t *testing.T) {
	s, other := start(t, nil), hyraxtest.Start(t, hyraxtest.Options{}).NodeAddress(0)
	here, there := connect(t, s.cluster), connect(t, other)
	text, when := strings.Repeat("0123456789", 300_000), time.UnixMilli(1e12)
	here.put("/plain/d/f=" + text)
	s.expect("distcp -D dfs.checksum.type=CRC32 -D dfs.bytes-per-checksum=1024 -D dfs.blocksize=1m -D dfs.replication=2 /plain hdfs://"+other+"/s", "", 0)
	entries, _ := hdfs.ParseACL("user:bob:r-x")
	for _, name := range []string{"/s/d/f", "/s/d"} {
		there.must(there.Chmod(name, 0o750), there.Chown(name, "ann", "staff"), there.ModifyACL(name, entries),
			there.SetXAttr(name, hdfs.XAttr{Name: "user.a", Value: []byte("b")}, 0), there.Chtimes(name, when, when))
	}
	s.expect("distcp -p -pax hdfs://"+other+"/s /back", "", 0, "Bytes Copied=3000000")
	here.expect("/back", "d/f="+text)
	describe := func(f files, name string) string {
		info, statErr := f.Stat(name)
		list, aclErr := f.ACL(name)
		attributes, xattrErr := f.XAttrs(name)
		f.must(statErr, aclErr, xattrErr)
		sum, _ := f.Checksum(name)
		return fmt.Sprint(info.Mode(), info.ModTime(), info.BlockSize(), info.Replication(), list, attributes, sum)
	}
	for _, name := range []string{"/d/f", "/d"} {
		if got, want := describe(here, "/back"+name), describe(there, "/s"+name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}

	// Their kinds of checksum differ, so their bytes decide.
	s.expect("distcp -update /back /plain", "", 0, "Files Skipped=1")
	here.put("/plain/d/f=" + strings.Replace(text, "0", "x", 1))
	s.expect("distcp -update /back /plain", "", 0, "Files Copied=1")

	// Ann may list /s/d, but not read all that it holds.
	there.put("/s/d/secret=x /s/locked/ /anns/extra=x")
	there.must(there.Chmod("/s/d/secret", 0o600), there.Chmod("/s/locked", 0o700), there.Chown("/anns", "ann", ""))
	t.Setenv("HADOOP_USER_NAME", "ann")
	s.cluster = other
	s.expect("distcp -i -update -delete /s /anns", "", 1, "/s/locked")
	s.expect("distcp -D mapreduce.map.maxattempts=1 -update -delete /s/d/secret /anns", "", 1, "copying /s/d/secret to /anns/secret")
	there.expect("/anns", "extra=x")
	if stdout, stderr, code := s.run("distcp -i -update /s/d /anns"); code != 0 || !strings.HasPrefix(stdout, "FAIL: /s/d/secret") || !strings.Contains(stderr, "Files Failed=1") {
		t.Errorf("-i gave %q, %q and status %d", stdout, stderr, code)
	}
	there.expect("/anns", "extra=x f="+text)
}
