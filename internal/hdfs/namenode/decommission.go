package namenode

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/site"
)

func (c *call) retire(r *admin.Retire) (*struct{}, error) {
	var nodes []namespace.NodeID
	for _, id := range r.Nodes {
		if _, member := c.Mesh.Member(id); !member {
			return nil, fmt.Errorf("%v is not a node of this cluster; hyrax admin nodes lists them", id)
		}
		nodes = append(nodes, namespace.NodeID(id))
	}
	if r.Undo {
		return nil, c.changeRetiring(&namespace.Retire{Remove: nodes})
	}
	return nil, c.changeRetiring(&namespace.Retire{Add: nodes})
}

// refreshNodes makes the nodes in the exclude file, and only those, the decommissioned ones.
func (c *call) refreshNodes(*pb.RefreshNodesRequestProto) (*pb.RefreshNodesResponseProto, error) {
	if err := c.user.CheckSuper(); err != nil {
		return nil, err
	}
	if c.Site.ExcludeFile == "" {
		return nil, nil
	}
	hosts, err := site.ReadHosts(c.Site.ExcludeFile)
	if err != nil {
		return nil, err
	}
	excluded := c.membersAt(resolve(c.ctx, hosts))
	return nil, c.changeRetiring(&namespace.Retire{Add: excluded, Remove: c.census().Select(func(n *placement.Node) bool { return !slices.Contains(excluded, n.ID) })})
}

func (c *call) changeRetiring(command *namespace.Retire) error {
	c.retiring.Lock()
	defer c.retiring.Unlock()
	for _, member := range c.memberNodes() {
		command.Members = append(command.Members, member.ID)
	}
	own := c.own() // the roster must follow even if the caller leaves
	own.user = c.user
	_, err := own.submit(command)
	return errors.Join(err, own.read(func(v namespace.View) error {
		c.roster.SetRetiring(v.Retiring())
		return nil
	}))
}
