package site

import (
	"fmt"
	"slices"
	"strings"
)

// A rule covers settings that change results, durability or access, and that Hyrax does not honour.
type rule struct {
	keys     string // separated by spaces; one that ends in a dot is a prefix
	harmless string // the values that describe what Hyrax does anyway
	why      string
	// stricter means that Hyrax allows less than was asked, so that the node can start with a note.
	stricter bool
}

const (
	noKerberos   = "Hyrax has no Kerberos, and proves callers in its own way"
	noEncryption = "Hyrax does not encrypt what clients send or store"
	noPlugins    = "Hyrax loads no Java classes"
)

var rules = []rule{
	{"dfs.permissions.enabled", "true", "permissions are always checked, and the user who runs the node passes every check", true},
	{"hadoop.proxyuser.", "", "only the node's owner, root and the networks of --trust may act as another user", true},
	{"hadoop.http.staticuser.user", "dr.who", "a web request never gets a name by default", true},

	{"hadoop.security.authentication hadoop.http.authentication.type", "simple", noKerberos, false},
	{"hadoop.security.authorization", "false", "Hyrax has no access lists for services", false},
	{"yarn.http.policy mapreduce.jobhistory.http.policy", "HTTP_ONLY", noEncryption, false},
	{"yarn.node-labels.enabled yarn.federation.enabled yarn.resourcemanager.reservation-system.enable", "false", "use queues to divide the cluster", false},
	{"yarn.resource-types", "", "the only resources are memory and cores", false},
	{"yarn.resourcemanager.nodes.include-path yarn.resourcemanager.nodes.exclude-path", "", "every member runs containers while it is healthy", false},
	{"dfs.cluster.administrators", "*", "the node's owner and root administer it", false},
	{"hadoop.rpc.protection dfs.data.transfer.protection", "authentication", noEncryption, false},
	{"dfs.encrypt.data.transfer dfs.https.enable hadoop.ssl.enabled", "false", noEncryption, false},
	{"dfs.http.policy", "HTTP_ONLY", noEncryption, false},
	{"hadoop.security.key.provider.path dfs.encryption.key.provider.uri", "", noEncryption, false},
	{"dfs.webhdfs.enabled", "true", "WebHDFS is always served, to the callers who may use RPC", false},
	{"dfs.namenode.acls.enabled dfs.namenode.xattrs.enabled dfs.namenode.posix.acl.inheritance.enabled", "true", "this is always on", false},
	{"dfs.permissions.superusergroup", "supergroup", "the superusers' group is supergroup", false},
	{"hadoop.security.group.mapping", "org.apache.hadoop.security.JniBasedUnixGroupsMappingWithFallback org.apache.hadoop.security.JniBasedUnixGroupsMapping " +
		"org.apache.hadoop.security.ShellBasedUnixGroupsMapping", "groups are those of the node's Unix accounts", false},
	{"hadoop.user.group.static.mapping.overrides", "dr.who=;", "groups are those of the node's Unix accounts", false},
	{"dfs.hosts", "", "a node joins with a token from `hyrax token`, not by being listed", false},
	{"fs.protected.directories", "", "use permissions to protect a directory", false},
	{"fs.trash.clean.trashroot.enable", "false", "only checkpoints are deleted from the trash", false},
	{"dfs.namenode.replication.min", "1", "a write succeeds once it is synced on the nodes that are left in its pipeline", false},
	{"dfs.replication.max", "512", "the limit is 512", false},
	{"dfs.datanode.du.reserved dfs.datanode.du.reserved.pct", "0", "to bound Hyrax's share of a disk, give it a partition or a file system quota", false},
	{"dfs.namenode.fs-limits.max-component-length", "255", "the limit is fixed", false},
	{"dfs.namenode.fs-limits.max-directory-items dfs.namenode.max.objects", "0 1048576", "set a name quota instead", false},
	{"net.topology.node.switch.mapping.impl", "org.apache.hadoop.net.ScriptBasedMapping", "use a topology script, or --rack", false},
	{"dfs.block.replicator.classname", "org.apache.hadoop.hdfs.server.blockmanagement.BlockPlacementPolicyDefault", noPlugins, false},
	{"dfs.namenode.hosts.provider.classname", "org.apache.hadoop.hdfs.server.blockmanagement.HostFileManager", noPlugins, false},
	{"dfs.namenode.inode.attributes.provider.class dfs.namenode.plugins dfs.datanode.plugins fs.trash.classname", "", noPlugins, false},
}

// judge deals with a setting that nothing has used.
func (r *reader) judge(key, value string) {
	i := slices.IndexFunc(rules, func(rule rule) bool {
		return slices.ContainsFunc(strings.Fields(rule.keys), func(name string) bool {
			return key == name || strings.HasSuffix(name, ".") && strings.HasPrefix(key, name)
		})
	})
	switch {
	case i < 0 || value == "" || slices.Contains(strings.Fields(strings.ToLower(rules[i].harmless)), strings.ToLower(value)):
		r.Unneeded = append(r.Unneeded, key)
	case rules[i].stricter:
		r.Notes = append(r.Notes, fmt.Sprintf("%s=%s is not honoured: %s.", key, value, rules[i].why))
	default:
		r.refuse(key, value, "it is not supported, so leave it out; "+rules[i].why)
	}
}
