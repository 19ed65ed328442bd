package node_test

import (
	"errors"
	"io"
	"testing"

	"github.com/hyrax-data/hyrax/internal/node"
)

func TestARestoredFileNeverGivesLaterBytes(t *testing.T) {
	for survivor, name := range []string{"from the replica that was cut", "from a later copy"} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, 2, nil)
			c.write(0, "/rewritten", 1)
			c.write(0, "/extended", 1)
			file, err := c.Node(survivor).Backup(t.Context(), t.TempDir())
			c.must(err)
			client := c.client(0)
			_, err = client.Truncate("/rewritten", 3)
			c.must(err)
			for _, name := range []string{"/rewritten", "/extended"} {
				w, err := client.Append(name)
				c.must(err)
				_, err = io.WriteString(w, "bytes from after the backup")
				c.must(errors.Join(err, w.Close(), client.SetReplication(name, 2)))
				c.await("a copy", func() bool {
					f, err := client.Open(name)
					c.must(err)
					defer f.Close()
					return len(f.Blocks()[0].Replicas) == 2
				})
			}
			c.Stop(1)
			c.Stop(0)
			_, err = c.recover(survivor, node.Recovery{Backup: file})
			c.must(err)
			c.Restart(survivor)
			client = c.client(survivor)
			c.await("the file that only grew", func() bool {
				got, err := client.ReadFile("/extended")
				return err == nil && string(got) == "/extended"
			})
			if got, err := client.ReadFile("/rewritten"); err == nil {
				t.Errorf("the restored file reads as %q", got)
			}
		})
	}
}
