package node_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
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

func TestOnlyACutSinceTheBackupCountsAgainstIt(t *testing.T) {
	c := startCluster(t, 1, nil)
	client := c.client(0)
	extend := func(name, text string) *hdfs.Writer {
		w, err := client.Append(name)
		c.must(err)
		_, err = io.WriteString(w, text)
		c.must(errors.Join(err, w.Sync()))
		return w
	}
	rewrite := func(name string, length int64, text string) {
		_, err := client.Truncate(name, length)
		c.must(errors.Join(err, extend(name, text).Close()))
	}
	for _, name := range []string{"/intact", "/closed", "/open"} {
		c.write(0, name, 1)
	}
	rewrite("/intact", 2, "ntact")
	open := extend("/open", "ed")
	file, err := c.Node(0).Backup(t.Context(), t.TempDir())
	c.must(errors.Join(err, open.Close(), extend("/intact", "more").Close()))
	reader, err := client.Open("/closed")
	c.must(err)
	rewrite("/intact", int64(len("/intact")), "other")
	rewrite("/closed", 2, "XXXXXXXXXX")
	rewrite("/open", 2, "XXXXXXXXXX")
	if got, err := io.ReadAll(reader); err == nil {
		t.Errorf("a reader from before the cut got %q", got)
	}
	c.Stop(0)
	_, err = c.recover(0, node.Recovery{Backup: file})
	c.must(err)
	c.Restart(0)
	client = c.client(0)
	c.expect(0, "/intact")
	_, _ = client.Truncate("/closed", 5) // neither may make the later bytes the file's own
	_, _ = client.RecoverLease("/open")
	for _, name := range []string{"/closed", "/open"} {
		if got, _ := client.ReadFile(name); bytes.Contains(got, []byte("X")) {
			t.Errorf("%s reads as %q", name, got)
		}
	}
}
