package zookeeper

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// version is in the form that monitors parse: the release that Hyrax is compared with, and the time of its own source if that is known.
var version = sync.OnceValue(func() string {
	var built time.Time
	if info, ok := debug.ReadBuildInfo(); ok {
		if i := slices.IndexFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == "vcs.time" }); i >= 0 {
			built, _ = time.Parse(time.RFC3339, info.Settings[i].Value)
		}
	}
	return "3.9.6-hyrax, built on " + built.UTC().Format("2006-01-02 15:04 MST")
})

// counts measures a connection's traffic. Any goroutine may read them.
type counts struct {
	received, sent, outstanding atomic.Int64
	// Of the requests that were timed: their number, and the nanoseconds of all, of the fastest plus 1, and of the slowest.
	requests, total, least, most atomic.Int64
	last, lastAt                 atomic.Int64 // how long the last took, and when it ended
}

func (c *counts) timed(requests int64, began, ended time.Duration) {
	each := ended - began
	c.last.Store(int64(each))
	c.lastAt.Store(int64(ended))
	c.requests.Add(requests)
	c.total.Add(requests * int64(each))
	c.extend(int64(each)+1, int64(each))
}

// extend may lose a race with another caller, which costs only an extreme.
func (c *counts) extend(least, most int64) {
	if old := c.least.Load(); least != 0 && (old == 0 || least < old) {
		c.least.Store(least)
	}
	if most > c.most.Load() {
		c.most.Store(most)
	}
}

// add leaves out what is outstanding.
func (c *counts) add(other *counts) {
	c.received.Add(other.received.Load())
	c.sent.Add(other.sent.Load())
	c.requests.Add(other.requests.Load())
	c.total.Add(other.total.Load())
	c.extend(other.least.Load(), other.most.Load())
}

// latency is in milliseconds.
func (c *counts) latency() (least int64, mean float64, most int64) {
	const ms = int64(time.Millisecond)
	return c.least.Load() / ms, float64(c.total.Load()/max(c.requests.Load(), 1)) / float64(ms), c.most.Load() / ms
}

// report is the node at one moment, and the text that describes it.
type report struct {
	bytes.Buffer
	*Server
	conns  []*conn
	counts counts
	totals tree.Totals
	status replog.Status
	port   uint16
}

var words = map[string]func(*report){
	"srvr": func(r *report) { r.describe(false) }, "stat": func(r *report) { r.describe(true) },
	"mntr": (*report).monitor, "conf": (*report).settings, "wchs": (*report).watches,
	"cons": func(r *report) { r.connections(true) },
	"envi": func(r *report) { r.printf("Environment:\nzookeeper.version=%s\nos.name=%s\n", version(), runtime.GOOS) },
}

// serveWord answers what a monitor sends in place of a first packet.
func (c *conn) serveWord(word string) {
	r := &report{Server: c.server, status: c.server.config.Group.Status(), port: platform.AddrPort(c.socket.LocalAddr()).Port()}
	serving := r.status.Leader != 0 && !r.config.Group.Stalled()
	switch write := words[word]; {
	case r.config.Words != nil && word != "srvr" && !slices.Contains(r.config.Words, word):
		r.printf("%+q is not executed because it is not in the whitelist.\n", word)
	case word == "ruok":
		r.WriteString("imok")
	case c.barred != nil:
		r.printf("%v\n", c.barred)
	case word == "isro" && serving:
		r.WriteString("rw")
	case word == "isro":
		r.WriteString("null")
	case write == nil:
		r.printf("%q is not a word that Hyrax answers: use ruok, isro, srvr, stat, mntr, conf, cons, envi or wchs.\n", word)
	case !serving || r.measure() != nil:
		r.printf("This ZooKeeper instance is not currently serving requests\n")
	default:
		write(r)
	}
	c.out.reply(r.Bytes())
	c.out.flush()
}

func (r *report) printf(format string, args ...any) { fmt.Fprintf(r, format, args...) }

func (r *report) measure() error {
	r.mu.Lock()
	r.counts.add(&r.past)
	for c := range r.Server.conns {
		r.conns = append(r.conns, c)
		r.counts.add(&c.counts)
		r.counts.outstanding.Add(c.counts.outstanding.Load())
	}
	r.mu.Unlock()
	slices.SortFunc(r.conns, func(a, b *conn) int { return a.opened.Compare(b.opened) })
	return r.config.Group.ReadLocal(func(reader replog.Reader) error {
		r.totals = (&tree.View{Reader: reader}).Totals()
		return nil
	})
}

func (r *report) mode() string {
	switch self := r.config.Mesh.Self(); {
	case len(r.status.Voters)+len(r.status.Learners) == 1:
		return "standalone"
	case r.status.Leader == self:
		return "leader"
	case slices.Contains(r.status.Voters, self):
		return "follower"
	}
	return "observer"
}

