package hdfs

import (
	"io/fs"

	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// An ACLEntry gives Rights to the user or group of its Kind and Name, which is empty for the file's own.
// A Default entry is one that a directory passes on. It prints as setfacl takes it.
type ACLEntry = acl.Entry

// Rights is a set of [MayRead], [MayWrite] and [MayExecute].
type Rights = acl.Rights

// The rights.
const (
	MayExecute Rights = 1 << iota
	MayWrite
	MayRead
)

// The kinds of [ACLEntry].
const (
	ACLUser  = acl.User
	ACLGroup = acl.Group
	ACLMask  = acl.Mask
	ACLOther = acl.Other
)

// ParseACL reads entries as setfacl takes them: user:ann:rwx,default:group::r-x.
func ParseACL(spec string) ([]ACLEntry, error) { return acl.Parse(spec, true) }

// An ACL is a path's access control list.
type ACL struct {
	Owner, Group string
	// Mode holds the sticky bit and the permissions. If an entry is not Default, its group bits are the mask.
	Mode fs.FileMode
	// Entries are those that Mode does not show.
	Entries []ACLEntry
}

// ACL returns a path's access control list.
func (c *Client) ACL(name string) (ACL, error) {
	response, err := call(c, "getfacl", name, hdfspb.GetACLStatus, func(abs *string) *hdfspb.GetAclStatusRequestProto {
		return &hdfspb.GetAclStatusRequestProto{Src: abs}
	})
	if err != nil {
		return ACL{}, err
	}
	status := response.GetResult()
	entries, err := hdfspb.ToACL(status.GetEntries())
	list := ACL{Owner: status.GetOwner(), Group: status.GetGroup(), Mode: fileMode(status.GetPermission()), Entries: entries}
	return list, pathError("getfacl", name, err)
}

// SetACL replaces the list. The entries must include the unnamed user, group and other.
func (c *Client) SetACL(name string, entries []ACLEntry) error {
	_, err := call(c, "setfacl", name, hdfspb.SetACL, func(abs *string) *hdfspb.SetAclRequestProto {
		return &hdfspb.SetAclRequestProto{Src: abs, AclSpec: hdfspb.FromACL(entries)}
	})
	return err
}

// ModifyACL adds entries, or changes their rights.
func (c *Client) ModifyACL(name string, entries []ACLEntry) error {
	_, err := call(c, "setfacl", name, hdfspb.ModifyACLEntries, func(abs *string) *hdfspb.ModifyAclEntriesRequestProto {
		return &hdfspb.ModifyAclEntriesRequestProto{Src: abs, AclSpec: hdfspb.FromACL(entries)}
	})
	return err
}

// RemoveACLEntries removes entries, whatever their rights.
func (c *Client) RemoveACLEntries(name string, entries []ACLEntry) error {
	_, err := call(c, "setfacl", name, hdfspb.RemoveACLEntries, func(abs *string) *hdfspb.RemoveAclEntriesRequestProto {
		return &hdfspb.RemoveAclEntriesRequestProto{Src: abs, AclSpec: hdfspb.FromACL(entries)}
	})
	return err
}

// RemoveDefaultACL removes a directory's default entries.
func (c *Client) RemoveDefaultACL(name string) error {
	_, err := call(c, "setfacl", name, hdfspb.RemoveDefaultACL, func(abs *string) *hdfspb.RemoveDefaultAclRequestProto {
		return &hdfspb.RemoveDefaultAclRequestProto{Src: abs}
	})
	return err
}

// RemoveACL leaves only the mode.
func (c *Client) RemoveACL(name string) error {
	_, err := call(c, "setfacl", name, hdfspb.RemoveACL, func(abs *string) *hdfspb.RemoveAclRequestProto {
		return &hdfspb.RemoveAclRequestProto{Src: abs}
	})
	return err
}

// Access returns nil if the user has all of these rights to a path, and else an error that matches [fs.ErrPermission].
func (c *Client) Access(name string, rights Rights) error {
	_, err := call(c, "access", name, hdfspb.CheckAccess, func(abs *string) *hdfspb.CheckAccessRequestProto {
		return &hdfspb.CheckAccessRequestProto{Path: abs, Mode: new(hdfspb.AclEntryProto_FsActionProto(rights & 7))}
	})
	return err
}
