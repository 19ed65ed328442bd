package locate

import (
	"maps"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// Apache's clients take their logging from HADOOP_CONF_DIR too, and without it may mix warnings into a file that they print.
const (
	LogSettingsFile = "log4j.properties"
	LogSettings     = `log4j.rootLogger=WARN,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
`
)

// stockClient makes Apache's client try again sooner and more often, for about the same time in all.
var stockClient = conf.Settings{
	// A writer still asks for a node in place of one that failed, and carries on if there is no spare.
	"dfs.client.block.write.replace-datanode-on-failure.best-effort": "true",
	"dfs.client.write.exclude.nodes.cache.expiry.interval.millis":    "30000",

	"dfs.client.failover.sleep.base.millis": "25",
	"dfs.client.failover.sleep.max.millis":  "400",
	"dfs.client.failover.max.attempts":      "200",
	"ipc.client.connect.timeout":            "3000",

	"dfs.client.block.write.locateFollowingBlock.initial.delay.ms": "10",
	"dfs.client.block.write.locateFollowingBlock.retries":          "11",
	"dfs.client.retry.window.base":                                 "200",
	"dfs.client.max.block.acquire.failures":                        "10",
	"dfs.client.retry.interval-ms.get-last-block-length":           "250",
	"dfs.client.retry.times.get-last-block-length":                 "48",
}

// MaxAddresses bounds the nodes that a client's files name. Any node answers.
const MaxAddresses = 5

// NameNodeID returns the name that SiteFiles gives to the address at an index.
func NameNodeID(index int) string { return "node" + strconv.Itoa(index+1) }

// SiteFiles returns, by file name, the settings that make hdfs://AUTHORITY a client's default and Nameservice the nodes at addresses.
func SiteFiles(authority string, addresses []string) map[string]conf.Settings {
	hdfs := maps.Clone(stockClient)
	hdfs["dfs.nameservices"] = Nameservice
	hdfs["dfs.client.failover.proxy.provider."+Nameservice] = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
	var names []string
	for i, address := range addresses {
		names = append(names, NameNodeID(i))
		hdfs["dfs.namenode.rpc-address."+Nameservice+"."+names[i]] = address
	}
	hdfs["dfs.ha.namenodes."+Nameservice] = strings.Join(names, ",")
	return map[string]conf.Settings{"core-site.xml": {"fs.defaultFS": scheme + authority}, "hdfs-site.xml": hdfs}
}
