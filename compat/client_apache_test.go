//go:build compat

package compat

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/clienttest"
)

func TestClientOnApache(t *testing.T) {
	server := startApache(t, harness.Apache{HDFSOnly: true})
	t.Setenv("HADOOP_CONF_DIR", server.ConfDir)
	t.Setenv("HYRAX_CLUSTER", "")
	connect := func(user string) *hdfs.Client {
		client, err := hdfs.Connect(t.Context(), hdfs.Options{User: user})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	client := connect("")
	clienttest.Run(t, client, connect)
	t.Run("recovery", checkReconnects)
	t.Run("checksums", func(t *testing.T) { checkChecksums(t, server, client, *recordApache) })
	t.Run("distcp", func(t *testing.T) { checkDistCp(t, client) })
	t.Run("WebHDFS", func(t *testing.T) { checkRequests(t, *recordApache) })

	t.Run("a failed append frees its file", func(t *testing.T) {
		succeed(t, client.WriteFile("/log", []byte("old")))
		output, err := server.Hyrax("fs", "-appendToFile", "/proc/self/mem", "/log").CombinedOutput() // which opens, and fails to read
		if closed, _ := client.IsClosed("/log"); err == nil || !closed || !strings.Contains(string(output), "may remain") {
			t.Errorf("got %v and %q, and the file is closed: %v", err, output, closed)
		}
	})

	t.Run("Apache reads what it wrote", func(t *testing.T) {
		data := clienttest.Data(3<<20 + 5)
		if err := client.WriteFile("/ours", data); err != nil {
			t.Fatal(err)
		}
		local := filepath.Join(t.TempDir(), "ours")
		if run(t, server.Hadoop("fs", "-get", "/ours", local)); readText(t, local) != string(data) {
			t.Error("the bytes differ")
		}
	})
}
