package cli

import (
	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/cli/fsshell"
	"github.com/hyrax-data/hyrax/internal/cli/hdfsadmin"
	"github.com/hyrax-data/hyrax/internal/cli/job"
	"github.com/hyrax-data/hyrax/internal/cli/zkcli"
)

func tools() []*cobra.Command {
	return []*cobra.Command{
		newJars(),
		newTool("fs", "Work with files, as hadoop fs does", fsshell.Main),
		newTool("job", "Run a MapReduce example or a streaming job, or look at jobs", job.Main),
		newTool("zk", "Work with ZooKeeper's nodes, as zkCli.sh does", zkcli.Main),
		newTool("dfsadmin", "Report on HDFS, and set quotas and safe mode", hdfsadmin.DFSAdmin),
		newTool("fsck", "Check the blocks of files", hdfsadmin.Fsck),
		newTool("balancer", "Even out the nodes' use of their disks", hdfsadmin.Balancer),
		newTool("haadmin", "Ask nodes whether they serve HDFS", hdfsadmin.HAAdmin),
		newTool("getconf", "Print a setting, or the nodes' addresses", hdfsadmin.GetConf),
		newTool("debug", "Close a file whose writer is gone", hdfsadmin.Debug),
	}
}
