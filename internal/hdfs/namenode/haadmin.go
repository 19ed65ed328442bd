package namenode

import (
	"context"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// serveServiceState calls a node active if it can reach a leader, since it then answers every call.
func (s *service) serveServiceState() {
	state := func(ctx context.Context) *pb.HAServiceStateProto {
		if _, err := s.Group.Leader(ctx); err != nil {
			return pb.HAServiceStateProto_STANDBY.Enum()
		}
		return pb.HAServiceStateProto_ACTIVE.Enum()
	}
	pb.GetHAServiceState.Handle(s.Clients, func(ctx context.Context, _ *pb.HAServiceStateRequestProto) (*pb.HAServiceStateResponseProto, error) {
		return &pb.HAServiceStateResponseProto{State: state(ctx)}, nil
	})
	pb.GetServiceStatus.Handle(s.Clients, func(ctx context.Context, _ *pb.GetServiceStatusRequestProto) (*pb.GetServiceStatusResponseProto, error) {
		return &pb.GetServiceStatusResponseProto{State: state(ctx), ReadyToBecomeActive: new(true)}, nil
	})
	pb.MonitorHealth.Handle(s.Clients, func(ctx context.Context, _ *pb.MonitorHealthRequestProto) (*pb.MonitorHealthResponseProto, error) {
		if _, err := s.Group.Leader(ctx); err != nil {
			return nil, rpc.Errorf("org.apache.hadoop.ha.HealthCheckFailedException", "%v", err)
		}
		return nil, nil
	})
	s.Clients.HandleProtocol(pb.HAServiceProtocol, func(_ context.Context, method string, _ []byte) ([]byte, error) {
		return nil, rpc.Errorf(rpc.ClassNoSuchMethod, "Hyrax does not serve %.100s: the nodes elect a leader themselves, and every one is active", method)
	})
}
