package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"math"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/hdfs/fsck"
	"github.com/hyrax-data/hyrax/internal/hdfs/webhdfs"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/web"
	"github.com/hyrax-data/hyrax/internal/yarn/rest"
)

func (n *Node) startWeb(context.Context) error {
	files := &webhdfs.Handler{NameNode: n.callerAs, Client: n.clientWith}
	n.serveHTTP(mesh.Web,
		// A ServeMux would redirect paths that are not clean, and HDFS has its own rules for those.
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path := r.URL.Path; {
			case path == webhdfs.Prefix || strings.HasPrefix(path, webhdfs.Prefix+"/"):
				files.ServeHTTP(w, r)
			case path == "/jmx":
				files.ServeJMX(w, r)
			case path == "/fsck":
				n.serveFsck(w, r)
			default:
				http.Error(w, "This Hyrax node serves "+webhdfs.Prefix+"/PATH?op=OPERATION, /fsck and /jmx.", http.StatusNotFound)
			}
		}),
	)
	n.serveHTTP(mesh.YARNWeb, &rest.Handler{Caller: n.callerAs})
	return nil
}

func (n *Node) serveHTTP(port mesh.Port, handler http.Handler) {
	hostname, _ := os.Hostname() // without it, fewer names are known
	server := web.Serve(n.listeners[port], web.Config{
		Gate:  auth.NewGate(n.keys, uint32(os.Geteuid()), n.config.Trust),
		Hosts: []string{hostname, n.config.AdvertisedHost}, Logger: n.log, Handler: handler,
	})
	n.onClose(server.Close)
}

// serveFsck takes the caller's name from the parameter that Apache's fsck sends.
func (n *Node) serveFsck(w http.ResponseWriter, r *http.Request) {
	query, err := web.ParseQuery(r.URL.RawQuery)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	credentials := query.Credentials()
	user, _, _ := strings.Cut(query.Get("ugi"), ",") // groups may follow, which nobody chooses for themselves
	credentials.User = cmp.Or(credentials.User, user)
	call, err := web.Authenticate(r, credentials)
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	client := n.clientAs(rpc.Call{Principal: call.Principal})
	defer client.Close()
	fsck.Serve(w, r, fsck.Session{Client: client, NameNode: n.callerAs(call), From: call.Remote.Addr().String()})
}

// The calls made in this process count as one client's, since a client that is new costs the log a search.
var (
	ownClient = rand.Text()[:20]
	ownCalls  atomic.Uint64
)

// callerAs makes calls in this process as call's principal. Each has an id of its own, so an election never applies one twice.
func (n *Node) callerAs(call rpc.Call) rpc.Caller {
	return rpc.CallerFunc(func(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
		call, number := call, ownCalls.Add(1)
		call.ClientID, call.ID = binary.AppendUvarint([]byte(ownClient), number>>31), int32(number&math.MaxInt32)
		return n.clients.Invoke(rpc.WithCall(ctx, call), protocol, method, request)
	})
}

// clientAs returns an HDFS client that works as callerAs does. It is cheap, and must be closed.
func (n *Node) clientAs(call rpc.Call) *hdfs.Client { return n.clientWith(call, conf.Settings{}) }

func (n *Node) clientWith(call rpc.Call, settings conf.Settings) *hdfs.Client {
	cluster := &locate.Cluster{URI: "hdfs://" + locate.Nameservice, User: call.Principal.User, Settings: settings}
	return hdfs.NewClientOver(cluster, n.callerAs(call), &n.datanodes)
}
