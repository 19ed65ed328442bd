//go:build unix

package topology

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func script(t *testing.T, body string) *Script {
	name := filepath.Join(t.TempDir(), "rack script")
	if err := os.WriteFile(name, []byte("#!/bin/sh\n"+body), 0o755); err != nil {
		t.Fatal(err)
	}
	return New(name)
}

func TestAnswersAreKeptAndHostsStayText(t *testing.T) {
	s := script(t, `printf '%s\n' "$1" >>"$0.log"; printf 'row1/rack2/ \r\n'`)
	for _, host := range []string{"10.0.0.1", "a b; $HOME", "10.0.0.1"} {
		if rack := s.Rack(t.Context(), host); rack != "/row1/rack2" {
			t.Errorf("%s is in %q", host, rack)
		}
	}
	if log, _ := os.ReadFile(s.path + ".log"); string(log) != "10.0.0.1\na b; $HOME\n" {
		t.Errorf("the script was given %q", log)
	}
}

func TestFailures(t *testing.T) {
	for body, want := range map[string]string{
		"echo broken >&2; exit 3": "exit status 3 broken", "echo /a /b": "not one rack", "": "not one rack", "echo /": "is not a rack",
		"exec sleep 600": "no answer within",
	} {
		s := script(t, body)
		if strings.Contains(body, "sleep") {
			s.limit = 50 * time.Millisecond
		}
		if _, err := s.Ask(t.Context(), "host"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", body, err, want)
		}
		if rack := s.Rack(t.Context(), "host"); rack != "" {
			t.Errorf("%q gave the rack %q", body, rack)
		}
	}
}
