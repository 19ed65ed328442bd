package namenode

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/roster"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
)

const (
	// placementPatience is how long a writer waits when no DataNode at all is alive.
	placementPatience = 3 * time.Second
	// rackPatience is how long a call waits for the topology script.
	rackPatience = 200 * time.Millisecond
)

func (s *service) memberNodes() (nodes []placement.Node) {
	for _, member := range s.Mesh.Members() {
		nodes = append(nodes, placement.Node{ID: namespace.NodeID(member.ID), Rack: member.Location()})
	}
	return nodes
}

func (t *term) census() *placement.Census {
	census, _, _ := t.roster.Census(t.now())
	return census
}

// awaitCensus returns the first census that is enough, or the last once no more nodes can be expected.
func (c *call) awaitCensus(enough func(census *placement.Census, expected bool) bool) (*placement.Census, error) {
	for start := time.Now(); ; {
		census, expected, changed := c.roster.Census(c.now())
		if enough(census, expected) || time.Since(start) > placementPatience {
			return census, nil
		}
		select {
		case <-changed:
		case <-time.After(roster.Grace / 4):
		case <-c.reign.Done():
			return census, replog.ErrNotLeader
		case <-c.ctx.Done():
			return census, c.ctx.Err()
		}
	}
}

// fullCensus waits for the nodes that are about to report to a new leader.
func (c *call) fullCensus() *placement.Census {
	census, _ := c.awaitCensus(func(_ *placement.Census, expected bool) bool { return !expected }) // the call's next step meets the error
	return census
}

// whereabouts returns the client's node, if it is on one, and its rack.
func (c *call) whereabouts() placement.Client {
	remote := c.client.Remote.Addr()
	if !remote.IsValid() || remote.IsLoopback() || remote == c.client.Local.Addr() {
		member, _ := c.Mesh.Member(c.entry)
		return placement.Client{Node: namespace.NodeID(c.entry), Rack: member.Location()}
	}
	host := remote.String()
	for _, member := range c.Mesh.Members() {
		if member.Host == host {
			return placement.Client{Node: namespace.NodeID(member.ID), Rack: member.Location()}
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, rackPatience)
	defer cancel()
	return placement.Client{Rack: c.racks.Rack(ctx, host)}
}

// nodeIDs drops what is not a member, and repeats.
func (c *call) nodeIDs(nodes ...*pb.DatanodeIDProto) (ids []namespace.NodeID) {
	for _, node := range nodes {
		id, _ := mesh.ParseID(node.GetDatanodeUuid())
		if _, member := c.Mesh.Member(id); member && !slices.Contains(ids, namespace.NodeID(id)) {
			ids = append(ids, namespace.NodeID(id))
		}
	}
	return ids
}

func (c *call) nodeIDsOf(infos []*pb.DatanodeInfoProto) []namespace.NodeID {
	nodes := make([]*pb.DatanodeIDProto, len(infos))
	for i, info := range infos {
		nodes[i] = info.GetId()
	}
	return c.nodeIDs(nodes...)
}

// membersAt returns the members at the given addresses, each a HOST or a HOST:PORT of the data port.
func (c *call) membersAt(addresses []string) (ids []namespace.NodeID) {
	if len(addresses) == 0 {
		return nil
	}
	for _, member := range c.Mesh.Members() {
		if slices.ContainsFunc(addresses, member.GoesBy) {
			ids = append(ids, namespace.NodeID(member.ID))
		}
	}
	return ids
}

// resolve adds to a list of addresses the IP addresses of those that are names.
func resolve(ctx context.Context, addresses []string) []string {
	all := slices.Clone(addresses)
	for _, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host = address
		}
		ips, _ := net.DefaultResolver.LookupHost(ctx, host) // one that is unknown matches no member
		for _, ip := range ips {
			if port != "" {
				ip = net.JoinHostPort(ip, port)
			}
			all = append(all, ip)
		}
	}
	return all
}

// place chooses the nodes of a new block.
func (c *call) place(r *pb.AddBlockRequestProto, file *namespace.Inode) ([]namespace.NodeID, error) {
	request := placement.Request{
		Count: int(file.Replication), Size: file.BlockSize, Writer: c.whereabouts(),
		Excluded: c.nodeIDsOf(r.GetExcludeNodes()), Favored: c.membersAt(r.GetFavoredNodes()),
	}
	if slices.Contains(r.GetFlags(), pb.AddBlockFlagProto_NO_LOCAL_WRITE) {
		request.Shunned = []namespace.NodeID{request.Writer.Node}
	}
	if slices.Contains(r.GetFlags(), pb.AddBlockFlagProto_IGNORE_CLIENT_LOCALITY) {
		request.Writer = placement.Client{}
	}
	var nodes []namespace.NodeID
	var full int
	_, err := c.awaitCensus(func(census *placement.Census, expected bool) bool {
		if nodes, full = census.Choose(request); len(nodes)+full == 0 && len(request.Excluded) > 0 {
			// A writer shuns a node for ten minutes after one failure, but it may be back, and there is no other.
			request.Shunned, request.Excluded = request.Excluded, nil
			nodes, full = census.Choose(request)
		}
		return len(nodes) == request.Count || !expected && len(nodes)+full > 0
	})
	switch {
	case err != nil || len(nodes) > 0:
		c.roster.Pledge(nodes, file.BlockSize)
		return nodes, err
	case full > 0:
		return nil, fmt.Errorf("cannot write %.300s: the disk is full on every node that could take a block (%d); "+
			"delete files, free space on those disks, or add a node", r.GetSrc(), full)
	}
	return nil, fmt.Errorf("cannot write %.300s: no node can take a block; check that the nodes are up and in service", r.GetSrc())
}
