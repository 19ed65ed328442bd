package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	// envMark ends each file that env writes, and so may replace.
	envMark          = "<!-- Written by hyrax env, which replaces this file. -->\n"
	ensembleVariable = "HYRAX_ZOOKEEPER"
	probeTimeout     = 2 * time.Second
)

func newEnv() *cobra.Command {
	var from target
	var out string
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Point Apache's clients and Spark at this cluster",
		Long: "Write the XML files that point Apache's clients and Spark at this cluster, and print the shell commands that select them.\n" +
			"The last sets " + ensembleVariable + " to the connect string for ZooKeeper's clients.",
		Example: `  eval "$(hyrax env)" && hadoop fs -ls /`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			exports, err := prepareClients(cmd.Context(), from, out)
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), exports)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the files to `DIR` (default: ~/.config/hyrax/CLUSTER)")
	from.define(cmd)
	return cmd
}

// prepareClients returns the shell commands.
func prepareClients(ctx context.Context, from target, dir string) (exports string, err error) {
	cluster, err := from.find(ctx)
	if err != nil {
		return "", err
	}
	status, err := callNode(ctx, cluster, node.StatusMethod, &struct{}{})
	if err != nil {
		return "", err
	}
	if status.Embedded {
		return "", node.ErrEmbedded
	}
	if status.Only == "" {
		if dir, err = writeClientSettings(ctx, cluster, status, dir); err != nil {
			return "", err
		}
		exports = fmt.Sprintf("export HADOOP_CONF_DIR=%s\nexport YARN_CONF_DIR=%[1]s\n", shellWord(dir))
	}
	if ensemble := connectString(*status); ensemble != "" { // an older node has none
		exports += fmt.Sprintf("export %s=%s\n", ensembleVariable, shellWord(ensemble))
	}
	return exports, nil
}

// connectString lists the TLS ports only if there are no others.
func connectString(status node.Status) string {
	servers := status.ZooKeeper
	if len(servers) == 0 {
		servers = status.SecureZooKeeper
	}
	var addresses []string
	for _, server := range servers {
		addresses = append(addresses, server.String())
	}
	return strings.Join(addresses, ",")
}

func writeClientSettings(ctx context.Context, cluster *locate.Cluster, status *node.Status, dir string) (_ string, err error) {
	if dir == "" {
		home, err := os.UserConfigDir()
		if err != nil {
			return "", fmt.Errorf("%w.\nGive --out a directory", err)
		}
		dir = filepath.Join(home, "hyrax", filepath.Base(status.Cluster))
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	client := hdfs.NewClient(cluster).WithContext(ctx)
	defer client.Close()
	defaults, err := client.Defaults()
	if err != nil {
		return "", err
	}
	if err := writeSiteFiles(dir, clientSettings(status, openTo(ctx, cluster, status.HDFS), defaults)); err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(dir, locate.LogSettingsFile)); !errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	return dir, os.WriteFile(filepath.Join(dir, locate.LogSettingsFile), []byte(locate.LogSettings), 0o644)
}

// openTo returns the nodes' indexes, less those that would turn this client away, since a refusal makes no client try the next.
// The first has just answered. A node that is down is kept unless another refused.
func openTo(ctx context.Context, cluster *locate.Cluster, nodes []mesh.Endpoint) []int {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	nodes = nodes[:min(len(nodes), locate.MaxAddresses)]
	outcomes := make([]error, len(nodes))
	var probes sync.WaitGroup
	for i := 1; i < len(nodes); i++ {
		probes.Go(func() { _, outcomes[i] = callNode(ctx, cluster.At(nodes[i].String()), node.StatusMethod, &struct{}{}) })
	}
	probes.Wait()
	refused := rpc.ClassOf(errors.Join(outcomes...)) != ""
	var open []int
	for i, err := range outcomes {
		if err == nil || !refused {
			open = append(open, i)
		}
	}
	return open
}

func clientSettings(status *node.Status, open []int, defaults hdfs.Defaults) map[string]conf.Settings {
	var addresses []string
	var managers []locate.ResourceManager
	more := conf.Settings{"dfs.replication": strconv.Itoa(defaults.Replication), "dfs.blocksize": strconv.FormatInt(defaults.BlockSize, 10)}
	for i, index := range open {
		addresses = append(addresses, status.HDFS[index].String())
		if len(status.YARN) == len(status.HDFS) { // an older node has none
			managers = append(managers, status.YARN[index])
		}
		if index < len(status.Web) { // an older node has none
			more["dfs.namenode.http-address."+locate.Nameservice+"."+locate.NameNodeID(i)] = status.Web[index].String()
		}
	}
	authority := locate.Nameservice
	if len(addresses) == 1 {
		authority = addresses[0] // a node that is down is then an error in seconds, not minutes
	}
	files := locate.SiteFiles(authority, addresses)
	maps.Copy(files["hdfs-site.xml"], more)
	if managers != nil {
		maps.Copy(files, locate.YARNFiles(managers, status.Shared))
	}
	return files
}

func writeSiteFiles(dir string, files map[string]conf.Settings) error {
	for name := range files {
		switch old, err := os.ReadFile(filepath.Join(dir, name)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case !bytes.Contains(old, []byte(strings.TrimSpace(envMark))):
			return fmt.Errorf("%s was not written by hyrax env, so it was left untouched.\nMove it away, or give --out another directory", filepath.Join(dir, name))
		}
	}
	for name, settings := range files {
		if err := replaceFile(filepath.Join(dir, name), append(settings.XML(), envMark...), 0o644); err != nil {
			return err
		}
	}
	return nil
}