// nodeCount counts the root twice, as Apache does.
func (r *report) nodeCount() int64 { return cmp.Or(r.totals.Nodes, tree.FirstNodes) + 1 }

func (r *report) describe(withClients bool) {
	if r.printf("Zookeeper version: %s\n", version()); withClients {
		r.printf("Clients:\n")
		r.connections(false)
	}
	least, mean, most := r.counts.latency()
	r.printf("Latency min/avg/max: %d/%.4f/%d\nReceived: %d\nSent: %d\nConnections: %d\nOutstanding: %d\nZxid: %#x\nMode: %s\nNode count: %d\n",
		least, mean, most, r.counts.received.Load(), r.counts.sent.Load(), len(r.conns), r.counts.outstanding.Load(), r.totals.Zxid, r.mode(), r.nodeCount())
}

func (r *report) connections(withSessions bool) {
	attached := map[*conn]bool{} // and so safe to read the session of
	r.config.Machine.attached.each(func(c *conn) { attached[c] = withSessions })
	for _, c := range r.conns {
		r.printf(" /%s[1](queued=%d,recved=%d,sent=%d", c.remote, c.counts.outstanding.Load(), c.counts.received.Load(), c.counts.sent.Load())
		if attached[c] {
			least, mean, most := c.counts.latency()
			last := c.last.Load()
			r.printf(",sid=%#x,lop=%s,est=%d,to=%d,lcxid=%#x,lzxid=%#x,lresp=%d,llat=%d,minlat=%d,avglat=%d,maxlat=%d",
				c.session.ID, opName(last), c.opened.UnixMilli(), c.session.Timeout, uint32(last), r.totals.Zxid,
				r.started.Add(time.Duration(c.counts.lastAt.Load())).UnixMilli(), c.counts.last.Load()/int64(time.Millisecond), least, int64(mean), most)
		}
		r.printf(")\n")
	}
	r.printf("\n")
}

func (r *report) watches() {
	watchers, paths, watches := r.config.Machine.watches.summary(r.conns)
	r.printf("%d connections watching %d paths\nTotal watches:%d\n", watchers, paths, watches)
}

func (r *report) monitor() {
	least, mean, most := r.counts.latency()
	_, _, watches := r.config.Machine.watches.summary(r.conns)
	for pair := range slices.Chunk([]any{
		"version", version(), "server_state", r.mode(), "uptime", r.clock().Milliseconds(),
		"avg_latency", fmt.Sprintf("%.4f", mean), "max_latency", most, "min_latency", least,
		"packets_received", r.counts.received.Load(), "packets_sent", r.counts.sent.Load(),
		"num_alive_connections", len(r.conns), "outstanding_requests", r.counts.outstanding.Load(),
		"znode_count", r.nodeCount(), "watch_count", watches, "ephemerals_count", r.totals.Ephemerals, "global_sessions", r.totals.Sessions,
		"approximate_data_size", r.totals.Bytes, "max_file_descriptor_count", platform.MaxOpenFiles(), "quorum_size", len(r.status.Voters),
	}, 2) {
		r.printf("zk_%s\t%v\n", pair...)
	}
	if silences, err := r.config.Group.Silences(r.ctx); err == nil && r.mode() == "leader" {
		synced := 0
		for _, voter := range r.status.Voters {
			if voter != r.status.Leader && silences[voter].Answers() {
				synced++
			}
		}
		r.printf("zk_learners\t%d\nzk_synced_followers\t%d\n", len(silences)-1, synced)
	}
}

func (r *report) settings() {
	s := &r.config.Settings
	r.printf("clientPort=%d\ntickTime=%d\nmaxClientCnxns=%d\nminSessionTimeout=%d\nmaxSessionTimeout=%d\nserverId=%d\n", r.port,
		s.Tick.Milliseconds(), s.MaxConnectionsPerHost, s.MinSessionTimeout.Milliseconds(), s.MaxSessionTimeout.Milliseconds(), cmp.Or(s.ServerID, uint64(r.config.Mesh.Self())))
}

// lastRequest packs an op and an xid, so that they are stored together.
func lastRequest(q *wire.Request) int64 { return int64(q.Op)<<32 | int64(uint32(q.Xid)) }

var opNames = map[wire.Op]string{
	wire.OpDelete: "DELE", wire.OpExists: "EXIS", wire.OpGetData: "GETD", wire.OpSetData: "SETD", wire.OpGetACL: "GETA", wire.OpSetACL: "SETA",
	wire.OpGetChildren: "GETC", wire.OpGetChildren2: "GETC", wire.OpSync: "SYNC", wire.OpPing: "PING", wire.OpMulti: "MULT", wire.OpSetWatches: "SETW", 0: "SESS",
}

func opName(last int64) string {
	if op := wire.Op(last >> 32); !op.Creates() {
		return cmp.Or(opNames[op], "NA")
	}
	return "CREA"
}
