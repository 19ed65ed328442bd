package hdfsadmin

import (
	"fmt"
	"maps"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/platform"
)

// GetConf is `hyrax getconf`.
var GetConf = program("getconf", `COMMAND
  -confKey KEY      a setting: from HADOOP_CONF_DIR, or else the cluster's default
  -namenodes        the nodes' hosts
  -nnRpcAddresses   the same, with ports
  -excludeFile, -includeFile
  -secondaryNameNodes, -backupNodes, -journalNodes   an empty line, as Hyrax needs none`, runGetConf)

func runGetConf(s *session, args []string) error {
	if len(args) == 0 {
		return tool.UsageError("give a command")
	}
	switch command := strings.ToLower(args[0]); {
	case command == "-confkey" && len(args) == 2:
		return s.printSetting(args[1])
	case command == "-confkey" || len(args) > 1:
		return tool.UsageError("incorrect number of arguments")
	case command == "-excludefile":
		return s.printSetting("dfs.hosts.exclude")
	case command == "-includefile":
		return s.printSetting("dfs.hosts")
	case command == "-secondarynamenodes" || command == "-backupnodes" || command == "-journalnodes":
		return s.confirm(nil, "")
	case command == "-namenodes" || command == "-nnrpcaddresses":
		if err := s.connect(); err != nil {
			return err
		}
		addresses, err := s.configuredAddresses()
		if command == "-nnrpcaddresses" {
			return s.confirm(err, strings.Join(addresses, "\n"))
		}
		for i := range addresses {
			addresses[i], _, _ = net.SplitHostPort(addresses[i])
		}
		return s.confirm(err, strings.Join(addresses, " "))
	}
	return tool.UsageError("Unknown command " + args[0])
}

// configuredAddresses needs no running cluster if the settings name one, since scripts use it to start the nodes.
func (s *session) configuredAddresses() ([]string, error) {
	if addresses := s.cluster.Addresses(); len(addresses) > 0 && !strings.HasPrefix(addresses[0], platform.UnixPrefix) {
		return addresses, nil
	}
	_, addresses, err := s.nameNodes()
	return addresses, err
}

func (s *session) printSetting(key string) (err error) {
	settings := conf.Settings{}
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		if settings, err = conf.LoadDir(dir); err != nil {
			return err
		}
	}
	maps.Copy(settings, s.settings)
	value := settings.String(key, "")
	if value == "" {
		value, err = s.clusterDefault(conf.Canonical(key))
	}
	if err == nil && value == "" {
		fmt.Fprintf(s.env.Stderr, "Configuration %s is missing.\n", key)
		s.code = exitFailed
		return nil
	}
	return s.confirm(err, value)
}

func (s *session) clusterDefault(key string) (string, error) {
	switch key {
	case "fs.permissions.umask-mode":
		return "022", nil
	case "dfs.permissions.enabled", "dfs.webhdfs.enabled", "dfs.namenode.acls.enabled":
		return "true", nil
	case "hadoop.security.authentication":
		return "simple", nil
	case "fs.defaultFS", "dfs.blocksize", "dfs.replication", "dfs.bytes-per-checksum", "fs.trash.interval":
	default:
		return "", nil
	}
	if err := s.connect(); err != nil {
		return "", err
	} else if key == "fs.defaultFS" {
		return s.cluster.URI, nil
	}
	d, err := s.client.Defaults()
	return strconv.FormatInt(map[string]int64{
		"dfs.blocksize": d.BlockSize, "dfs.replication": int64(d.Replication),
		"dfs.bytes-per-checksum": int64(d.BytesPerChecksum), "fs.trash.interval": int64(d.TrashInterval.Minutes()),
	}[key], 10), err
}
