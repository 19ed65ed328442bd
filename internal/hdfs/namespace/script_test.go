package namespace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
)

var faultNames = [...]string{"", "Impossible", "NotFound", "Exists", "NotDirectory", "NotEmpty", "BeingWritten", "NotHolder", "StaleEpoch",
	"IsFile", "BadArgument", "IllegalArgument", "NoXAttr", "OverNameQuota", "OverSpaceQuota", "InSafeMode", "Recovering"}

// TestScripts runs testdata. A case is "as USER [GROUP...]", then a command on
// each line; the superuser is root. Blocks are numbered from 1.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, file string) {
		s := script{memory: newMemory(), files: map[string]InodeID{}}
		datadriven.RunTest(t, file, func(_ *testing.T, d *datadriven.TestData) string {
			s.user = access.User{Name: d.CmdArgs[0].Key, Super: d.CmdArgs[0].Key == "root"}
			for _, group := range d.CmdArgs[1:] {
				s.user.Groups = append(s.user.Groups, group.Key)
			}
			var out strings.Builder
			for line := range strings.Lines(d.Input) {
				text, err := s.run(strings.Fields(line))
				if refusal, ok := errors.AsType[*Error](err); ok {
					text = faultNames[refusal.Fault] + ": " + refusal.Message
				} else if err != nil {
					text = err.Error()
				}
				fmt.Fprintln(&out, text)
			}
			return out.String()
		})
	})
}

type script struct {
	*memory
	user  access.User
	files map[string]InodeID // by the path at which each was created
}

func (s *script) run(words []string) (string, error) {
	switch v := s.view(s.user); words[0] {
	case "ls":
		var entries []string
		_, err := v.List(words[1], "", func(name string, n *Inode) bool {
			entries = append(entries, strings.TrimSpace(fmt.Sprintf("%s %v %d %s", name, n.Object, n.Size(), n.Holder)))
			return true
		})
		return "[" + strings.Join(entries, ", ") + "]", err
	case "read":
		_, err := v.File(words[1], access.Read)
		return "ok", err
	case "count":
		summary, err := v.Summarize(words[1], func() error { return nil })
		return fmt.Sprintf("%+v", summary.Usage()), err
	case "getfacl":
		n, err := v.Stat(words[1])
		return fmt.Sprint(n.Mode, " ", n.ACL), err
	case "getfattr":
		all, err := v.XAttrs(words[1], words[2:])
		return fmt.Sprint(all), err
	case "block":
		number, _ := strconv.Atoi(words[1])
		b, _ := v.Block(firstBlock - 1 + BlockID(number))
		return fmt.Sprintf("stamp %d, %d bytes, on %v, suspect %v, leaving %v", b.Stamp, b.Length, b.Nodes, b.Suspects, b.Leaving), nil
	case "reap":
		freed, _, err := s.reapAll()
		for i := range freed {
			freed[i] -= firstBlock - 1
		}
		return fmt.Sprint("freed ", freed), err
	}
	result, err := s.do(s.user, s.command(append(words, "", "", "")))
	switch {
	case len(result.Blocks) > 0 && result.Epoch != 0:
		return fmt.Sprint("stamp ", result.Epoch), err
	case result.Inode.ID != 0:
		s.files[words[1]] = result.Inode.ID
	case len(result.Blocks) > 0:
		return fmt.Sprintf("block %d at %d", result.Blocks[0].ID-firstBlock+1, result.Offset), err
	case result.Epoch != 0:
		return fmt.Sprint("epoch ", result.Epoch), err
	}
	return "ok", err
}

func (s *script) command(w []string) Command {
	number := func(i int) int64 { n, _ := strconv.ParseInt(w[i], 0, 64); return n }
	writer, last := Writer{s.files[w[1]], w[1], w[2]}, Written{}
	if number(3) > 0 {
		last = Written{firstBlock - 1 + BlockID(number(3)), number(4)}
	}
	nodes := func(i int) (ids []NodeID) {
		for _, digit := range w[i] {
			ids = append(ids, NodeID(digit-'0'))
		}
		return ids
	}
	block, _ := s.view(superuser).Block(firstBlock - 1 + BlockID(number(1)))
	switch w[0] {
	case "append":
		return &Append{Path: w[1], Holder: w[2], Down: nodes(3)}
	case "truncate":
		return &Truncate{w[1], number(2)}
	case "undo":
		return &Undo{writer, w[3] == "", number(3)}
	case "concat":
		return &Concat{w[1], w[2 : len(w)-3]}
	case "restamp":
		return &Restamp{block.ID, w[2]}
	case "repipe":
		return &Repipe{block.ID, w[2], uint64(number(3)), nodes(4)}
	case "seize":
		return &Seize{writer.File, w[2]}
	case "see":
		sighting := block.Sighting(nodes(2)[0], Condition(slices.Index([]string{"", "present", "absent", "accused", "damaged", "verified", "spared"}, w[3])))
		sighting.Stamp = cmp.Or(uint64(number(4)), sighting.Stamp)
		return &Relocate{[]Sighting{sighting}}
	case "evict":
		return &Evict{block.Sighting(nodes(2)[0], Absent), nodes(3)}
	case "setrep":
		return &SetReplication{w[1], number(2)}
	case "quota":
		return &SetQuota{w[1], Quota{number(2), number(3)}}
	case "safemode":
		return &SetSafeMode{w[1] == "enter"}
	case "setfacl":
		entries, _ := acl.Parse(w[3], w[2] != "-x")
		return &EditACL{w[1], acl.Edit(slices.Index([]string{"", "--set", "-m", "-x", "-k", "-b"}, w[2])), entries}
	case "setfattr":
		return &SetXAttr{Path: w[1], Name: w[2], Value: w[3], Remove: w[3] == "-x", MayCreate: w[4] != "-replace", MayReplace: w[4] != "-create"}
	case "mkdir":
		return &Mkdirs{w[1], batchDirectory, w[2] == "-p"}
	case "create":
		return &Create{Path: w[1], Holder: w[2], Permission: batchFile, Replication: 3, BlockSize: 512, Parents: true, Overwrite: w[3] == "-f"}
	case "add":
		return &AddBlock{writer, last, []NodeID{1, 2, 3}}
	case "abandon":
		return &AbandonBlock{writer, last.Block}
	case "sync":
		return &Sync{writer, number(3)}
	case "close":
		return &Complete{writer, last}
	case "recover":
		return &Recover{writer.File, last, []NodeID{1}, uint64(number(2))}
	case "mv":
		return &Rename{From: w[1], To: w[2], Existing: map[string]OnExisting{"-f": Overwrite}[w[3]], ToTrash: w[3] == "-trash"}
	case "rm":
		return &Delete{w[1], w[2] == "-r"}
	case "chmod":
		return &SetMode{w[1], access.Mode(number(2))}
	case "chown":
		owner, group, _ := strings.Cut(w[2], ":")
		return &SetOwner{w[1], owner, group}
	case "touch":
		return &SetTimes{w[1], 1, -1}
	case "begin":
		return &Begin{w[1], w[2] == "-new"}
	}
	batch := &Batch{Dir: w[1], Epoch: uint64(number(2)), Step: uint64(number(3))}
	kinds := map[string]OpKind{"mv": OpRename, "rm": OpDelete, "mkdir": OpMkdirs, "touch": OpTouch, "replace": OpReplace, "prune": OpPrune}
	for _, op := range w[4 : len(w)-3] {
		parts := strings.Split(op+",", ",")
		batch.Ops = append(batch.Ops, Op{kinds[parts[0]], parts[1], parts[2]})
	}
	return batch
}
