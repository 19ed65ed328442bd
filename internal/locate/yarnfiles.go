package locate

import (
	"maps"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// ResourceManager is where a node serves YARN. Each is a HOST:PORT.
type ResourceManager struct{ Clients, Masters, Web, History string }

// Apache's clients and masters poll. These make them do it often, and give up on a dead node soon.
var (
	stockYARN = conf.Settings{
		"yarn.resourcemanager.connect.retry-interval.ms":           "250",
		"yarn.resourcemanager.connect.max-wait.ms":                 "120000",
		"yarn.client.failover-sleep-base-ms":                       "100",
		"yarn.client.failover-sleep-max-ms":                        "500",
		"yarn.client.nodemanager-connect.max-wait-ms":              "1000",
		"yarn.client.nodemanager-connect.retry-interval-ms":        "1000",
		"yarn.client.application-client-protocol.poll-interval-ms": "20",
	}
	stockMapReduce = conf.Settings{
		"mapreduce.framework.name":                              "yarn",
		"mapreduce.client.completion.pollinterval":              "100",
		"mapreduce.client.progressmonitor.pollinterval":         "100",
		"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms": "100",
		"yarn.app.mapreduce.am.staging-dir":                     "/user", // which works for everyone who has a home there
	}
)

// YARNFiles returns, by file name, the settings that point a client at the nodes. Shared holds those that it must have in common with them.
func YARNFiles(nodes []ResourceManager, shared conf.Settings) map[string]conf.Settings {
	const prefix = "yarn.resourcemanager."
	yarn, mapReduce := maps.Clone(stockYARN), maps.Clone(stockMapReduce)
	for key, value := range shared {
		if strings.HasPrefix(key, "mapreduce.") {
			mapReduce[key] = value
		} else {
			yarn[key] = value
		}
	}
	mapReduce["mapreduce.jobhistory.address"] = nodes[0].History
	var ids []string
	for i, node := range nodes {
		suffix := ""
		if len(nodes) > 1 {
			ids = append(ids, "rm"+strconv.Itoa(i+1))
			suffix = "." + ids[i]
			yarn[prefix+"ha.enabled"], yarn[prefix+"ha.rm-ids"], yarn[prefix+"cluster-id"] = "true", strings.Join(ids, ","), Nameservice
		}
		yarn[prefix+"address"+suffix], yarn[prefix+"scheduler.address"+suffix], yarn[prefix+"webapp.address"+suffix] = node.Clients, node.Masters, node.Web
	}
	return map[string]conf.Settings{"yarn-site.xml": yarn, "mapred-site.xml": mapReduce}
}
