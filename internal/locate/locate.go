// Package locate finds the cluster that a tool or a user's program should talk to.
package locate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	// Nameservice is the name that every Hyrax cluster has for itself, as in hdfs://hyrax/tmp.
	Nameservice = "hyrax"
	// DefaultPort is HDFS's usual RPC port.
	DefaultPort = 8020

	// ClusterVariable names a cluster, as Options.Cluster does.
	ClusterVariable = "HYRAX_CLUSTER"
	// TokenFileVariable names a file of tokens. One for the cluster's address says who the caller is.
	TokenFileVariable = "HADOOP_TOKEN_FILE_LOCATION"

	scheme = "hdfs://"
)

// Options override what the environment says. The zero value follows it.
type Options struct {
	// Cluster is HOST, HOST:PORT, a comma-separated list of those, hdfs://NAMESERVICE or unix:SOCKET.
	Cluster string
	User    string
	Token   string // from auth.Token.Encode
	// Settings are a tool's generic options. Their fs.defaultFS ranks just below Cluster.
	Settings conf.Settings
}

// Cluster says how to reach a cluster. Finding one opens no connection.
type Cluster struct {
	URI      string // hdfs://AUTHORITY
	User     string
	Settings conf.Settings // those of HADOOP_CONF_DIR, under Options.Settings; never nil
	Dir      string        // the data directory, if that is how the cluster was found

	addresses []string
	aliases   sync.Map // the other authorities that are known to name it
	token     *auth.Token
	mayEmbed  bool
}

// Find takes the first of these that is set: Options.Cluster, fs.defaultFS in Options.Settings,
// HYRAX_CLUSTER, HADOOP_CONF_DIR. With none it uses the default data directory: its running node,
// or else an embedded one. A named cluster never falls back to that.
func Find(_ context.Context, options Options) (*Cluster, error) {
	c, err := identify(options)
	if err != nil {
		return nil, err
	}
	confDir := os.Getenv("HADOOP_CONF_DIR")
	if confDir != "" {
		if c.Settings, err = conf.LoadDir(confDir); err != nil {
			return nil, fmt.Errorf("cannot read HADOOP_CONF_DIR: %w. Correct it, or unset it to use the default data directory", err)
		}
	}
	maps.Copy(c.Settings, options.Settings)
	name := cmp.Or(options.Cluster, options.Settings.String("fs.defaultFS", ""), os.Getenv(ClusterVariable), c.Settings.String("fs.defaultFS", ""))
	switch {
	case name != "":
		return c, cmp.Or(c.resolve(name), c.findToken())
	case confDir != "":
		return nil, fmt.Errorf("HADOOP_CONF_DIR (%s) sets no fs.defaultFS. Run `hyrax env`, or unset it to use the default data directory", confDir)
	}
	dir, err := datadir.Default()
	if err != nil {
		return nil, err
	}
	c.useDirectory(dir)
	c.mayEmbed = !datadir.IsGroup(dir)
	return c, nil
}

// Running returns the cluster of the node or nodes in a data directory. It never starts one.
func Running(dir string) *Cluster {
	c := &Cluster{User: processUser(), Settings: conf.Settings{}}
	c.useDirectory(dir)
	return c
}

// Addresses returns where the cluster is called, in the form that platform.Dial takes.
func (c *Cluster) Addresses() []string { return slices.Clone(c.addresses) }

// At returns a cluster at one address, for the same caller as c.
func (c *Cluster) At(address string) *Cluster {
	return &Cluster{URI: scheme + address, User: c.User, Settings: c.Settings, addresses: []string{address}, token: c.token}
}

func identify(options Options) (*Cluster, error) {
	c := &Cluster{User: cmp.Or(options.User, os.Getenv("HADOOP_USER_NAME")), Settings: conf.Settings{}}
	if options.Token != "" {
		token, err := auth.DecodeToken(options.Token)
		if err != nil {
			return nil, err
		}
		c.token, c.User = &token, cmp.Or(token.User(), c.User)
	}
	if c.User == "" {
		c.User = processUser()
	}
	return c, nil
}

