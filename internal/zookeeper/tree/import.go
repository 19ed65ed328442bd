package tree

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// clearBatch is how many keys of an unfinished import one step deletes.
const clearBatch = 2000

// ImportPhase is the kind of an ImportStep. The log stores these numbers.
type ImportPhase uint8

// The phases, in their order. From the first until the last the tree has no session, and so no reader.
const (
	// ImportStart takes an empty tree, or clears one whose import did not finish. It is repeated until it gives no Cursor.
	ImportStart ImportPhase = iota + 1
	ImportNodes
	ImportFinish
)

// ImportStep is part of the loading of a tree from elsewhere. Taking one twice does no harm.
type ImportStep struct {
	Phase ImportPhase
	// ID names the import, and is not zero. One that starts later displaces it.
	ID     int64
	Cursor string
	Nodes  []Imported // each after its parent
	// Zxid is the last one of the tree's source, and Total counts all of its nodes. A start with no Total only takes over an unfinished import.
	Zxid, Total int64
}

// Imported is a node that is not ephemeral. The tree counts its children, so Children is ignored.
type Imported struct {
	Path string
	Node
	Data []byte
}

// Fields implements record.Record.
func (s *ImportStep) Fields(c *record.Codec) {
	record.Number(c, &s.Phase)
	record.Number(c, &s.ID)
	record.String(c, &s.Cursor)
	record.Number(c, &s.Zxid)
	record.Number(c, &s.Total)
	record.List(c, &s.Nodes, record.Nested[Imported])
}

// Fields implements record.Record.
func (n *Imported) Fields(c *record.Codec) {
	data, present := unsafe.String(unsafe.SliceData(n.Data), len(n.Data)), n.Data != nil
	record.String(c, &n.Path)
	record.Nested(c, &n.Node)
	record.Bool(c, &present)
	if record.String(c, &data); present && n.Data == nil {
		n.Data = append([]byte{}, data...)
	}
}

// Importing reports whether the tree holds only part of an import.
func (t *Tx) Importing() bool { return t.totals.importing }

// Import takes a step, and returns the sessions that it ended. After an error the caller drops its changes.
func (t *Tx) Import(step *ImportStep) (cursor string, ended []Session, err error) {
	ours := step.ID != 0 && step.ID == t.totals.importID
	switch {
	case step.Phase == ImportFinish && ours && !t.totals.importing:
	case step.Phase == ImportStart && step.Cursor == "" && step.ID != 0:
		return t.startImport(step)
	case !ours || !t.totals.importing:
		err = errors.New("another import has taken this one's place")
	case step.Phase == ImportStart:
		cursor = t.clear(step.Cursor)
	case step.Phase == ImportNodes:
		for i := 0; i < len(step.Nodes) && err == nil; i++ {
			err = t.importNode(&step.Nodes[i])
		}
	case step.Phase != ImportFinish:
		err = fmt.Errorf("an import has no phase %d", step.Phase)
	case step.Total != t.totals.Nodes:
		err = fmt.Errorf("the tree has %d of the import's %d nodes", t.totals.Nodes, step.Total)
	default:
		t.totals.Zxid, t.totals.importing = max(t.totals.Zxid, step.Zxid)+1, false
	}
	return cursor, nil, err
}

func (t *Tx) startImport(step *ImportStep) (cursor string, ended []Session, err error) {
	if !t.totals.importing && step.Total == 0 {
		return "", nil, errors.New("there is no unfinished import")
	} else if theirs := t.totals.Nodes - FirstNodes; !t.totals.importing && theirs > 0 {
		return "", nil, fmt.Errorf("an import needs an empty tree, and this one has %d of its users' nodes. Delete them, or import into a new cluster", theirs)
	}
	ended = t.Sessions()
	for _, s := range ended {
		t.Expire(s.ID, s.Attachment)
	}
	t.totals.importID, t.totals.importing = step.ID, true
	return t.clear(""), ended, nil
}

// clear deletes some keys of nodes from a key on, and returns where to go on. After the last it founds the tree again.
func (t *Tx) clear(from string) (cursor string) {
	var keys []string
	for _, space := range []byte{nodeSpace, perishableSpace, valueSpace} { // in the order of their keys
		if len(keys) < clearBatch && (from == "" || from[0] <= space) {
			t.store.Scan([]byte{space}, []byte(max(from, string(space))), func(key, _ []byte) bool {
				keys = append(keys, string(key))
				return len(keys) < clearBatch
			})
		}
	}
	for _, key := range keys {
		t.store.Delete([]byte(key))
	}
	if len(keys) == clearBatch {
		return keys[clearBatch-1]
	}
	t.totals = Totals{Zxid: t.totals.Zxid, importID: t.totals.importID, importing: true}
	t.found()
	return ""
}

func (t *Tx) importNode(given *Imported) error {
	path, n := given.Path, given.Node
	if err := wire.CheckPath(path); err != nil {
		return err
	} else if n.Lifetime == Ephemeral || n.Lifetime > Timed || n.Lifetime != Lasting && special(path) {
		return fmt.Errorf("%s is of a kind that cannot be imported", path)
	}
	exists := t.Load(path, &t.node)
	n.Children, n.length = t.node.Children, t.node.length
	parent, _ := wire.Split(path)
	switch {
	case exists && special(path) && path != configPath: // that one describes the ensemble
		t.saveWith(path, &n, given.Data)
	case exists:
	case !t.Load(parent, &t.parent):
		return fmt.Errorf("%s comes before its parent", path)
	default:
		t.add(path, &n, given.Data)
		t.parent.Children++
		t.save(parent, &t.parent)
	}
	return nil
}
