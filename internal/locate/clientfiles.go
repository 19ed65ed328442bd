package locate

import (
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

// SiteFiles returns, by file name, the settings that make hdfs://AUTHORITY a client's default and Nameservice the nodes at addresses.
func SiteFiles(authority string, addresses []string) map[string]conf.Settings {
	hdfs := conf.Settings{"dfs.nameservices": Nameservice}
	hdfs["dfs.client.failover.proxy.provider."+Nameservice] = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
	var names []string
	for i, address := range addresses {
		names = append(names, "node"+strconv.Itoa(i+1))
		hdfs["dfs.namenode.rpc-address."+Nameservice+"."+names[i]] = address
	}
	hdfs["dfs.ha.namenodes."+Nameservice] = strings.Join(names, ",")
	return map[string]conf.Settings{"core-site.xml": {"fs.defaultFS": scheme + authority}, "hdfs-site.xml": hdfs}
}
