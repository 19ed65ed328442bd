package trash_test

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/trash"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
)

type bin = trash.Bin[*hdfs.FileInfo]

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, cluster *nodetest.Cluster, user string) (*hdfs.Client, bin) {
	client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: cluster.Address(), User: user})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client, bin{Tree: client, Root: client.TrashRoot()}
}

func files(t *testing.T, client *hdfs.Client) (names []string) {
	must(t, fs.WalkDir(client.FS(client.TrashRoot()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, regexp.MustCompile(`\d{13}`).ReplaceAllString(name, "+"))
		}
		return err
	}))
	return names
}

func TestNothingInTheTrashIsReplaced(t *testing.T) {
	client, bin := connect(t, nodetest.Start(t, nodetest.Options{}), "ann")
	long := strings.Repeat("n", 255)
	for _, name := range []string{"a", "a", "a", "a/b", long, long} {
		must(t, client.WriteFile("/tmp/"+name, nil))
		_, err := bin.Move("/tmp/"+name, time.UnixMilli(1_800_000_000_000))
		must(t, err)
	}
	want := []string{"a", "a+", "a+", "a+/b", long[:242] + "+", long}
	if got := files(t, client); strings.Join(got, " ") != "Current/tmp/"+strings.Join(want, " Current/tmp/") {
		t.Errorf("the trash holds %q", got)
	}
	if _, err := bin.Move("/user", time.Now()); !errors.Is(err, trash.ErrHoldsTrash) {
		t.Errorf("moving /user: %v", err)
	}
}

func TestDeletesOutraceCheckpoints(t *testing.T) {
	client, bin := connect(t, nodetest.Start(t, nodetest.Options{}), "ann")
	var group errgroup.Group
	for name := range strings.SplitSeq("abcdefgh", "") {
		group.Go(func() error {
			err := client.WriteFile("/tmp/"+name, nil)
			_, moveErr := bin.Move("/tmp/"+name, time.Now())
			return errors.Join(err, moveErr, bin.Checkpoint(time.Now()))
		})
	}
	if must(t, group.Wait()); len(files(t, client)) != 8 {
		t.Errorf("the trash holds %q", files(t, client))
	}
}

func TestOnlyOldCheckpointsAreExpunged(t *testing.T) {
	client, bin := connect(t, nodetest.Start(t, nodetest.Options{}), "ann")
	for _, dir := range []string{"2001010000", "200101000000-1", "200101000001", "209901000000", "Current", "notes"} {
		must(t, client.WriteFile(".Trash/"+dir+"/f", nil))
	}
	must(t, bin.Expunge(time.Date(2020, 1, 1, 0, 0, 0, 0, time.Local)))
	if got := files(t, client); !slices.Equal(got, []string{"200101000001/f", "209901000000/f", "Current/f", "notes/f"}) {
		t.Errorf("the trash holds %q", got)
	}
}

func TestTheLeaderEmptiesEveryTrash(t *testing.T) {
	cluster := nodetest.Start(t, nodetest.Options{Nodes: 3, Configure: func(_ int, config *node.Config) {
		config.Site.TrashInterval, config.Site.TrashCheckpoint = time.Second, 50*time.Millisecond
	}})
	cluster.Kill(0)
	for _, user := range []string{"ann", "bob"} {
		client, bin := connect(t, cluster, user)
		must(t, client.WriteFile("kept", nil), client.WriteFile("dir/gone", nil))
		_, err := bin.Move(client.Abs("dir"), time.Now())
		must(t, err)
		for end := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			if left, err := client.ReadDir(".Trash"); err == nil && len(left) == 0 {
				break
			} else if time.Now().After(end) {
				t.Fatalf("%s's trash still holds %v, %v", user, left, err)
			}
		}
		_, err = client.Stat("kept")
		must(t, err)
	}
}
