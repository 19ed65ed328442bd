package glob

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"
)

type tree fstest.MapFS

func (t tree) Stat(name string) (fs.FileInfo, error) {
	return fstest.MapFS(t).Stat(path.Join(".", name))
}

func (t tree) ReadDir(name string) (infos []fs.FileInfo, err error) {
	entries, err := fstest.MapFS(t).ReadDir(path.Join(".", name))
	for _, entry := range entries {
		info, _ := entry.Info()
		infos = append(infos, info)
	}
	return infos, err
}

var files = tree{"d/a": {}, "d/ab": {}, "d/b/x": {}, "d/c/x": {}, "d/*": {}, "d/中": {}, "d/a,b": {}, "top": {}}

func TestExpand(t *testing.T) {
	for pattern, want := range map[string]string{
		"a*":           "/d/a /d/a,b /d/ab",
		"?":            "/d/* /d/a /d/b /d/c /d/中",
		"[a-b]":        "/d/a /d/b",
		"[!a-c*]":      "/d/中",
		"[^a-c中]":      "/d/*",
		`\*`:           "/d/*",
		"a,b":          "/d/a,b",
		"{a,{b,ab}}":   "/d/a /d/ab /d/b",
		"{b/x,/top,z}": "/d/b/x /top",
		"*/x":          "/d/b/x /d/c/x",
		"*/*":          "/d/b/x /d/c/x",
		"a/*":          "",
		"none/*":       "",
		"../t?p":       "/top",
		"/":            "/",
	} {
		matches, err := Expand(files, "/d", pattern)
		var got []string
		for _, match := range matches {
			got = append(got, match.Path)
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v; want %q", pattern, got, err, want)
		}
	}
}

func TestMalformedPatterns(t *testing.T) {
	for _, pattern := range []string{"[a", "{a", `a\`, "[[a]", "[z-a]", strings.Repeat("{a/,b/}", 40)} {
		if _, err := Expand(files, "/", pattern); !errors.Is(err, path.ErrBadPattern) {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}

func FuzzExpand(f *testing.F) {
	f.Add(`{a/,[!b]}*\?`)
	f.Fuzz(func(t *testing.T, pattern string) {
		_, _ = Expand(files, "/d", pattern)
		if literal, ok := Literal(Quote(pattern)); utf8.ValidString(pattern) && (!ok || literal != pattern) {
			t.Errorf("%q is quoted as %q", pattern, Quote(pattern))
		}
	})
}
