package client

import (
	"context"
	"errors"
	"time"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// Create describes the making of a node, for Do or Multi. The ttl is for the modes that have one.
func Create(path string, data []byte, acl []wire.ACL, mode wire.Mode, ttl time.Duration) wire.Request {
	q := wire.Request{Op: wire.OpCreate, Path: path, Data: data, ACL: acl, Mode: mode, TTL: ttl.Milliseconds()}
	switch mode {
	case wire.Container:
		q.Op = wire.OpCreateContainer
	case wire.WithTTL, wire.SequentialWithTTL:
		q.Op = wire.OpCreateTTL
	}
	return q
}

// Create makes a node that has no TTL, and returns its path.
func (c *Client) Create(ctx context.Context, path string, data []byte, acl []wire.ACL, mode wire.Mode) (string, error) {
	result, err := c.Do(ctx, Create(path, data, acl, mode, 0), nil)
	return result.Path, err
}

// Delete deletes a node that has no children.
func (c *Client) Delete(ctx context.Context, path string, version int32) error {
	_, err := c.Do(ctx, wire.Request{Op: wire.OpDelete, Path: path, Version: version}, nil)
	return err
}

// Exists describes a node, if there is one. Its watch is set either way.
func (c *Client) Exists(ctx context.Context, path string, watcher *Watcher) (stat wire.Stat, found bool, err error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpExists, Path: path}, watcher)
	if errors.Is(err, wire.NoNode) {
		return stat, false, nil
	}
	return result.Stat, err == nil, err
}

// Get returns a node's data, which is nil only if it is null.
func (c *Client) Get(ctx context.Context, path string, watcher *Watcher) ([]byte, wire.Stat, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpGetData, Path: path}, watcher)
	return result.Data, result.Stat, err
}

// Set replaces a node's data.
func (c *Client) Set(ctx context.Context, path string, data []byte, version int32) (wire.Stat, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpSetData, Path: path, Data: data, Version: version}, nil)
	return result.Stat, err
}

// Children returns the names below a node, in no promised order.
func (c *Client) Children(ctx context.Context, path string, watcher *Watcher) ([]string, wire.Stat, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpGetChildren2, Path: path}, watcher)
	return result.Names, result.Stat, err
}

// Descendants counts the nodes below one.
func (c *Client) Descendants(ctx context.Context, path string) (int32, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpGetAllChildrenNumber, Path: path}, nil)
	return result.Count, err
}

// Ephemerals returns the paths of this session's nodes that start with a prefix.
func (c *Client) Ephemerals(ctx context.Context, prefix string) ([]string, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpGetEphemerals, Path: prefix}, nil)
	return result.Names, err
}

// ACL returns a node's access list.
func (c *Client) ACL(ctx context.Context, path string) ([]wire.ACL, wire.Stat, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpGetACL, Path: path}, nil)
	return result.ACL, result.Stat, err
}

// SetACL replaces a node's access list.
func (c *Client) SetACL(ctx context.Context, path string, acl []wire.ACL, version int32) (wire.Stat, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpSetACL, Path: path, ACL: acl, Version: version}, nil)
	return result.Stat, err
}

// Multi makes all of some creates, deletes, sets and checks, or none.
func (c *Client) Multi(ctx context.Context, steps ...wire.Request) ([]Result, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpMulti, Steps: steps}, nil)
	return result.Steps, err
}

// MultiRead makes several of OpGetData and OpGetChildren in one state. Each has its own Code.
func (c *Client) MultiRead(ctx context.Context, steps ...wire.Request) ([]Result, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpMultiRead, Steps: steps}, nil)
	return result.Steps, err
}

// Sync makes later reads see every write that any server had answered before.
func (c *Client) Sync(ctx context.Context, path string) error {
	_, err := c.Do(ctx, wire.Request{Op: wire.OpSync, Path: path}, nil)
	return err
}

// AddAuth proves an identity, on this connection and every later one. A scheme that the server refuses ends the client.
func (c *Client) AddAuth(ctx context.Context, scheme string, secret []byte) error {
	_, err := c.Do(ctx, wire.Request{Op: wire.OpAuth, Path: scheme, Data: secret}, nil)
	return err
}

// WhoAmI returns the identities that the server knows the client by.
func (c *Client) WhoAmI(ctx context.Context) ([]wire.ID, error) {
	result, err := c.Do(ctx, wire.Request{Op: wire.OpWhoAmI}, nil)
	return result.Identities, err
}

// AddWatch sets a watch that lasts, on a node or on its whole subtree.
func (c *Client) AddWatch(ctx context.Context, path string, isRecursive bool, watcher *Watcher) error {
	_, err := c.Do(ctx, wire.Request{Op: wire.OpAddWatch, Path: path, Recursive: isRecursive}, watcher)
	return err
}

// RemoveWatches removes this client's watches of a kind on a node, and tells their watchers so.
func (c *Client) RemoveWatches(ctx context.Context, path string, kind wire.WatchKind) error {
	_, err := c.Do(ctx, wire.Request{Op: wire.OpRemoveWatches, Path: path, Kind: kind}, nil)
	return err
}
