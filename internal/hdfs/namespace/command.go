package namespace

import (
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

// Command is a change to the namespace.
type Command interface {
	record.Record
	apply(*tx) error
}

// commands numbers the kinds of command. The log stores the numbers.
var commands = [...]Command{
	1: (*Found)(nil), 2: (*Mkdirs)(nil), 3: (*Rename)(nil), 4: (*Delete)(nil), 5: (*Reap)(nil),
	6: (*SetMode)(nil), 7: (*SetOwner)(nil), 8: (*SetTimes)(nil),
	9: (*Create)(nil), 10: (*AddBlock)(nil), 11: (*AbandonBlock)(nil), 12: (*Sync)(nil), 13: (*Complete)(nil),
	14: (*Recover)(nil), 15: (*Relocate)(nil), 16: (*Begin)(nil), 17: (*Batch)(nil),
	18: (*EditACL)(nil), 19: (*SetXAttr)(nil), 20: (*SetQuota)(nil), 21: (*SetReplication)(nil), 22: (*Accessed)(nil),
	23: (*Append)(nil), 24: (*Truncate)(nil), 25: (*Concat)(nil), 26: (*Restamp)(nil), 27: (*Repipe)(nil), 28: (*Seize)(nil),
	29: (*Evict)(nil), 30: (*SetSafeMode)(nil), 31: (*Retire)(nil), 32: (*SetBandwidth)(nil), 33: (*Undo)(nil),
}

var commandNumbers = func() map[reflect.Type]uint8 {
	numbers := map[reflect.Type]uint8{}
	for i, command := range commands {
		numbers[reflect.TypeOf(command)] = uint8(i)
	}
	return numbers
}()

// Request is a command with every input but the time.
type Request struct {
	User    access.User
	Command Command
	// Cleared holds the large directories that passed View.CheckRemovable.
	Cleared []InodeID
}

// Fields implements record.Record.
func (r *Request) Fields(c *record.Codec) {
	kind := commandNumbers[reflect.TypeOf(r.Command)]
	record.Number(c, &kind)
	record.String(c, &r.User.Name)
	record.List(c, &r.User.Groups, record.String)
	record.Bool(c, &r.User.Super)
	record.List(c, &r.Cleared, record.Number)
	if r.Command == nil && kind > 0 && int(kind) < len(commands) {
		r.Command, _ = reflect.New(reflect.TypeOf(commands[kind]).Elem()).Interface().(Command)
	}
	if r.Command != nil {
		r.Command.Fields(c)
	}
}

// Result is what a command gives back. Each command says which fields it sets.
type Result struct {
	// Buried says that the command left work for Reap.
	Buried bool
	Epoch  uint64
	Offset int64
	Blocks []Block
	// Uneven holds the finished blocks that any command left with a suspect replica, or too few or many.
	Uneven []Block
	Inode  Inode
}

// Fields implements record.Record.
func (r *Result) Fields(c *record.Codec) {
	record.Bool(c, &r.Buried)
	record.Number(c, &r.Epoch)
	record.Number(c, &r.Offset)
	record.List(c, &r.Blocks, record.Nested)
	record.List(c, &r.Uneven, record.Nested)
	r.Inode.Fields(c)
}

var idleTxs = sync.Pool{New: func() any { return new(tx) }}

// Apply runs an encoded Request, and returns an encoded Result.
func Apply(store record.Store, now time.Time, request []byte) ([]byte, error) {
	var r Request
	if err := record.DecodeShared(request, &r); err != nil || r.Command == nil {
		err = fmt.Errorf("a namespace command: %w", record.ErrMalformed)
		store.Fail(err)
		return nil, err
	}
	t := idleTxs.Get().(*tx)
	*t = tx{View: View{Reader: store, User: r.User}.withRoom(), store: store, now: now.UnixMilli(), scratch: t.scratch, pending: t.pending[:0]}
	defer idleTxs.Put(t)
	defer t.room.free()
	t.removal = removalCheck{cleared: r.Cleared, budget: removalBudget}
	if err := t.checkSafeMode(r.Command); err != nil {
		return nil, err
	}
	if err := r.Command.apply(t); err != nil {
		return nil, err
	}
	if err := t.settle(); err != nil {
		return nil, err
	}
	if t.counts != nil {
		t.put([]byte{countersSpace}, t.counts)
	}
	return record.Encode(&t.result), nil
}