func (c *Cluster) findToken() error {
	path := os.Getenv(TokenFileVariable)
	if path == "" || c.token != nil {
		return nil
	}
	file, err := os.ReadFile(path)
	var tokens []auth.Token
	if err == nil {
		tokens, err = auth.DecodeTokenFile(file)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %s. Correct it, or unset it", TokenFileVariable, err.Error())
	}
	for _, token := range tokens {
		if token.Kind == auth.TaskKind && slices.Contains(c.addresses, token.Service) {
			c.token, c.User = &token, cmp.Or(token.User(), c.User)
		}
	}
	return nil
}

// processUser gives the name that the node will find for this process.
func processUser() string {
	if uid := os.Geteuid(); uid >= 0 {
		return auth.AccountName(uint32(uid))
	}
	current, err := user.Current() // Windows has no uids, and its names are DOMAIN\name
	if err != nil {
		return os.Getenv("USERNAME")
	}
	return current.Username[strings.LastIndexByte(current.Username, '\\')+1:]
}

func (c *Cluster) useDirectory(dir string) {
	c.URI, c.Dir = scheme+Nameservice, dir
	for _, node := range datadir.Nodes(dir) {
		c.addresses = append(c.addresses, datadir.Socket(node))
	}
}

func (c *Cluster) resolve(name string) error {
	if strings.HasPrefix(name, platform.UnixPrefix+"/") {
		c.URI, c.addresses = scheme+Nameservice, []string{name}
		return nil
	}
	authority := name
	if len(name) >= len(scheme) && strings.EqualFold(name[:len(scheme)], scheme) {
		authority = strings.TrimSuffix(name[len(scheme):], "/")
	}
	hosts := conf.SplitList(authority)
	if len(hosts) == 0 || strings.Contains(authority, "/") {
		return fmt.Errorf("%q does not name an HDFS cluster: give HOST, HOST:PORT or hdfs://HOST:PORT", name)
	}
	c.URI = scheme + hosts[0]
	if nameNodes := c.Settings.List("dfs.ha.namenodes." + authority); len(nameNodes) > 0 {
		hosts = nil
		for _, nameNode := range nameNodes {
			key := "dfs.namenode.rpc-address." + authority + "." + nameNode
			if hosts = append(hosts, c.Settings.String(key, "")); hosts[len(hosts)-1] == "" {
				return fmt.Errorf("the nameservice %s lacks the setting %s: add it to hdfs-site.xml", authority, key)
			}
		}
	}
	for _, host := range hosts {
		c.addresses = append(c.addresses, withPort(host))
	}
	return nil
}

func withPort(host string) string {
	if _, _, err := net.SplitHostPort(host); err == nil {
		return host
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(DefaultPort))
}

// NewClient returns a client that retries through a failover. An embedded node lives while a client is connected.
func (c *Cluster) NewClient(protocol string) *rpc.Client {
	config := c.clientConfig(protocol)
	config.Retry = true
	return rpc.NewClient(config)
}

// NewPlainClient returns a client that sends each call once.
func (c *Cluster) NewPlainClient(protocol string) *rpc.Client {
	return rpc.NewClient(c.clientConfig(protocol))
}

func (c *Cluster) clientConfig(protocol string) rpc.ClientConfig {
	remedy := "Check that the cluster is up, and that --cluster, HYRAX_CLUSTER or HADOOP_CONF_DIR names it"
	if c.Dir != "" {
		remedy = "Start the cluster with `hyrax up --data " + c.Dir + "`, or if it runs elsewhere, name it with --cluster"
	}
	config := rpc.ClientConfig{Addresses: c.addresses, Protocol: protocol, User: c.User, Token: c.token, Remedy: remedy}
	if c.mayEmbed {
		config.Dial = embeddingDialer(c.Dir)
	}
	return config
}
