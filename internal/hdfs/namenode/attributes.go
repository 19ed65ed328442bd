package namenode

import (
	"strings"

	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func (s *service) serveAttributes() {
	serve(s, s.handlers, pb.SetPermission, (*call).setPermission)
	serve(s, s.handlers, pb.SetOwner, (*call).setOwner)
	serve(s, s.handlers, pb.SetTimes, (*call).setTimes)
	serve(s, s.handlers, pb.SetReplication, (*call).setReplication)
	serve(s, s.handlers, pb.CheckAccess, (*call).checkAccess)
	serve(s, s.handlers, pb.GetACLStatus, (*call).getACLStatus)
	serveACLEdit(s, pb.SetACL, acl.Replace)
	serveACLEdit(s, pb.ModifyACLEntries, acl.Modify)
	serveACLEdit(s, pb.RemoveACLEntries, acl.Remove)
	serveACLEdit(s, pb.RemoveDefaultACL, acl.RemoveDefaults)
	serveACLEdit(s, pb.RemoveACL, acl.RemoveAll)
	serve(s, s.handlers, pb.SetXAttr, (*call).setXAttr)
	serve(s, s.handlers, pb.RemoveXAttr, (*call).removeXAttr)
	serve(s, s.handlers, pb.GetXAttrs, (*call).getXAttrs)
	serve(s, s.handlers, pb.ListXAttrs, (*call).listXAttrs)
	serve(s, s.handlers, pb.SetQuota, (*call).setQuota)
	serve(s, s.handlers, pb.GetQuotaUsage, (*call).getQuotaUsage)
	serve(s, s.handlers, pb.GetContentSummary, (*call).getContentSummary)
}

func modeOf(p *pb.FsPermissionProto) access.Mode { return access.Mode(p.GetPerm()) & access.AllModes }

func permissionOf(masked, unmasked *pb.FsPermissionProto) namespace.Permission {
	return namespace.Permission{Mode: modeOf(masked), Umask: modeOf(unmasked) &^ modeOf(masked)}
}

func (c *call) setPermission(r *pb.SetPermissionRequestProto) (*pb.SetPermissionResponseProto, error) {
	_, err := c.submit(&namespace.SetMode{Path: r.GetSrc(), Mode: modeOf(r.GetPermission())})
	return nil, err
}

func (c *call) setOwner(r *pb.SetOwnerRequestProto) (*pb.SetOwnerResponseProto, error) {
	_, err := c.submit(&namespace.SetOwner{Path: r.GetSrc(), Owner: r.GetUsername(), Group: r.GetGroupname()})
	return nil, err
}

func (c *call) setTimes(r *pb.SetTimesRequestProto) (*pb.SetTimesResponseProto, error) {
	_, err := c.submit(&namespace.SetTimes{Path: r.GetSrc(), ModTime: int64(r.GetMtime()), AccessTime: int64(r.GetAtime())})
	return nil, err
}

func (c *call) setReplication(r *pb.SetReplicationRequestProto) (*pb.SetReplicationResponseProto, error) {
	_, err := c.submit(&namespace.SetReplication{Path: r.GetSrc(), Replication: int64(int32(r.GetReplication()))})
	result, err := asResult(err, namespace.NotFound)
	return &pb.SetReplicationResponseProto{Result: result}, err
}

func (c *call) checkAccess(r *pb.CheckAccessRequestProto) (*pb.CheckAccessResponseProto, error) {
	_, err := c.access(r.GetPath(), access.Right(r.GetMode())&access.All)
	return nil, err
}

func (c *call) getACLStatus(r *pb.GetAclStatusRequestProto) (*pb.GetAclStatusResponseProto, error) {
	n, err := c.stat(r.GetSrc())
	return &pb.GetAclStatusResponseProto{Result: &pb.AclStatusProto{
		Owner: &n.Owner, Group: &n.Group, Sticky: new(n.Mode&access.Sticky != 0), Entries: pb.FromACL(n.ACL), Permission: &pb.FsPermissionProto{Perm: new(uint32(n.Mode))},
	}}, err
}

func serveACLEdit[Req, Resp any, Request interface {
	*Req
	GetSrc() string
}](s *service, method rpc.Method[Req, Resp], edit acl.Edit) {
	serve(s, s.handlers, method, func(c *call, r *Req) (_ *Resp, err error) {
		command := &namespace.EditACL{Path: Request(r).GetSrc(), Edit: edit}
		if spec, given := any(r).(interface{ GetAclSpec() []*pb.AclEntryProto }); given {
			if len(spec.GetAclSpec()) > 2*acl.MaxEntries {
				return nil, &acl.InvalidError{Reason: "too many entries were given."}
			}
			command.Entries, err = pb.ToACL(spec.GetAclSpec())
		}
		if err == nil {
			_, err = c.submit(command)
		}
		return nil, err
	})
}

func (c *call) setXAttr(r *pb.SetXAttrRequestProto) (*pb.SetXAttrResponseProto, error) {
	_, err := c.submit(&namespace.SetXAttr{
		Path: r.GetSrc(),
		Name: r.GetXAttr().FullName(), Value: string(r.GetXAttr().GetValue()), Bare: r.GetXAttr().GetValue() == nil,
		MayCreate: r.GetFlag()&uint32(pb.XAttrSetFlagProto_XATTR_CREATE) != 0, MayReplace: r.GetFlag()&uint32(pb.XAttrSetFlagProto_XATTR_REPLACE) != 0,
	})
	return nil, err
}

func (c *call) removeXAttr(r *pb.RemoveXAttrRequestProto) (*pb.RemoveXAttrResponseProto, error) {
	_, err := c.submit(&namespace.SetXAttr{Path: r.GetSrc(), Name: r.GetXAttr().FullName(), Remove: true})
	return nil, err
}

func (c *call) xattrs(path string, wanted []*pb.XAttrProto, withValues bool) (found []*pb.XAttrProto, err error) {
	var names []string
	for _, x := range wanted {
		names = append(names, x.FullName())
	}
	err = c.read(func(v namespace.View) error {
		all, err := v.XAttrs(path, names)
		for _, x := range all {
			attribute := pb.NamedXAttr(x.Name) // no other name is stored
			if withValues && !x.Bare {
				attribute.Value = append([]byte{}, x.Value...)
			}
			found = append(found, attribute)
		}
		return err
	})
	return found, err
}

func (c *call) getXAttrs(r *pb.GetXAttrsRequestProto) (*pb.GetXAttrsResponseProto, error) {
	found, err := c.xattrs(r.GetSrc(), r.GetXAttrs(), true)
	return &pb.GetXAttrsResponseProto{XAttrs: found}, err
}

func (c *call) listXAttrs(r *pb.ListXAttrsRequestProto) (*pb.ListXAttrsResponseProto, error) {
	found, err := c.xattrs(r.GetSrc(), nil, false)
	return &pb.ListXAttrsResponseProto{XAttrs: found}, err
}

func (c *call) setQuota(r *pb.SetQuotaRequestProto) (*pb.SetQuotaResponseProto, error) {
	if r.StorageType != nil {
		return nil, rpc.Errorf(classUnsupported, "Hyrax does not serve quotas by storage type; leave out -storageType")
	}
	_, err := c.submit(&namespace.SetQuota{Path: r.GetPath(), Names: int64(r.GetNamespaceQuota()), Space: int64(r.GetStoragespaceQuota())})
	return nil, err
}

func (c *call) summarize(path string) (usage namespace.Usage, quota namespace.Quota, err error) {
	err = c.read(func(v namespace.View) error {
		inode, err := v.Summarize(path, c.ctx.Err)
		usage, quota = inode.Usage(), inode.Quota()
		return err
	})
	if quota.Names == namespace.NoQuota && strings.Trim(path, "/") == "" {
		quota.Names = namespace.KeepQuota // as Apache shows the root's
	}
	return usage, quota, err
}

func (c *call) getContentSummary(r *pb.GetContentSummaryRequestProto) (*pb.GetContentSummaryResponseProto, error) {
	usage, quota, err := c.summarize(r.GetPath())
	return &pb.GetContentSummaryResponseProto{Summary: &pb.ContentSummaryProto{
		Length: new(uint64(usage.Length)), FileCount: new(uint64(usage.Files)), DirectoryCount: new(uint64(usage.Directories)),
		SpaceConsumed: new(uint64(usage.Space)), Quota: new(uint64(quota.Names)), SpaceQuota: new(uint64(quota.Space)),
	}}, err
}

func (c *call) getQuotaUsage(r *pb.GetQuotaUsageRequestProto) (*pb.GetQuotaUsageResponseProto, error) {
	usage, quota, err := c.summarize(r.GetPath())
	return &pb.GetQuotaUsageResponseProto{Usage: &pb.QuotaUsageProto{
		FileAndDirectoryCount: new(uint64(usage.Names())), SpaceConsumed: new(uint64(usage.Space)), Quota: new(uint64(quota.Names)), SpaceQuota: new(uint64(quota.Space)),
	}}, err
}
