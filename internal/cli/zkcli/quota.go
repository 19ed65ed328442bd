package zkcli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/zookeeper/client"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

func quotaNode(path, name string) string { return wire.Join(wire.QuotaRoot+path, name) }

// limitsByFlag gives each limit the letter that sets or deletes it.
func limitsByFlag(q *wire.Quota) map[byte]*int64 {
	return map[byte]*int64{'n': &q.Count, 'b': &q.Bytes, 'N': &q.HardCount, 'B': &q.HardBytes}
}

// encodeLimits names the hard limits even if there are none, as zkCli does.
func encodeLimits(q wire.Quota) []byte {
	return fmt.Appendf(nil, "count=%d,bytes=%d=;byteHardLimit=%d;countHardLimit=%d", q.Count, q.Bytes, q.HardBytes, q.HardCount)
}

func (s *shell) setQuota(c *call) error {
	path := c.args[0]
	switch {
	case len(c.flags) == 0:
		return c.usage
	case path == "/":
		return failure("the root cannot have a quota")
	case strings.HasPrefix(path, wire.QuotaRoot):
		return failure("cannot set a quota under the path: " + wire.QuotaRoot)
	}
	old, stat, err := s.zk.Get(s.ctx, quotaNode(path, wire.QuotaLimits), nil)
	fresh := errors.Is(err, wire.NoNode)
	if err != nil && !fresh {
		return err
	}
	limits := wire.ParseQuota(old)
	for flag, text := range c.flags {
		switch n, err := strconv.ParseInt(text, 10, 64); {
		case err != nil:
			return failure(fmt.Sprintf("-%c takes a number, not %.40q", flag, text))
		case n <= 0 && (flag == 'n' || flag == 'N'):
			return failure("the num quota must be greater than zero")
		case n < 0:
			return failure("the bytes quota must be greater than or equal to zero")
		default:
			*limitsByFlag(&limits)[flag] = n
		}
	}
	if fresh {
		err = s.createQuota(path, limits)
	} else {
		_, err = s.zk.Set(s.ctx, quotaNode(path, wire.QuotaLimits), encodeLimits(limits), stat.Version)
	}
	if err != nil {
		return err
	}
	data, _, err := s.zk.Get(s.ctx, quotaNode(path, wire.QuotaStats), nil)
	used := wire.ParseQuota(data)
	warn := func(what string, used, soft, hard int64) {
		if soft >= 0 && soft < used || hard >= 0 && hard < used {
			fmt.Fprintf(s.out, "[Warning]: the %s quota you create is less than the existing %[1]s:%d\n", what, used)
		}
	}
	warn("count", used.Count, limits.Count, limits.HardCount)
	warn("bytes", used.Bytes, limits.Bytes, limits.HardBytes)
	return err
}

// createQuota refuses one above or below another, since a node is charged to just one.
func (s *shell) createQuota(path string, limits wire.Quota) error {
	if _, found, err := s.zk.Exists(s.ctx, path, nil); err != nil {
		return err
	} else if !found {
		return failure(path + " does not exist.")
	}
	err := s.walk(wire.QuotaRoot+path, nil, func(below string) error {
		if holder, name := wire.Split(below); name == wire.QuotaLimits {
			return failure(path + " has a child " + strings.TrimPrefix(holder, wire.QuotaRoot) + " which has a quota")
		}
		return nil
	})
	if err != nil && !errors.Is(err, wire.NoNode) {
		return err
	}
	var steps []wire.Request
	create := func(path string, data []byte) {
		steps = append(steps, client.Create(path, data, wire.OpenACL, wire.Persistent, 0))
	}
	above := ""
	for name := range strings.SplitSeq(path[1:], "/") {
		above += "/" + name
		names, _, err := s.zk.Children(s.ctx, wire.QuotaRoot+above, nil)
		switch {
		case errors.Is(err, wire.NoNode):
			create(wire.QuotaRoot+above, nil)
		case err != nil:
			return err
		case slices.Contains(names, wire.QuotaLimits):
			return failure(path + " has a parent " + above + " which has a quota")
		}
	}
	create(quotaNode(path, wire.QuotaLimits), encodeLimits(limits))
	create(quotaNode(path, wire.QuotaStats), []byte("count=0,bytes=0"))
	_, err = s.zk.Multi(s.ctx, steps...)
	return err
}

func (s *shell) listQuota(c *call) error {
	path := c.args[0]
	fmt.Fprintln(s.errOut, "absolute path is", quotaNode(path, wire.QuotaLimits))
	limits, _, err := s.zk.Get(s.ctx, quotaNode(path, wire.QuotaLimits), nil)
	var used []byte
	if err == nil {
		used, _, err = s.zk.Get(s.ctx, quotaNode(path, wire.QuotaStats), nil)
	}
	if errors.Is(err, wire.NoNode) {
		fmt.Fprintln(s.errOut, "quota for", path, "does not exist.")
		return nil
	} else if err == nil {
		fmt.Fprintf(s.out, "Output quota for %s %s\nOutput stat for %[1]s %[3]s\n", path, limits, used)
	}
	return err
}

func (s *shell) deleteQuota(c *call) error {
	path := c.args[0]
	data, stat, err := s.zk.Get(s.ctx, quotaNode(path, wire.QuotaLimits), nil)
	if errors.Is(err, wire.NoNode) {
		fmt.Fprintln(s.out, "Quota does not exist for", path)
		return nil
	} else if err != nil {
		return err
	}
	if len(c.flags) > 0 {
		limits := wire.ParseQuota(data)
		for flag := range c.flags {
			*limitsByFlag(&limits)[flag] = -1
		}
		_, err := s.zk.Set(s.ctx, quotaNode(path, wire.QuotaLimits), encodeLimits(limits), stat.Version)
		return err
	}
	// The limits go last of the two, so that a command that was cut short can be run again.
	doomed := []string{quotaNode(path, wire.QuotaStats), quotaNode(path, wire.QuotaLimits)}
	for ; path != "/"; path, _ = wire.Split(path) {
		doomed = append(doomed, wire.QuotaRoot+path)
	}
	for _, node := range doomed {
		if err := s.zk.Delete(s.ctx, node, wire.AnyVersion); errors.Is(err, wire.NotEmpty) {
			break
		} else if err != nil && !errors.Is(err, wire.NoNode) {
			return err
		}
	}
	return nil
}
