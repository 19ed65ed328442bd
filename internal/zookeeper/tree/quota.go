package tree

import (
	"strings"

	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// maxQuotaText is the longest data that is taken for a quota, since every write below one reads it.
const maxQuotaText = 256

// quotaOf returns the path whose limits or stats a node holds, as its name says.
func quotaOf(path, name string) (limited string, is bool) {
	if limited, is = strings.CutPrefix(path, wire.QuotaRoot+"/"); is {
		limited, is = strings.CutSuffix(limited, "/"+name)
	}
	if !is {
		return "", false
	}
	return "/" + limited, true
}

func quotaNode(limited, name string) string { return wire.QuotaRoot + limited + "/" + name }

// limiter returns the deepest path with a quota that is the given one or above it, or "".
func (t *Tx) limiter(path string) (limited string, limits wire.Quota) {
	for ; t.totals.quotas > 0 && path != "/"; path, _ = wire.Split(path) {
		t.work += len(path)
		if limits, found := t.readQuota(quotaNode(path, wire.QuotaLimits), new(Node)); found {
			return path, limits
		}
	}
	return "", limits
}

func (t *Tx) readQuota(path string, n *Node) (q wire.Quota, found bool) {
	if found = t.Load(path, n) && n.length <= maxQuotaText; found {
		q = wire.ParseQuota(t.Data(path, n))
	}
	return q, found
}

// withinQuota refuses only growth, so that a tree over its quota can be brought back.
func (t *Tx) withinQuota(path string, nodes, bytes int64) bool {
	limited, limits := t.limiter(path)
	if limited == "" {
		return true
	}
	used, counted := t.readQuota(quotaNode(limited, wire.QuotaStats), new(Node))
	over := func(used, growth, limit int64) bool { return growth > 0 && limit >= 0 && used+growth > limit }
	return !counted || !over(used.Count, nodes, limits.HardCount) && !over(used.Bytes, bytes, limits.HardBytes)
}

// charge keeps a quota's stats up to date. As in Apache, that changes no version and fires no watch.
func (t *Tx) charge(path string, nodes, bytes int64) {
	if limited, _ := t.limiter(path); limited != "" {
		stats, n := quotaNode(limited, wire.QuotaStats), new(Node)
		if used, counted := t.readQuota(stats, n); counted {
			used.Count, used.Bytes = used.Count+nodes, used.Bytes+bytes
			t.saveWith(stats, n, []byte(used.String()))
		}
	}
}

// startCounting fills the node that was just made, if it is for a quota's stats.
func (t *Tx) startCounting(path string) {
	limited, is := quotaOf(path, wire.QuotaStats)
	if !is {
		return
	}
	used, n := wire.Quota{HardCount: -1, HardBytes: -1}, new(Node)
	if t.Load(limited, n) {
		used.Count, used.Bytes = 1, int64(n.length)
		t.eachDescendant(limited, func(key, value []byte) {
			*n = Node{}
			record.DecodeStored(t.Reader, key, value, n)
			used.Count, used.Bytes, t.work = used.Count+1, used.Bytes+int64(n.length), t.work+len(key)+len(value)
		})
	}
	t.Load(path, n)
	t.saveWith(path, n, []byte(used.String()))
}
