package locate

import (
	"context"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/rpc"
)

const identifyTimeout = 5 * time.Second

// IdentifyMethod returns the id of a Hyrax node's cluster.
var IdentifyMethod = rpc.Native[struct{}, string]("hyrax.Node", "cluster")

// Serves reports whether the authority of an hdfs:// path, which may be empty, names this cluster.
// Where the names differ it asks both sides, since a cluster has many: 127.0.0.1, localhost, each node's.
func (c *Cluster) Serves(ctx context.Context, authority string) bool {
	if authority == "" || scheme+authority == c.URI || slices.Contains(c.addresses, withPort(authority)) {
		return true
	}
	if _, known := c.aliases.Load(authority); known {
		return true
	}
	ours := c.id(ctx)
	other := &Cluster{User: c.User, Settings: c.Settings, token: c.token}
	same := ours != ""
	if authority != Nameservice || c.Settings.List("dfs.ha.namenodes."+Nameservice) != nil { // else it is every cluster's own name
		same = same && other.resolve(authority) == nil && other.id(ctx) == ours
	}
	if same {
		c.aliases.Store(authority, true)
	}
	return same
}

// IsHyrax reports whether the cluster answers, and is Hyrax's.
func (c *Cluster) IsHyrax(ctx context.Context) bool { return c.id(ctx) != "" }

// id returns "" for a cluster that does not say, such as Apache's.
func (c *Cluster) id(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, identifyTimeout)
	defer cancel()
	client := c.NewPlainClient(IdentifyMethod.Protocol)
	defer client.Close()
	id, err := IdentifyMethod.Call(ctx, client, &struct{}{})
	if err != nil {
		return ""
	}
	return *id
}
