package site

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/hyrax-data/hyrax/internal/conf"
)

func settingsOf(lines string) conf.Settings {
	settings := conf.Settings{}
	for line := range strings.Lines(lines) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings.Set(key, value)
	}
	return settings
}

// TestRead takes KEY=VALUE lines, and shows the fields that they change.
func TestRead(t *testing.T) {
	read := func(lines string) (Files, string, error) {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "core-site.xml"), settingsOf(lines).XML(), 0o644); err != nil {
			t.Fatal(err)
		}
		files, err := Read(dir)
		files.Dir, files.All = "", nil // they only repeat the input
		return files, dir, err
	}
	usual, _, _ := read("")
	if !reflect.DeepEqual(usual.Settings, Default) {
		t.Errorf("no settings give %+v", usual)
	}
	datadriven.RunTest(t, "testdata/read", func(_ *testing.T, d *datadriven.TestData) (out string) {
		files, dir, err := read(d.Input)
		if err != nil {
			return err.Error()
		}
		for _, field := range reflect.VisibleFields(reflect.TypeFor[Files]())[1:] {
			if got := reflect.ValueOf(files).FieldByIndex(field.Index); fmt.Sprint(got) != fmt.Sprint(reflect.ValueOf(usual).FieldByIndex(field.Index)) {
				out += fmt.Sprintln(field.Name, got)
			}
		}
		return strings.ReplaceAll(out, dir, "CONF")
	})
}

func TestReadHosts(t *testing.T) {
	name := filepath.Join(t.TempDir(), "excludes")
	for _, text := range []string{"a\nb:1 # old\n", "\ufeff# leaving\r\n\r\n A\tB:1\r\n", "\xff\xfea\x00\r\x00b\x00:\x001\x00"} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if hosts, err := ReadHosts(name); err != nil || !slices.Equal(hosts, []string{"a", "b:1"}) {
			t.Errorf("%q gives %q, %v", text, hosts, err)
		}
	}
	if hosts, err := parseHosts(`[{"hostName": "a"}]`); err == nil {
		t.Errorf("JSON gives %q", hosts)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("fs.default.name=hdfs://a:1\ndfs.data.dir=[SSD]file:///a,/b\nfs.trash.interval=1d\nheartbeat.recheck.interval=9")
	f.Fuzz(func(t *testing.T, text string) {
		if files, err := interpret("/conf", settingsOf(text)); err == nil && (files.DeadAfter <= 0 || files.TrashInterval < 0 || files.ScanPeriod < 0) {
			t.Errorf("%q gives %+v", text, files)
		}
		if hosts, _ := parseHosts(text); slices.Contains(hosts, "") {
			t.Errorf("%q has an empty host", text)
		}
	})
}
