package zkcli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
)

// serversVariable is set by `hyrax env`. It is all that names a cluster which serves only ZooKeeper.
const serversVariable = "HYRAX_ZOOKEEPER"

// ensemble is where a cluster serves ZooKeeper. An embedded node stays until release.
type ensemble struct {
	servers string
	release func()
}

func findEnsemble(ctx context.Context, name string) (ensemble, error) {
	if servers := os.Getenv(serversVariable); servers != "" && name == "" && os.Getenv(locate.ClusterVariable) == "" {
		return ensemble{servers, func() {}}, nil
	}
	cluster, err := locate.Find(ctx, locate.Options{Cluster: name})
	if err != nil {
		return ensemble{}, err
	}
	admin := cluster.NewClient(node.AdminProtocol)
	release := func() { _ = admin.Close() } // it has no call under way
	status, err := node.StatusMethod.Call(ctx, admin, &struct{}{})
	if err == nil && len(status.ZooKeeper) == 0 {
		err = errors.New("the cluster has no ZooKeeper port without TLS")
	}
	if err != nil {
		release()
		return ensemble{}, fmt.Errorf("%w\nOr name ZooKeeper's own servers with -server HOST:PORT", err)
	}
	var addresses []string
	for _, server := range status.ZooKeeper {
		addresses = append(addresses, server.String())
	}
	return ensemble{strings.Join(addresses, ","), release}, nil
}
