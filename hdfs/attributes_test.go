package hdfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
)

func TestAttributesAndQuotas(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{})
	c, ann := connect(t, cluster, ""), connect(t, cluster, "ann")
	entries, err := hdfs.ParseACL("user:ann:r-x")
	must(t, err, c.Mkdir("/d", 0o700), c.ModifyACL("/d", entries), c.WriteFile("/d/a", []byte("12")), c.WriteFile("/d/b", nil),
		c.SetXAttr("/d", hdfs.XAttr{Name: "USER.k", Value: []byte("v")}, hdfs.XAttrCreate), c.SetReplication("/d/a", 2),
		c.SetQuota("/d", hdfs.Quota{Names: 3, Space: hdfs.KeepQuota}), ann.Access("/d", hdfs.MayRead|hdfs.MayExecute))

	list, listErr := c.ACL("/d")
	names, namesErr := ann.ListXAttrs("/d")
	limit, used, quotaErr := c.QuotaUsage("/d")
	closed, leaseErr := c.RecoverLease("/d/a")
	must(t, listErr, namesErr, quotaErr, leaseErr)
	got := fmt.Sprint(list.Mode, list.Entries, names, limit, used, closed)
	for entry, err := range ann.Entries("/d", "a") {
		must(t, err)
		got += " " + entry.Path()
	}
	if want := "-rwxr-x--- [user:ann:r-x group::---] [user.k] {3 -1} {3 4} true /d/b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for want, err := range map[error]error{
		fs.ErrPermission: ann.Access("/d", hdfs.MayWrite), hdfs.ErrQuota: c.Mkdir("/d/c", 0o777), syscall.EISDIR: c.SetReplication("/d", 1),
		fs.ErrNotExist: c.SetReplication("/none", 1), fs.ErrInvalid: c.RemoveXAttr("/d", "k"),
	} {
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
