// Package datanode serves a block store over HDFS's data transfer protocol.
//
// Invariants:
//   - Every request needs a token for its block.
//   - A byte is stored, or passed down the pipeline, only after its checksum is verified.
//   - A block's last packet, and an hsync's, is acked only once it is durable on every node.
//   - A set-up that fails deletes nothing but the empty replica that it made.
//   - A node connects only to members of its cluster, whatever addresses a request holds.
package datanode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	maxConnections = 4096 // as dfs.datanode.max.transfer.threads
	maxPipeline    = 512  // as dfs.replication.max
	// requestTimeout is how long a connection may go without a request.
	requestTimeout = 10 * time.Second
	// readerTimeout is how long a reader may leave its data unread, as dfs.datanode.socket.write.timeout.
	readerTimeout = 8 * time.Minute
)

// Config configures a Server.
type Config struct {
	Store  *blockstore.Store
	Keys   *auth.Keys
	Mesh   *mesh.Node
	Logger *slog.Logger // nil discards
	// Dial, if set, opens the connections to other nodes.
	Dial func(ctx context.Context, address string) (net.Conn, error)

	silence time.Duration // in place of transfer.Silence
}

// A Server is one node's DataNode.
type Server struct {
	cfg     Config
	mirrors transfer.Pool
	slots   chan struct{}

	fetches   blockstore.Turns
	bandwidth *rate.Limiter // of the fetches that have a limit

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	mu      sync.Mutex // orders serving.Add before serving.Wait
	serving sync.WaitGroup
}

// New returns a server that takes the NameNode's fetches, and clients' requests once it is given a listener.
func New(cfg Config) *Server {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.silence = cmp.Or(cfg.silence, transfer.Silence)
	s := &Server{cfg: cfg, slots: make(chan struct{}, maxConnections), bandwidth: rate.NewLimiter(rate.Inf, transfer.BufferSize)}
	s.mirrors.Dial = cfg.Dial
	s.ctx, s.cancel = context.WithCancel(context.Background())
	heartbeat.FetchMethod.Handle(cfg.Mesh.Server(), s.fetch)
	return s
}

// Serve takes connections until the listener or the server is closed. It closes the listener.
func (s *Server) Serve(listener net.Listener) {
	if !s.enter() {
		_ = listener.Close()
		return
	}
	defer s.serving.Done()
	defer listener.Close()
	defer context.AfterFunc(s.ctx, func() { _ = listener.Close() })()
	rpc.AcceptLoop(listener, s.cfg.Logger, s.serveConn)
}

// Close ends every connection and waits for its work. It leaves the store open.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.serving.Wait()
	s.mirrors.Close()
}

func (s *Server) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.serving.Add(1)
	return true
}

func (s *Server) serveConn(socket net.Conn) {
	conn := transfer.NewConn(socket)
	defer conn.Close()
	if !s.enter() {
		return
	}
	defer s.serving.Done()
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	default:
		_ = conn.Send(refusal(fmt.Errorf("this node is serving its limit of %d block transfers: try again", maxConnections)).Response())
		return
	}
	var err error
	for err == nil {
		err = s.serveRequest(conn)
	}
	if refused, ok := err.(*transfer.StatusError); ok { //nolint:errorlint // a wrapped one is a mirror's, and has been passed on
		s.cfg.Logger.Info("refused a block transfer", "client", socket.RemoteAddr(), "error", err)
		_ = conn.Send(refused.Response())
		conn.Drain()
	}
}

// serveRequest returns nil if the connection can take another. A bare
// *transfer.StatusError is a refusal that is yet to be sent.
func (s *Server) serveRequest(conn *transfer.Conn) error {
	conn.Timeout = requestTimeout
	op, err := conn.ReadOp()
	if _, foreign := errors.AsType[*transfer.VersionError](err); foreign {
		return refusal(err)
	} else if err != nil {
		return err
	}
	switch op {
	case transfer.OpRead:
		return s.serveRead(conn)
	case transfer.OpWrite:
		return s.serveWrite(conn)
	case transfer.OpChecksum:
		return s.serveChecksum(conn)
	case transfer.OpTransfer:
		return s.serveTransfer(conn)
	}
	return unsupported(op.String())
}

func (s *Server) authorize(base *hdfspb.BaseHeaderProto, need auth.Access) error {
	token := auth.Token{
		Identifier: base.GetToken().GetIdentifier(), Password: base.GetToken().GetPassword(),
		Kind: base.GetToken().GetKind(), Service: base.GetToken().GetService(),
	}
	return s.cfg.Keys.CheckBlock(token, base.GetBlock().GetBlockId(), need, time.Now())
}

// call sends a request to a member's DataNode.
func (s *Server) call(ctx context.Context, id mesh.ID, timeout time.Duration, send func(*transfer.Conn) error) (*transfer.Call, error) {
	member, known := s.cfg.Mesh.Member(id)
	if !known {
		return nil, fmt.Errorf("%v is not a node of this cluster", id)
	}
	return s.mirrors.Start(ctx, member.Address(mesh.Data).String(), timeout, send)
}

// callTarget is call for a node that a client names, which is found by its id alone.
func (s *Server) callTarget(target *hdfspb.DatanodeInfoProto, timeout time.Duration, send func(*transfer.Conn) error) (*transfer.Call, error) {
	id, err := mesh.ParseID(target.GetId().GetDatanodeUuid())
	if err != nil {
		return nil, err
	}
	return s.call(s.ctx, id, timeout, send)
}

func success() *hdfspb.BlockOpResponseProto {
	return &hdfspb.BlockOpResponseProto{Status: hdfspb.Status_SUCCESS.Enum(), FirstBadLink: new(""), Message: new(transfer.Extended)}
}

func unsupported(what string) *transfer.StatusError {
	return &transfer.StatusError{Status: hdfspb.Status_ERROR_UNSUPPORTED, Message: "Hyrax does not support " + what}
}

// refusal gives an error the status that Hadoop's clients act on.
func refusal(err error) *transfer.StatusError {
	status := hdfspb.Status_ERROR
	if _, denied := errors.AsType[*auth.DeniedError](err); denied {
		status = hdfspb.Status_ERROR_ACCESS_TOKEN
	} else if _, mismatch := errors.AsType[*checksum.MismatchError](err); mismatch {
		status = hdfspb.Status_ERROR_CHECKSUM
	} else if errors.Is(err, blockstore.ErrExists) {
		status = hdfspb.Status_ERROR_EXISTS
	}
	return &transfer.StatusError{Status: status, Message: err.Error()}
}
