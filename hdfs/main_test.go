package hdfs_test

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// TestMain runs the node that the examples find.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "hyrax-")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	running, err := node.Start(context.Background(), node.Config{Dir: dir, Ports: node.FreePorts()})
	if err != nil {
		log.Panic(err)
	}
	defer running.Close()
	err = errors.Join(os.Setenv("HYRAX_CLUSTER", datadir.Socket(dir)), os.Unsetenv("HADOOP_CONF_DIR"), os.Unsetenv("HADOOP_USER_NAME"))
	if err != nil {
		log.Panic(err)
	}
	m.Run()
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func connect(t testing.TB, cluster *hyraxtest.Cluster, user string) *hdfs.Client {
	return connectTo(t, cluster.Address(), user)
}

func connectTo(t testing.TB, address, user string) *hdfs.Client {
	client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: address, User: user})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// intercept returns a client that gets the NameNode's responses through a function.
func intercept(t *testing.T, cluster *hyraxtest.Cluster, change func(method string, response []byte) []byte) *hdfs.Client {
	found, findErr := locate.Find(t.Context(), locate.Options{Cluster: cluster.Address()})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, findErr, err)
	namenode, server := found.NewClient(hdfspb.ClientProtocol), rpc.NewServer(nil)
	server.HandleProtocol(hdfspb.ClientProtocol, func(ctx context.Context, method string, request []byte) ([]byte, error) {
		response, err := namenode.Invoke(ctx, hdfspb.ClientProtocol, method, request)
		return change(method, response), err
	})
	go server.Serve(listener, anyone{})
	t.Cleanup(func() {
		server.Close()
		_ = namenode.Close()
	})
	return connectTo(t, listener.Addr().String(), "")
}

// changeLocations returns a client that only opens files, and is told other things about their blocks.
func changeLocations(t *testing.T, cluster *hyraxtest.Cluster, change func(*hdfspb.LocatedBlocksProto)) *hdfs.Client {
	return intercept(t, cluster, func(_ string, encoded []byte) []byte {
		var response hdfspb.GetBlockLocationsResponseProto
		_ = response.UnmarshalVT(encoded)
		change(response.Locations)
		encoded, _ = response.MarshalVT()
		return encoded
	})
}

type anyone struct{ rpc.Authenticator }

func (anyone) Accept(net.Conn) auth.Claim {
	return func(name string) (auth.Principal, error) { return auth.Principal{User: name}, nil }
}
