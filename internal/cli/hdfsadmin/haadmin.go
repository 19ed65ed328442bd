package hdfsadmin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const stateTimeout = 20 * time.Second

var haadmin = withVerbs("haadmin", []verb{
	{"getServiceState", "ID | HOST:PORT", 1, 1, getServiceState},
	{"getAllServiceState", "", 0, 0, getAllServiceState},
	{"checkHealth", "ID | HOST:PORT", 1, 1, checkHealth},
}, "transitionToActive transitionToStandby transitionToObserver failover",
	"Hyrax does not have this command: every node is active, and failover needs no help")

// HAAdmin is `hyrax haadmin`.
func HAAdmin(ctx context.Context, env tool.Env, args []string) int {
	if i := slices.Index(args, "-ns"); i >= 0 && i+1 < len(args) {
		args = slices.Concat([]string{"-fs", "hdfs://" + args[i+1]}, args[:i], args[i+2:])
	}
	return haadmin(ctx, env, args)
}

// nameNodes returns those that the settings give to the nameservice, or else the cluster's nodes as `hyrax env` would name them.
func (s *session) nameNodes() (ids, addresses []string, err error) {
	service := strings.TrimPrefix(s.cluster.URI, "hdfs://")
	for _, id := range s.cluster.Settings.List("dfs.ha.namenodes." + service) {
		ids, addresses = append(ids, id), append(addresses, s.cluster.Settings.String("dfs.namenode.rpc-address."+service+"."+id, ""))
	}
	if len(ids) > 0 {
		return ids, addresses, nil
	}
	status, err := node.StatusMethod.Call(s.ctx, s.namenode, &struct{}{})
	if err != nil {
		return nil, nil, err
	}
	for i, address := range status.HDFS {
		ids, addresses = append(ids, locate.NameNodeID(i)), append(addresses, address.String())
	}
	return ids, addresses, nil
}

func (s *session) addressOf(id string) (string, error) {
	if strings.Contains(id, ":") {
		return id, nil
	}
	ids, addresses, err := s.nameNodes()
	if i := slices.Index(ids, id); i >= 0 {
		return addresses[i], nil
	} else if err == nil {
		err = fmt.Errorf("there is no node %s: give one of %s, or HOST:PORT", id, strings.Join(ids, ", "))
	}
	return "", err
}

// askNode calls one node, once.
func askNode[Req, Resp any](s *session, id string, method rpc.Method[Req, Resp]) (*Resp, error) {
	address, err := s.addressOf(id)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, stateTimeout)
	defer cancel()
	client := s.cluster.At(address).NewPlainClient(pb.HAServiceProtocol)
	defer client.Close()
	return method.Call(ctx, client, new(Req))
}

func (s *session) stateOf(id string) (string, error) {
	response, err := askNode(s, id, pb.GetServiceStatus)
	return strings.ToLower(response.GetState().String()), err
}

func getServiceState(s *session, args []string) error {
	state, err := s.stateOf(args[0])
	return s.confirm(err, state)
}

func getAllServiceState(s *session, _ []string) error {
	_, addresses, err := s.nameNodes()
	for _, address := range addresses {
		state, err := s.stateOf(address)
		if err != nil {
			state, _, _ = strings.Cut("Failed to connect: "+err.Error(), "\n")
		}
		s.printf("%-50s %-10s\n", address, state)
	}
	return err
}

func checkHealth(s *session, args []string) error {
	_, err := askNode(s, args[0], pb.MonitorHealth)
	return err
}
