package namenode

import (
	"cmp"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
)

func (c *call) setBalancerBandwidth(r *pb.SetBalancerBandwidthRequestProto) (*pb.SetBalancerBandwidthResponseProto, error) {
	_, err := c.submit(&namespace.SetBandwidth{BytesPerSecond: r.GetBandwidth()})
	return nil, err
}

func (c *call) balance(r *admin.Balance) (*admin.Round, error) {
	if err := c.user.CheckSuper(); err != nil {
		return nil, err
	}
	if !(r.Threshold > 0 && r.Threshold <= 100) || r.Bandwidth < 0 {
		return nil, fmt.Errorf("the threshold must be above 0 and at most 100, and the bandwidth above 0, not %v and %d", r.Threshold, r.Bandwidth)
	}
	bandwidth := r.Bandwidth
	err := c.read(func(v namespace.View) error {
		bandwidth = max(cmp.Or(bandwidth, v.Bandwidth(), c.Site.BalanceBandwidth), 1)
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.fullCensus()
	return c.crew.Balance(r.Threshold/100, bandwidth)
}
