package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
)

// ServeLogs answers logs.Fetch for this node.
func (m *Manager) ServeLogs(server *rpc.Server) { logs.Fetch.Handle(server, m.LiveLogs) }

// LiveLogs answers logs.Fetch as the caller in ctx, whichever node the request names.
func (m *Manager) LiveLogs(ctx context.Context, request *logs.Request) (*logs.Response, error) {
	caller, response := rpc.CallFrom(ctx).Principal, new(logs.Response)
	for _, l := range m.logs.all() {
		if l.App != request.App {
			continue
		}
		if !caller.Super && (caller.Proof == 0 || caller.User != l.Submitter.User) {
			return nil, auth.Denied("the logs of %s are for %s and the superuser, not %s", l.App, l.Submitter.User, caller.User)
		}
		if request.Name == "" {
			response.Files = append(response.Files, l.list(m.node)...)
		} else if piece, err := l.read(request); !errors.Is(err, fs.ErrNotExist) {
			return &logs.Response{Piece: piece}, err
		}
	}
	if request.Name != "" {
		return nil, rpc.Errorf("java.io.FileNotFoundException", "%s has no log %.200q on %s. Once an application ends, its logs move to HDFS", request.Container, request.Name, m.node)
	}
	return response, nil
}

func (l *appLogs) list(node string) (files []logs.File) {
	ids, _ := l.containers() // they may be on their way to HDFS
	for _, id := range ids {
		for file := range l.files(id) {
			file.Node = node
			files = append(files, file)
		}
	}
	return files
}

func (l *appLogs) read(request *logs.Request) ([]byte, error) {
	if request.Offset < 0 {
		return nil, fmt.Errorf("the offset %d is negative", request.Offset)
	}
	file, info, err := l.open(request.Container, request.Name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	piece := make([]byte, min(max(info.Size()-request.Offset, 0), logs.MaxPiece))
	n, err := file.ReadAt(piece, request.Offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return piece[:n], err
}
