package locate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/datadir"
)

func confDir(t *testing.T, settings conf.Settings) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "core-site.xml"), settings.XML(), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestFind(t *testing.T) {
	data := t.TempDir()
	ha := confDir(t, conf.Settings{
		"fs.defaultFS": "hdfs://prod", "dfs.ha.namenodes.prod": "a, b", "dfs.ha.namenodes.broken": "a",
		"dfs.namenode.rpc-address.prod.a": "one:1", "dfs.namenode.rpc-address.prod.b": "two:2",
	})
	for name, c := range map[string]struct {
		options          Options
		variable, conf   string
		addresses, error string
	}{
		"nothing set":       {addresses: datadir.Socket(data)},
		"settings":          {conf: ha, addresses: "one:1 two:2"},
		"variable":          {variable: "host", conf: ha, addresses: "host:8020"},
		"generic option":    {options: Options{Settings: conf.Settings{"fs.defaultFS": "HDFS://fs:9/"}}, variable: "host", addresses: "fs:9"},
		"flag":              {options: Options{Cluster: "a:1, ::1,[::2]:3"}, variable: "host", addresses: "a:1 [::1]:8020 [::2]:3"},
		"another scheme":    {variable: "s3a://bucket", error: "does not name an HDFS cluster"},
		"no address":        {variable: "hdfs://broken", conf: ha, error: "dfs.namenode.rpc-address.broken.a"},
		"missing settings":  {conf: filepath.Join(data, "absent"), error: "cannot read HADOOP_CONF_DIR"},
		"no default system": {conf: confDir(t, nil), error: "sets no fs.defaultFS"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("HYRAX_DATA", data)
			t.Setenv("HYRAX_CLUSTER", c.variable)
			t.Setenv("HADOOP_CONF_DIR", c.conf)
			got, err := Find(t.Context(), c.options)
			if c.error != "" {
				if err == nil || !strings.Contains(err.Error(), c.error) {
					t.Fatalf("got %v, want %q", err, c.error)
				}
				return
			}
			if err != nil || !slices.Equal(got.addresses, strings.Fields(c.addresses)) {
				t.Fatalf("got %+v, %v", got, err)
			}
			if named := name != "nothing set"; named == got.mayEmbed {
				t.Errorf("only the default directory may go embedded, and must: %+v", got)
			}
		})
	}
}
