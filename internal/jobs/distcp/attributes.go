package distcp

import (
	"cmp"
	"io/fs"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
)

// A file may also be a directory.
type file struct {
	client *hdfs.Client
	*hdfs.FileInfo
}

func (o options) keepsAccess() bool { return o.keeps('p') || o.keeps('a') }

// keepAttributes gives a copy those of its source that can be set afterwards. The owner comes last, since the others need it.
func (o options) keepAttributes(from, to file) error {
	const modeBits = fs.ModePerm | fs.ModeSticky
	name, owner, group := to.Path(), "", ""
	if o.keeps('u') && from.Owner() != to.Owner() {
		owner = from.Owner()
	}
	if o.keeps('g') && from.Group() != to.Group() {
		group = from.Group()
	}
	for _, step := range []struct {
		needed bool
		take   func() error
	}{
		{o.keeps('x'), func() error { return copyXAttrs(from, to) }},
		{o.keeps('r') && !to.IsDir() && from.Replication() != to.Replication(), func() error { return to.client.SetReplication(name, from.Replication()) }},
		{o.keeps('t'), func() error { return to.client.Chtimes(name, from.AccessTime(), from.ModTime()) }},
		{o.keeps('a') && (from.HasACL() || to.HasACL()), func() error { return copyACL(from, to) }},
		{o.keepsAccess() && (from.Mode()&modeBits != to.Mode()&modeBits || to.HasACL()), func() error { return to.client.Chmod(name, from.Mode()&modeBits) }},
		{cmp.Or(owner, group) != "", func() error { return to.client.Chown(name, owner, group) }},
	} {
		if step.needed {
			if err := step.take(); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyXAttrs(from, to file) error {
	attributes, err := from.client.XAttrs(from.Path())
	for i := 0; i < len(attributes) && err == nil; i++ {
		err = to.client.SetXAttr(to.Path(), attributes[i], 0)
	}
	return err
}

func copyACL(from, to file) error {
	list, err := from.client.ACL(from.Path())
	if err == nil && to.HasACL() {
		err = to.client.RemoveACL(to.Path()) // SetACL would keep default entries where the source has none
	}
	if err != nil || len(list.Entries) == 0 {
		return err
	}
	return to.client.SetACL(to.Path(), acl.List{Mode: uint16(list.Mode.Perm()), Extra: list.Entries}.Entries())
}
