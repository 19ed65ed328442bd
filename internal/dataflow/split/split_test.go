package split

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
)

func TestCut(t *testing.T) {
	on := func(node string) []hdfs.Replica { return []hdfs.Replica{{Node: node}} }
	files := []File{
		{Size: 210, BlockSize: 100, Blocks: []hdfs.Block{{Length: 100, Replicas: on("a")}, {Offset: 100, Length: 100, Replicas: on("b")}, {Offset: 200, Length: 10}}},
		{BlockSize: 100},
		{Path: "whole", Size: 150, BlockSize: 100},
	}
	for _, c := range []struct {
		rule     Rule
		settings conf.Settings
		want     string
	}{
		{ByBlock, nil, "{0 0 100 [a]} {0 100 110 [b]}"},
		{ByBlock, conf.Settings{maxSizeKey: "90"}, "{0 0 90 [a]} {0 90 90 [a]} {0 180 30 [b]}"},
		{ByBlock, conf.Settings{minSizeKey: "1k"}, "{0 0 210 [a]}"},
		{ByMaps, conf.Settings{"mapreduce.job.maps": "5"}, "{0 0 72 [a]} {0 72 72 [a]} {0 144 66 [b]}"},
	} {
		splits, err := Cut(files, c.rule, c.settings, func(f File) bool { return f.Path == "whole" })
		if want := "[" + c.want + " {1 0 0 []} {2 0 150 []}]"; fmt.Sprint(splits) != want || err != nil {
			t.Errorf("%v: got %v, %v; want %s", c.settings, splits, err, want)
		}
	}
}

func TestPackByPlace(t *testing.T) {
	var files []File
	for _, nodes := range []string{"a", "c", "b", "ac", "b", "c"} {
		block := hdfs.Block{Length: 1}
		for _, node := range nodes {
			block.Replicas = append(block.Replicas, hdfs.Replica{Node: string(node), Rack: fmt.Sprint(node == 'b')})
		}
		files = append(files, File{Size: 1, BlockSize: 1, Blocks: []hdfs.Block{block}})
	}
	settings := conf.Settings{maxSizeKey: fmt.Sprint(2 * (openCost + 1))}
	splits, _ := Cut(files, ByBlock, settings, func(File) bool { return false })
	packs, err := Pack(ByPlace(files, splits), 1, settings)
	got := ""
	for _, pack := range packs {
		got += fmt.Sprint(len(pack), pack[0].File, Holders(pack), " ")
	}
	if want := "2 0 [a c] 2 1 [c] 2 2 [b] "; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestListLocal(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"in/a", "in/_SUCCESS", "in/.a.crc", "in/_logs/x", "in/day/b"} {
		if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, nil, 0o600) != nil {
			t.Fatal("cannot write", name)
		}
	}
	for _, c := range []struct{ pattern, setting, want string }{
		{"file:in/*", "", "a b "},
		{"in", recursiveKey, "a b "},
		{"in", ignoreDirsKey, "a "},
		{"in", "", "add -D " + recursiveKey},
		{"in/_SUCCESS", "", "is hidden"},
		{"in/z*", "", "does not exist"},
	} {
		files, err := List(nil, []string{c.pattern}, conf.Settings{c.setting: "true"}, false)
		got := ""
		for _, file := range files {
			got += filepath.Base(file.Path) + " "
		}
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s with %s: got %q, %v; want %q", c.pattern, c.setting, got, err, c.want)
		}
	}
}
