// Package site holds the settings of an HDFS node that Hadoop's *-site.xml files can give.
package site

import (
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
)

// Settings are one node's. Where the leader decides, its own count.
type Settings struct {
	// BlockSize and Replication are the defaults that clients are told.
	BlockSize   int64
	Replication int
	// TrashInterval is how long the trash keeps a file; zero turns it off. TrashCheckpoint is how often it is emptied.
	TrashInterval, TrashCheckpoint time.Duration
	// TopologyScript maps addresses to racks.
	TopologyScript string
	// ExcludeFile lists the hosts that dfsadmin -refreshNodes decommissions.
	ExcludeFile string
	// DeadAfter is how long a node may be silent before its replicas are copied and its vote is moved.
	DeadAfter time.Duration
	// Disks are the directories for blocks. With none, they go in the node's data directory.
	Disks []string
	// ScanPeriod is how often each replica is checked against its checksums; zero is never.
	ScanPeriod time.Duration
	// ScanBandwidth and BalanceBandwidth are in bytes a second, for each disk and for each node.
	ScanBandwidth, BalanceBandwidth int64
}

// Default is a node with no settings.
var Default = Settings{
	BlockSize: layout.Default.BlockSize, Replication: layout.Default.Replication,
	TrashInterval: 24 * time.Hour, TrashCheckpoint: time.Hour,
	DeadAfter: 5 * time.Minute, ScanPeriod: 21 * 24 * time.Hour, ScanBandwidth: 8 << 20, BalanceBandwidth: 100 << 20,
}
