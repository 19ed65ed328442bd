package logs

import (
	"context"
	"io"

	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// MaxPiece is the most that one call returns of a log.
const MaxPiece = 1 << 20

// Fetch asks a node for the logs that it has not yet aggregated. They are for their submitter and the superuser.
var Fetch = rpc.Native[Request, Response]("hyrax.yarn.Logs", "fetch")

// Request asks for a piece of one log or, with no Name, for a list of an application's logs.
type Request struct {
	Node string // HOST:PORT
	App  yarnpb.AppID

	Container yarnpb.ContainerID
	Name      string
	Offset    int64
}

// Response holds a list, which is empty if the node has no logs of the application, or a piece, which is empty at the log's end.
type Response struct {
	Files []File
	Piece []byte
}

// ListLive returns an application's logs on one node, by container and name.
func ListLive(ctx context.Context, cluster rpc.Caller, node string, app yarnpb.AppID) ([]File, error) {
	response, err := Fetch.Call(ctx, cluster, &Request{Node: node, App: app})
	if err != nil {
		return nil, err
	}
	return response.Files, nil
}

// OpenLive reads a log from ListLive, from an offset to wherever it ends by then. After io.EOF it may be read again, to follow the log.
func OpenLive(ctx context.Context, cluster rpc.Caller, file File, offset int64) io.Reader {
	request := Request{Node: file.Node, App: file.Container.Attempt.App, Container: file.Container, Name: file.Name, Offset: offset}
	return &liveReader{ctx: ctx, cluster: cluster, next: request}
}

type liveReader struct {
	ctx     context.Context
	cluster rpc.Caller
	next    Request
	piece   []byte
}

func (r *liveReader) Read(p []byte) (int, error) {
	if len(r.piece) == 0 {
		response, err := Fetch.Call(r.ctx, r.cluster, &r.next)
		if err != nil {
			return 0, err
		}
		if r.piece = response.Piece; len(r.piece) == 0 {
			return 0, io.EOF
		}
		r.next.Offset += int64(len(r.piece))
	}
	n := copy(p, r.piece)
	r.piece = r.piece[n:]
	return n, nil
}
