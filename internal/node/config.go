package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/hdfs/site"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// UsualPorts are the ports of a node that is not told otherwise.
var UsualPorts = map[mesh.Port]int{
	mesh.HDFS: locate.DefaultPort, mesh.Data: 9866, mesh.Web: 9870, mesh.Shuffle: 13562, mesh.Peer: 8019,
	mesh.YARN: 8032, mesh.Masters: 8030, mesh.Containers: 8041, mesh.YARNWeb: 8088, mesh.History: 10020,
	mesh.ZooKeeper: wire.DefaultPort,
}

// FreePorts returns a Config.Ports that takes no usual port.
func FreePorts() map[mesh.Port]int {
	ports := map[mesh.Port]int{}
	for port := range UsualPorts {
		ports[port] = 0
	}
	return ports
}

// Config describes a node. Only Dir is required.
type Config struct {
	Dir string // an absolute path
	// Listen defaults to loopback, or for a member of a larger cluster to the address by which the others know it.
	Listen netip.Addr
	// Ports moves listeners. Zero means any free port, and the same as last time if possible.
	Ports           map[mesh.Port]int
	AdvertisedHost  string
	AdvertisedPorts map[mesh.Port]int
	Join            string // a join token
	Trust           []netip.Prefix
	Capacity        yarn.Resource // for tasks; a zero field takes DefaultCapacity's
	// Site holds what Hadoop's *-site.xml files can set. The zero value means site.Default.
	Site site.Settings
	// Rack overrules Site.TopologyScript for this node. Without one, the node stays in its last rack.
	Rack string
	// Voters is how many members vote once there are that many: 3, or 5. Zero keeps the cluster's number.
	Voters    int
	Backup    BackupSchedule
	YARN      YARNConfig
	ZooKeeper ZooKeeperConfig
	// Only may be OnlyZooKeeper. It is a choice for the whole cluster, which a node keeps from its first start.
	Only string
	// Embedded makes the node stop after its last client on the Unix socket.
	Embedded bool
	// Console, if set, gets the log as well as the file in Dir.
	Console io.Writer

	// FS holds the durable state. The lock, socket, log and scratch files are always on the real disk.
	FS vfs.FS
	// Now is the wall clock, which may jump.
	Now func() time.Time
	// Dial opens the connections to other nodes.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// WrapListener lets a test see every connection that the node accepts.
	WrapListener func(net.Listener) net.Listener
}

// BackupSchedule copies the metadata to each of Dirs at an interval, and keeps the newest few there.
type BackupSchedule struct {
	Dirs  []string
	Every time.Duration // zero means an hour
	Keep  int           // zero means 24
}

// DefaultCapacity offers every core and half of the memory to tasks, which leaves the rest to the page cache.
func DefaultCapacity() yarn.Resource {
	const unknownMemoryMB = 2048
	capacity := yarn.Resource{MemoryMB: int(platform.Memory() >> 20 / 2), VCores: runtime.GOMAXPROCS(0)}
	if capacity.MemoryMB == 0 {
		capacity.MemoryMB = unknownMemoryMB
	}
	return capacity
}

func (c Config) withDefaults() Config {
	if c.FS == nil {
		c.FS = vfs.Default
	}
	if c.Dial == nil {
		c.Dial = platform.Dial
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	if reflect.ValueOf(c.Site).IsZero() {
		c.Site = site.Default
	}
	if c.Capacity.MemoryMB == 0 {
		c.Capacity.MemoryMB = DefaultCapacity().MemoryMB
	}
	if c.Capacity.VCores == 0 {
		c.Capacity.VCores = DefaultCapacity().VCores
	}
	return c
}

func (c Config) check() error {
	if c.Only != "" && c.Only != OnlyZooKeeper {
		return fmt.Errorf("%.64q cannot run alone.\nGive --only %s, or leave it out for every service", c.Only, OnlyZooKeeper)
	}
	if c.Voters != 0 && c.Voters != cluster.Voters && c.Voters != cluster.MostVoters {
		return fmt.Errorf("a cluster cannot have %d voters.\nGive --voters %d or %d", c.Voters, cluster.Voters, cluster.MostVoters)
	}
	if b := c.Backup; b.Every < 0 || b.Keep < 0 || slices.ContainsFunc(b.Dirs, func(dir string) bool { return !filepath.IsAbs(dir) }) {
		return errors.New("backups need absolute paths, and an interval and a number to keep that are above zero")
	}
	return nil
}
