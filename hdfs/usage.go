package hdfs

import (
	"math"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// A Quota limits a directory's names, its own included, and the bytes of all replicas under it.
type Quota struct{ Names, Space int64 }

// Special values of a [Quota]'s fields.
const (
	NoQuota   = -1
	KeepQuota = math.MaxInt64 // for SetQuota, which then leaves that limit as it is
)

// SetQuota limits a directory. It is the superuser's call.
func (c *Client) SetQuota(name string, quota Quota) error {
	_, err := call(c, "setquota", name, hdfspb.SetQuota, func(abs *string) *hdfspb.SetQuotaRequestProto {
		return &hdfspb.SetQuotaRequestProto{Path: abs, NamespaceQuota: new(uint64(quota.Names)), StoragespaceQuota: new(uint64(quota.Space))}
	})
	return err
}

// QuotaUsage returns a path's limits and what counts against them.
// As [Client.Summarize] does, it may need the right to list every directory under the path.
func (c *Client) QuotaUsage(name string) (limit, used Quota, err error) {
	response, err := call(c, "quotausage", name, hdfspb.GetQuotaUsage, func(abs *string) *hdfspb.GetQuotaUsageRequestProto {
		return &hdfspb.GetQuotaUsageRequestProto{Path: abs}
	})
	u := response.GetUsage()
	return Quota{int64(u.GetQuota()), int64(u.GetSpaceQuota())}, Quota{int64(u.GetFileAndDirectoryCount()), int64(u.GetSpaceConsumed())}, err
}

// A Summary adds up a file, or a directory and all under it.
type Summary struct {
	Files, Directories int64
	Length             int64 // the sum of the files' lengths
	Space              int64 // the same, counting every replica
	Quota              Quota
}

// Summarize returns a path's content summary.
func (c *Client) Summarize(name string) (Summary, error) {
	response, err := call(c, "summarize", name, hdfspb.GetContentSummary, func(abs *string) *hdfspb.GetContentSummaryRequestProto {
		return &hdfspb.GetContentSummaryRequestProto{Path: abs}
	})
	s := response.GetSummary()
	return Summary{
		Files: int64(s.GetFileCount()), Directories: int64(s.GetDirectoryCount()),
		Length: int64(s.GetLength()), Space: int64(s.GetSpaceConsumed()),
		Quota: Quota{int64(s.GetQuota()), int64(s.GetSpaceQuota())},
	}, err
}

// Usage is the whole cluster's storage, in bytes.
type Usage struct{ Capacity, Used, Free int64 }

// Usage returns the size of the file system.
func (c *Client) Usage() (Usage, error) {
	s, err := call(c, "statfs", "/", hdfspb.GetFsStats, func(*string) *hdfspb.GetFsStatusRequestProto { return &hdfspb.GetFsStatusRequestProto{} })
	return Usage{Capacity: int64(s.GetCapacity()), Used: int64(s.GetUsed()), Free: int64(s.GetRemaining())}, err
}
