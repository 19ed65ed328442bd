// Package hdfs is a client for HDFS, on a Hyrax cluster or an Apache one.
//
// A [Client] works like package os: names are slash-separated, a relative one
// starts at the user's home directory, and errors are [*fs.PathError] values
// that match [fs.ErrNotExist], [fs.ErrExist] and [fs.ErrPermission].
// [Client.FS] gives a directory as an [fs.FS].
//
// Every byte read is checked against its checksum. Encrypted and erasure-coded
// files, and symbolic links, are refused with [errors.ErrUnsupported].
package hdfs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// Options say which cluster to use, and as whom. The zero value finds the
// cluster as the hyrax command does: by HYRAX_CLUSTER, by HADOOP_CONF_DIR, or
// else in the default data directory.
type Options struct {
	// Cluster is HOST, HOST:PORT, a comma-separated list of those, or hdfs://NAMESERVICE.
	Cluster string
	// User defaults to HADOOP_USER_NAME, and then to the process's user.
	User string
	// Token is a task's token, which says who the caller is.
	Token string
}

// A Client is safe for concurrent use. Its calls share one connection.
type Client struct {
	*session
	ctx context.Context
}

// session is what a Client shares with those that WithContext derives from it.
type session struct {
	cluster   *locate.Cluster
	namenode  rpc.Caller
	datanodes *transfer.Pool
	release   func() error // of the connections that are the session's own
	name      string       // holds the leases
	leases    leases

	defaultsMu sync.Mutex
	defaults   *hdfspb.FsServerDefaultsProto
}

// Connect finds a cluster. It connects on first use, and again when it must,
// so ctx covers only the search; see [Client.WithContext].
func Connect(ctx context.Context, options Options) (*Client, error) {
	cluster, err := locate.Find(ctx, locate.Options{Cluster: options.Cluster, User: options.User, Token: options.Token})
	if err != nil {
		return nil, err
	}
	return NewClient(cluster), nil
}

// NewClient is for Hyrax's own tools, which have found their cluster already.
// Other programs use [Connect].
func NewClient(cluster *locate.Cluster) *Client {
	namenode, datanodes := cluster.NewClient(hdfspb.ClientProtocol), new(transfer.Pool)
	c := NewClientOver(cluster, namenode, datanodes)
	c.release = func() error {
		datanodes.Close()
		return namenode.Close()
	}
	return c
}

// NewClientOver is for the services of a Hyrax node, which have their own connections. Close leaves those open.
func NewClientOver(cluster *locate.Cluster, namenode rpc.Caller, datanodes *transfer.Pool) *Client {
	s := &session{cluster: cluster, namenode: namenode, datanodes: datanodes, name: "DFSClient_hyrax_" + rand.Text(), release: func() error { return nil }}
	return &Client{session: s, ctx: context.Background()}
}

// WithContext returns a view of the client whose calls, and the files that it
// opens, fail once ctx ends. Closing either closes both.
func (c *Client) WithContext(ctx context.Context) *Client {
	return &Client{session: c.session, ctx: ctx}
}

// Close releases the connections. Close every [Writer] first: a file that is
// still open is left unfinished.
func (c *Client) Close() error {
	c.leases.stop()
	return c.release()
}

// User returns the name that the client acts under.
func (c *Client) User() string { return c.cluster.User }

// Abs returns the clean, absolute form of a path, or of an hdfs: URI of this cluster. A relative path is under /user/NAME.
func (c *Client) Abs(name string) string {
	if rest, err := c.split(name); err == nil {
		name = rest
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join("/user", c.User(), name)
}

// split takes the scheme and authority off an hdfs: URI of this cluster.
func (c *Client) split(name string) (string, error) {
	rest, isURI := strings.CutPrefix(name, "hdfs:/")
	if name == "" { // which must never come to mean the home directory by accident
		return "", fs.ErrInvalid
	} else if scheme, _, other := strings.Cut(name, "://"); other && !isURI && !strings.Contains(scheme, "/") {
		return "", fmt.Errorf("the scheme %s: is not HDFS's: %w", scheme, errors.ErrUnsupported)
	} else if !isURI {
		return name, nil
	}
	if after, hasAuthority := strings.CutPrefix(rest, "/"); hasAuthority {
		var authority string
		if authority, rest, _ = strings.Cut(after, "/"); !c.cluster.Serves(c.ctx, authority) {
			return "", fmt.Errorf("this client is for %s: connect to %s to use that path, as with -fs", c.cluster.URI, authority)
		}
	}
	return "/" + rest, nil
}

func (c *Client) resolve(name string) (string, error) {
	name, err := c.split(name)
	return c.Abs(name), err
}

// call makes one request about a path, and gives any error that path.
func call[Req, Resp any](c *Client, op, name string, method rpc.Method[Req, Resp], request func(path *string) *Req) (*Resp, error) {
	abs, err := c.resolve(name)
	if err != nil {
		return nil, pathError(op, name, err)
	}
	response, err := method.Call(c.ctx, c.namenode, request(&abs))
	return response, pathError(op, name, err)
}

func (c *Client) serverDefaults() (*hdfspb.FsServerDefaultsProto, error) {
	c.defaultsMu.Lock()
	defer c.defaultsMu.Unlock()
	if c.defaults != nil {
		return c.defaults, nil
	}
	response, err := hdfspb.GetServerDefaults.Call(c.ctx, c.namenode, &hdfspb.GetServerDefaultsRequestProto{})
	if err != nil {
		return nil, err
	}
	c.defaults = response.GetServerDefaults()
	return c.defaults, nil
}

// cause prefers the end of the context to the broken connection that it leads to.
func (c *Client) cause(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(c.ctx), err)
}
