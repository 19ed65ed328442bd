package namespace

import (
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

func aclEntry(c *record.Codec, e *acl.Entry) {
	record.Bool(c, &e.Default)
	record.Number(c, &e.Kind)
	record.String(c, &e.Name)
	record.Number(c, &e.Rights)
}

func (n *Inode) aclList() acl.List { return acl.List{Mode: uint16(n.Mode), Extra: n.ACL} }

func (n *Inode) setACL(list acl.List) { n.Mode, n.ACL = access.Mode(list.Mode), list.Extra }

// EditACL changes the access control list of a path that the user owns.
type EditACL struct {
	Path    string
	Edit    acl.Edit
	Entries []acl.Entry
}

// Fields implements record.Record.
func (r *EditACL) Fields(c *record.Codec) {
	record.String(c, &r.Path)
	record.Number(c, &r.Edit)
	record.List(c, &r.Entries, aclEntry)
}

func (r *EditACL) apply(t *tx) error {
	return t.update(r.Path, func(trail *trail, n *Inode) error {
		if err := t.User.CheckOwner(n.Object, trail.path); err != nil {
			return err
		}
		for _, e := range r.Entries {
			if len(e.Name) > MaxLabel {
				return &acl.InvalidError{Reason: fmt.Sprintf("a name is limited to %d bytes.", MaxLabel)}
			}
		}
		list, err := n.aclList().Change(r.Edit, r.Entries, n.Dir)
		if err != nil {
			return fmt.Errorf("%w Path: %v", err, trail.path)
		}
		n.setACL(list)
		return nil
	})
}
