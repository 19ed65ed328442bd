package webhdfs

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/xattr"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func changeACL(change func(*hdfs.Client, string, []acl.Entry) error, withRights bool) operation {
	return func(r *request) (any, error) {
		entries, err := acl.Parse(r.required("aclspec"), withRights)
		if err != nil {
			return nil, rpc.Errorf(classArgument, "%v", err)
		} else if r.err != nil {
			return nil, r.err
		}
		return nil, change(r.client(), r.path, entries)
	}
}

func removeDefaultACL(r *request) (any, error) { return nil, r.client().RemoveDefaultACL(r.path) }

func removeACL(r *request) (any, error) { return nil, r.client().RemoveACL(r.path) }

func getACLStatus(r *request) (any, error) {
	response, err := call(r, pb.GetACLStatus, &pb.GetAclStatusRequestProto{Src: &r.path})
	if err != nil {
		return nil, err
	}
	status := response.GetResult()
	entries, err := pb.ToACL(status.GetEntries())
	return object{"AclStatus": object{
		"owner": status.GetOwner(), "group": status.GetGroup(), "stickyBit": status.GetSticky(),
		"permission": octal(status.GetPermission()), "entries": each(entries, acl.Entry.String),
	}}, err
}

// each converts a list, and never gives nil, which JSON would take for null.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}

func checkAccess(r *request) (any, error) {
	rights, valid := acl.ParseRights(r.required("fsaction"))
	if !valid {
		r.invalid("fsaction", "like rwx or r--")
		return nil, r.err
	}
	return nil, r.client().Access(r.path, rights)
}

func setXAttr(r *request) (any, error) {
	name, flags := r.required("xattr.name"), r.flags("flag", "CREATE", "REPLACE")
	value, err := xattr.Decode(r.Get("xattr.value"))
	if r.required("flag"); err != nil {
		r.invalid("xattr.value", "text, or 0x and hexadecimal, or 0s and base64")
	}
	if r.err != nil {
		return nil, r.err
	}
	var mode hdfs.XAttrMode
	if slices.Contains(flags, "CREATE") {
		mode |= hdfs.XAttrCreate
	}
	if slices.Contains(flags, "REPLACE") {
		mode |= hdfs.XAttrReplace
	}
	return nil, r.client().SetXAttr(r.path, hdfs.XAttr{Name: name, Value: value}, mode)
}

func removeXAttr(r *request) (any, error) {
	name := r.required("xattr.name")
	if r.err != nil {
		return nil, r.err
	}
	return nil, r.client().RemoveXAttr(r.path, name)
}

func getXAttrs(r *request) (any, error) {
	encoding := strings.ToLower(strings.Join(r.flags("encoding", "TEXT", "HEX", "BASE64"), ""))
	if r.err != nil {
		return nil, r.err
	}
	attributes, err := r.client().XAttrs(r.path, r.All("xattr.name")...)
	return object{"XAttrs": each(attributes, func(a hdfs.XAttr) object {
		if len(a.Value) == 0 {
			return object{"name": a.Name, "value": nil}
		}
		return object{"name": a.Name, "value": xattr.Encode(a.Value, encoding)}
	})}, err
}

// listXAttrs answers, as Apache does, with a string that holds a JSON list.
func listXAttrs(r *request) (any, error) {
	names, err := r.client().ListXAttrs(r.path)
	list, _ := json.Marshal(append([]string{}, names...)) // strings always encode
	return object{"XAttrNames": string(list)}, err
}
