package distcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// A place is a path in one cluster.
type place struct {
	Cluster string // its authority, or "" for the one that runs the job
	Path    string
}

func (p place) String() string {
	if p.Cluster == "" {
		return p.Path
	}
	return "hdfs://" + p.Cluster + p.Path
}

// clusters keeps a client for each cluster that a copy uses. It is safe for concurrent use.
type clusters struct {
	ctx      context.Context
	own      locate.Options // finds the cluster that runs the job
	settings mapreduce.Settings

	mu      sync.Mutex
	clients map[clientKey]*hdfs.Client
}

type clientKey struct {
	cluster string
	scheme  scheme
}

// A scheme is how a client checksums what it writes. The zero value leaves that to the settings.
type scheme struct{ kind, chunk string }

func (c *clusters) find(authority string) (*locate.Cluster, error) {
	if authority != "" {
		return locate.Find(c.ctx, locate.Options{Cluster: "hdfs://" + authority, Settings: c.settings})
	}
	cluster, err := locate.Find(c.ctx, c.own)
	if err == nil {
		maps.Copy(cluster.Settings, c.settings) // only now, so that a task does not take the submitter's address
	}
	return cluster, err
}

func (c *clusters) client(authority string, s scheme) (*hdfs.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := clientKey{authority, s}
	if client := c.clients[key]; client != nil {
		return client, nil
	}
	cluster, err := c.find(authority)
	if err != nil {
		return nil, err
	}
	if s != (scheme{}) {
		cluster.Settings["dfs.checksum.type"], cluster.Settings["dfs.bytes-per-checksum"] = s.kind, s.chunk
	}
	if c.clients == nil {
		c.clients = map[clientKey]*hdfs.Client{}
	}
	c.clients[key] = hdfs.NewClient(cluster).WithContext(c.ctx)
	return c.clients[key], nil
}

func (c *clusters) of(p place) (*hdfs.Client, error) { return c.client(p.Cluster, scheme{}) }

func (c *clusters) close() {
	for _, client := range c.clients {
		_ = client.Close() // its files are all closed
	}
}

// parse takes a path or an hdfs: URI. Any name of the job's own cluster comes to mean that.
func (c *clusters) parse(name string) (p place, err error) {
	p.Path = name
	if scheme, rest, found := strings.Cut(name, ":/"); found && !strings.Contains(scheme, "/") {
		if !strings.EqualFold(scheme, "hdfs") {
			return p, fmt.Errorf("%s: the scheme %s is not supported: give hdfs: paths, and copy local files with fs -put and -get", name, scheme)
		}
		if after, hasAuthority := strings.CutPrefix(rest, "/"); hasAuthority {
			p.Cluster, rest, _ = strings.Cut(after, "/")
		}
		p.Path = "/" + rest
	} else if name == "" || strings.HasPrefix(name, "file:") {
		return p, fmt.Errorf("%q is no path in HDFS: copy local files with fs -put and -get", name)
	}
	if _, known := c.clients[clientKey{cluster: p.Cluster}]; !known && p.Cluster != "" {
		own, err := c.find("")
		if err != nil {
			return p, err
		}
		if own.Serves(c.ctx, p.Cluster) {
			p.Cluster = ""
		}
	}
	client, err := c.of(p)
	if err != nil {
		return p, err
	}
	if p.Path = client.Abs(p.Path); within(p.Path, "/.reserved") {
		return p, errors.New("paths under /.reserved are not supported: give the plain ones")
	}
	return p, nil
}

// within reports whether a path is dir, or lies under it.
func within(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}
