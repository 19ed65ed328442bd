package hdfspb

import (
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
)

// ACLBit in a permission tells clients before 3.0 that there is an ACL.
const ACLBit = 1 << 12

// FromACL puts entries in their wire form.
func FromACL(entries []acl.Entry) (wire []*AclEntryProto) {
	for _, e := range entries {
		w := &AclEntryProto{
			Type: new(AclEntryProto_AclEntryTypeProto(e.Kind)), Permissions: new(AclEntryProto_FsActionProto(e.Rights)), Scope: AclEntryProto_ACCESS.Enum(),
		}
		if e.Default {
			w.Scope = AclEntryProto_DEFAULT.Enum()
		}
		if e.Name != "" {
			w.Name = &e.Name
		}
		wire = append(wire, w)
	}
	return wire
}

// ToACL reverses FromACL.
func ToACL(wire []*AclEntryProto) (entries []acl.Entry, err error) {
	for _, w := range wire {
		if uint32(w.GetType()) > uint32(acl.Other) || uint32(w.GetPermissions()) > 7 || uint32(w.GetScope()) > 1 {
			return nil, fmt.Errorf("an ACL entry has the unknown type %d, scope %d or permissions %d", w.GetType(), w.GetScope(), w.GetPermissions())
		}
		entries = append(entries, acl.Entry{
			Default: w.GetScope() == AclEntryProto_DEFAULT, Kind: acl.Kind(w.GetType()), Name: w.GetName(), Rights: acl.Rights(w.GetPermissions()),
		})
	}
	return entries, nil
}
