package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tarOf gives each file its own name as content.
func tarOf(headers ...tar.Header) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range headers {
		if h.Typeflag == 0 {
			h.Size = int64(len(h.Name))
		}
		must(0, w.WriteHeader(&h))
		must(w.Write([]byte(h.Name)[:h.Size]))
	}
	must(0, w.Close())
	return b.Bytes()
}

func zipOf(names ...string) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, name := range names {
		must(io.WriteString(must(w.Create(name)), name))
	}
	must(0, w.Close())
	return b.Bytes()
}

func gzipOf(content []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must(w.Write(content))
	must(0, w.Close())
	return b.Bytes()
}

// unpack uses small limits, and checks that nothing lands beside the directory.
func unpack(t *testing.T, name string, content []byte) (*os.Root, error) {
	parent := t.TempDir()
	must(0, os.Mkdir(parent+"/into", 0o755))
	into := must(os.OpenRoot(parent + "/into"))
	t.Cleanup(func() { _ = into.Close() })
	u := unpacker{into: into, bytesLeft: 100, entriesLeft: 5}
	_, err := u.unpack(name, io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
	if beside := must(os.ReadDir(parent)); len(beside) != 1 {
		t.Errorf("%s wrote outside its directory: %v", name, beside)
	}
	return into, err
}

func TestFormats(t *testing.T) {
	plain := tarOf(tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "a/b"}, tar.Header{Name: "skip"})
	zipped := zipOf("a/b", "skip")
	for name, content := range map[string][]byte{"x.JAR": zipped, "x.zip": zipped, "x.tar": plain, "x.Tar.gz": gzipOf(plain), "x.tgz": gzipOf(plain), "x.gz": nil} {
		into := must(os.OpenRoot(t.TempDir()))
		isArchive, err := Unpack(name, bytes.NewReader(content), int64(len(content)), into, func(entry string) bool { return entry != "skip" })
		got, _ := into.ReadFile("a/b")
		_, skipped := into.Stat("skip")
		if want := content != nil; err != nil || isArchive != want || (string(got) == "a/b") != want || skipped == nil {
			t.Errorf("%s: archive %v, error %v, a/b holds %q, skip: %v", name, isArchive, err, got, skipped)
		}
		must(0, into.Close())
	}
}

func TestLinks(t *testing.T) {
	into, err := unpack(t, "x.tar", tarOf(
		tar.Header{Name: "python", Typeflag: tar.TypeSymlink, Linkname: "/usr/bin/python3"},
		tar.Header{Name: "file", Typeflag: tar.TypeSymlink, Linkname: "../beside"},
		tar.Header{Name: "file"},
		tar.Header{Name: "/again", Typeflag: tar.TypeLink, Linkname: "file"}))
	if err != nil {
		t.Fatal(err)
	}
	if link, again := must(into.Readlink("python")), must(into.ReadFile("again")); link != "/usr/bin/python3" || string(again) != "file" {
		t.Errorf("the link leads to %s, and the hard link holds %q", link, again)
	}
}

func TestRefusals(t *testing.T) {
	damaged := gzipOf(tarOf(tar.Header{Name: "a"}))
	damaged[len(damaged)-6]++
	for _, c := range []struct {
		name    string
		content []byte
		want    string
	}{
		{"x.zip", zipOf("../beside"), "outside the archive"},
		{"x.tar", tarOf(tar.Header{Name: "a", Typeflag: tar.TypeLink, Linkname: "../b"}), "outside the archive"},
		{"x.tar", tarOf(tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "up/beside"}), `"up/beside"`},
		{"x.tar", tarOf(tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}), "no file, directory or link"},
		{"x.zip", zipOf(strings.Repeat("a", 101)), "GiB"},
		{"x.jar", zipOf("a", "b", "c", "d", "e", "f"), "entries"},
		{"x.zip", []byte("text"), "cannot unpack x.zip"},
		{"x.tgz", damaged, "checksum"},
	} {
		if _, err := unpack(t, c.name, c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(zipOf("a/b"))
	f.Add(tarOf(tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "up/b"}))
	f.Fuzz(func(t *testing.T, content []byte) {
		_, _ = unpack(t, "x.zip", content)
		_, _ = unpack(t, "x.tar", content)
	})
}
