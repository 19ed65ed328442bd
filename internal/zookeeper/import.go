package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// A step of an import has about so many nodes or bytes.
const importBatch, importBatchBytes = 1000, 1 << 20

// ImportMethod takes an encoded tree.ImportStep, and returns its cursor. The node serves it, to administrators only.
var ImportMethod = rpc.Native[[]byte, []byte]("hyrax.zookeeper.Admin", "import")

var errImporting = errors.New("an import has not finished. Wait for it, run `hyrax zk import` again, or give it up with `hyrax zk import -cancel`")

// Import loads a whole tree into an ensemble that has none of its users' nodes, through the node that caller reaches.
// Nodes come after their parents, and include those that every tree has. With none, it only clears an import that did not finish.
func Import(ctx context.Context, caller rpc.Caller, nodes []tree.Imported, lastZxid int64) error {
	for i := range nodes {
		// Apache allows more by a setting. A value that the store cannot cache would slow every read of the keys beside it.
		if n := &nodes[i]; len(n.Data) > wire.MaxPacket {
			return fmt.Errorf("%s has %d bytes, over the limit of %d. Shrink or delete it in Apache's tree first; large data belongs in HDFS", n.Path, len(n.Data), wire.MaxPacket)
		} else if !n.ACL.Fits() {
			return fmt.Errorf("the ACL of %s has over 128 entries or 8 KiB. Shorten it in Apache's tree first", n.Path)
		}
	}
	id, total := rand.Int64()|1, max(int64(len(nodes)), tree.FirstNodes)
	take := func(step tree.ImportStep) (cursor string, err error) {
		step.ID = id
		answer, err := ImportMethod.Call(ctx, caller, new(record.Encode(&step)))
		if err != nil {
			return "", err
		}
		return string(*answer), nil
	}
	cursor, err := take(tree.ImportStep{Phase: tree.ImportStart, Total: int64(len(nodes))})
	if err != nil {
		return err
	}
	for cursor != "" && err == nil {
		cursor, err = take(tree.ImportStep{Phase: tree.ImportStart, Cursor: cursor})
	}
	for len(nodes) > 0 && err == nil {
		count := 0
		for size := 0; count < min(len(nodes), importBatch) && size < importBatchBytes; count++ {
			size += len(record.Encode(&nodes[count]))
		}
		_, err = take(tree.ImportStep{Phase: tree.ImportNodes, Nodes: nodes[:count]})
		nodes = nodes[count:]
	}
	if err == nil {
		_, err = take(tree.ImportStep{Phase: tree.ImportFinish, Zxid: lastZxid, Total: total})
	}
	if err != nil {
		return fmt.Errorf("%w.\nThe ensemble serves no client until an import finishes. Run it again, or give it up with `hyrax zk import -cancel`", err)
	}
	return nil
}

// TakeImportStep is the handler of ImportMethod. Its caller has checked who asks.
func (s *Server) TakeImportStep(ctx context.Context, encoded *[]byte) (*[]byte, error) {
	var step tree.ImportStep
	if err := record.Decode(*encoded, &step); err != nil {
		return nil, fmt.Errorf("a step of an import: %w", err)
	}
	request := command{kind: importStep, packets: string(*encoded)}
	cursor, err := s.config.Group.Propose(ctx, request.proposal(step.Phase != tree.ImportNodes))
	return &cursor, err
}

func (m *Machine) applyImport(tx *replog.Tx, encoded string) ([]byte, error) {
	var step tree.ImportStep
	if err := record.Decode([]byte(encoded), &step); err != nil {
		tx.Fail(fmt.Errorf("a step of a ZooKeeper import: %w", err))
		return nil, err
	}
	cursor, ended, err := m.tx.Import(&step)
	for _, session := range ended {
		m.sessions = append(m.sessions, sessionChange{session, true})
	}
	return []byte(cursor), err
}
