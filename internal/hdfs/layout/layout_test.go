package layout

import (
	"cmp"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
)

func TestSettingsOverruleDefaults(t *testing.T) {
	hinted := Default
	hinted.DropBehind = true
	got, err := hinted.With(conf.Settings{"dfs.blocksize": "1m", "dfs.checksum.type": "CRC32", "dfs.client.cache.drop.behind.writes": "false"})
	if want := (Layout{1 << 20, 3, checksum.Scheme{Type: checksum.CRC32, Chunk: 512}, false}); got != want || cmp.Or(err, got.Check()) != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestImpossibleLayouts(t *testing.T) {
	for setting, want := range map[string]string{
		"dfs.replication=513": "between 1 and 512", "dfs.blocksize=1000": "multiple of", "dfs.bytes-per-checksum=0": "between 1 and",
		"dfs.checksum.type=NULL": "CRC32C or CRC32", "dfs.replication=many": "whole number",
	} {
		key, value, _ := strings.Cut(setting, "=")
		got, err := Default.With(conf.Settings{key: value})
		if err = cmp.Or(err, got.Check()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", setting, err)
		}
	}
}
