package node

import (
	"context"
	"crypto/rand"
	"math"
	"sync/atomic"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func (n *Node) startWeb(context.Context) error { return nil }

// callerAs makes calls in this process as call's principal. Each has an id of its own, so an election never applies one twice.
func (n *Node) callerAs(call rpc.Call) rpc.Caller {
	call.ClientID = make([]byte, 16)
	_, _ = rand.Read(call.ClientID) // never fails
	var calls atomic.Uint32
	return rpc.CallerFunc(func(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
		call := call
		call.ID = int32(calls.Add(1) & math.MaxInt32)
		return n.clients.Invoke(rpc.WithCall(ctx, call), protocol, method, request)
	})
}

// clientAs returns an HDFS client that works as callerAs does. It is cheap, and must be closed.
func (n *Node) clientAs(call rpc.Call) *hdfs.Client {
	cluster := &locate.Cluster{URI: "hdfs://" + locate.Nameservice, User: call.Principal.User, Settings: conf.Settings{}}
	return hdfs.NewClientOver(cluster, n.callerAs(call), &n.datanodes)
}
