package fsshell_test

import (
	"errors"
	"os"
	"testing"
)

func TestMoveFromLocalDeletesOnlyWhatItMoved(t *testing.T) {
	s := newSession(t)
	err := errors.Join(os.Mkdir("real", 0o755), os.WriteFile("real/file", []byte("kept"), 0o644), os.Mkdir("dir", 0o755), os.Symlink("../real", "dir/link"))
	if err != nil {
		t.Fatal(err)
	}
	if got := s.run(t.Context(), nil, "-moveFromLocal dir /tmp") + s.run(t.Context(), nil, "-cat /tmp/dir/link/file"); got != "kept" {
		t.Errorf("got %q", got)
	}
	if got := s.run(t.Context(), nil, "-moveFromLocal -f real/file file:real/file"); got == "" {
		t.Error("a file was moved onto itself")
	}
	_, dirErr := os.Stat("dir")
	if _, fileErr := os.Stat("real/file"); dirErr == nil || fileErr != nil {
		t.Errorf("the directory gives %v, and the file behind its link %v", dirErr, fileErr)
	}
}
