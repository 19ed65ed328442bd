package zkcli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
)

// serversVariable is set by `hyrax env`. It is all that names a cluster which serves only ZooKeeper.
const serversVariable = "HYRAX_ZOOKEEPER"

// ensemble is where a cluster serves ZooKeeper. An embedded node stays until release.
type ensemble struct {
	servers string
	release func()
}

func findEnsemble(ctx context.Context, name string, secure bool) (ensemble, error) {
	if servers := os.Getenv(serversVariable); servers != "" && !secure && name == "" && os.Getenv(locate.ClusterVariable) == "" {
		return ensemble{servers, func() {}}, nil
	}
	cluster, err := locate.Find(ctx, locate.Options{Cluster: name})
	if err != nil {
		return ensemble{}, err
	}
	admin := cluster.NewClient(node.AdminProtocol)
	release := func() { _ = admin.Close() } // it has no call under way
	status, err := node.StatusMethod.Call(ctx, admin, &struct{}{})
	var servers []mesh.Endpoint
	switch {
	case err != nil:
	case secure:
		if servers = status.SecureZooKeeper; len(servers) == 0 {
			err = errors.New("the cluster has no ZooKeeper port with TLS")
		}
	default:
		if servers = status.ZooKeeper; len(servers) == 0 {
			err = errors.New("the cluster has no ZooKeeper port without TLS. Give the settings for that with -client-configuration")
		}
	}
	if err != nil {
		release()
		return ensemble{}, fmt.Errorf("%w\nOr name ZooKeeper's own servers with -server HOST:PORT", err)
	}
	var addresses []string
	for _, server := range servers {
		addresses = append(addresses, server.String())
	}
	return ensemble{strings.Join(addresses, ","), release}, nil
}
