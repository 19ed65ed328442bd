package hdfsadmin

import (
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/java"
)

// The balancer's exit codes, beside 0.
const (
	exitNoMove       = 254
	exitIO           = 252
	exitBadArguments = 251
)

// Balancer is `hyrax balancer`.
var Balancer = program("balancer", `[OPTIONS]
Moves replicas from full nodes to empty ones. It is safe to stop at any time.
  -threshold PERCENT   how far a node's share of used space may be from the cluster's (10)
  -bandwidth BYTES     a second for each node, such as 50m (default: the cluster's setting)`, runBalancer)

func parseBalancer(args []string) (request admin.Balance, err error) {
	for request.Threshold = 10; len(args) > 0; args = args[2:] {
		switch flag := strings.ToLower(args[0]); {
		case flag != "-threshold" && flag != "-bandwidth" && flag != "-policy":
			return request, tool.UsageError("Hyrax does not support the option " + args[0])
		case len(args) == 1:
			return request, tool.UsageError(args[0] + " needs a value")
		case flag == "-bandwidth":
			if request.Bandwidth, err = parseSize(args[1], "bandwidth"); err != nil {
				return request, err
			}
		case flag == "-threshold":
			if request.Threshold, err = strconv.ParseFloat(args[1], 64); err != nil || !(request.Threshold > 0 && request.Threshold <= 100) {
				return request, tool.UsageError("-threshold " + args[1] + ": give a percentage above 0, up to 100")
			}
		case !strings.EqualFold(args[1], "datanode") && !strings.EqualFold(args[1], "blockpool"): // the same, with one pool
			return request, tool.UsageError("-policy " + args[1] + ": give datanode or blockpool")
		}
	}
	return request, nil
}

func runBalancer(s *session, args []string) error {
	request, err := parseBalancer(args)
	if err != nil {
		s.code = exitBadArguments
		return err
	}
	s.code = exitIO
	if err := s.connect(); err != nil {
		return err
	}
	if request.Bandwidth == 0 {
		if request.Bandwidth, err = s.settings.Bytes("dfs.datanode.balance.bandwidthPerSec", 0); err != nil {
			return err
		}
	}
	const columns = "%-24s %10v %19s %18s %17s %17v %s\n"
	began := time.Now()
	stamp := func() string { return time.Now().Format("Jan 2, 2006, 3:04:05 PM") }
	bytes := func(n int64) string { return java.FormatSize(n, "B", 2) }
	s.printf(columns, "Time Stamp", "Iteration#", "Bytes Already Moved", "Bytes Left To Move", "Bytes Being Moved", "Blocks Moved", "NameNode")
	for iteration, moved, blocks := 0, int64(0), int64(0); s.code == exitIO; iteration++ {
		round, err := admin.BalanceMethod.Call(s.ctx, s.namenode, &request)
		if err != nil {
			return err
		}
		moved, blocks = moved+round.Moved, blocks+round.Blocks
		s.printf(columns, stamp(), iteration, bytes(moved), bytes(round.Left), bytes(round.Moved), blocks, s.cluster.URI)
		if round.Left == 0 {
			s.printf("The cluster is balanced. Exiting...\n")
			s.code = 0
		} else if round.Blocks == 0 {
			s.printf("No block can be moved. Exiting...\n")
			s.code = exitNoMove
		}
	}
	s.printf("%-24s Balancing took %.3f seconds\n", stamp(), time.Since(began).Seconds())
	return nil
}
