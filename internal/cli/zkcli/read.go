package zkcli

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/zookeeper/client"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// watch returns the watcher if -w asks for it, or the old form's second argument.
func (s *shell) watch(c *call, name, flags string) (*client.Watcher, error) {
	if len(c.args) > 1 {
		if strings.HasPrefix(c.args[1], "/") { // a second path is a mistake, and not a wish for a watch
			return nil, c.usage
		}
		fmt.Fprintf(s.errOut, "'%s path [watch]' has been deprecated. Please use '%[1]s %s path' instead.\n", name, flags)
	} else if !c.has('w') {
		return nil, nil
	}
	return s.watcher, nil
}

func (s *shell) get(c *call) error {
	watcher, err := s.watch(c, "get", "[-s] [-w]")
	if err != nil {
		return err
	}
	data, stat, err := s.zk.Get(s.ctx, c.args[0], watcher)
	if err != nil {
		return err
	} else if data == nil {
		data = []byte("null")
	}
	switch {
	case c.has('x'):
		fmt.Fprintln(s.out, hexDump(data))
	case c.has('b'):
		fmt.Fprintln(s.out, base64.StdEncoding.EncodeToString(data))
	default:
		fmt.Fprintln(s.out, java.RepairUTF8(string(data)))
	}
	s.printStatIf(c.has('s'), stat)
	return nil
}

func hexDump(data []byte) string {
	const rule = "+--------+-------------------------------------------------+----------------+"
	if len(data) == 0 {
		return ""
	}
	dump := []byte("         +-------------------------------------------------+\n         |  0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f |\n" + rule + "\n")
	for offset := 0; offset < len(data); offset += 16 {
		row := data[offset:min(offset+16, len(data))]
		text := slices.Clone(row)
		for i, b := range text {
			if b < ' ' || b > '~' {
				text[i] = '.'
			}
		}
		dump = fmt.Appendf(dump, "|%08x| %-47s |%-16s|\n", offset, java.AppendHex(nil, row), text)
	}
	return string(dump) + rule
}

func (s *shell) printStatIf(wanted bool, stat wire.Stat) {
	if !wanted {
		return
	}
	date := func(millis int64) string { return time.UnixMilli(millis).Format("Mon Jan 02 15:04:05 MST 2006") }
	fmt.Fprintf(s.out, "cZxid = %#x\nctime = %s\nmZxid = %#x\nmtime = %s\npZxid = %#x\ncversion = %d\ndataVersion = %d\naclVersion = %d\nephemeralOwner = %#x\ndataLength = %d\nnumChildren = %d\n",
		uint64(stat.Czxid), date(stat.Ctime), uint64(stat.Mzxid), date(stat.Mtime), uint64(stat.Pzxid),
		stat.Cversion, stat.Version, stat.Aversion, uint64(stat.EphemeralOwner), stat.DataLength, stat.NumChildren)
}

func (s *shell) stat(c *call) error {
	watcher, err := s.watch(c, "stat", "[-w]")
	if err != nil {
		return err
	}
	stat, found, err := s.zk.Exists(s.ctx, c.args[0], watcher)
	if err == nil && !found {
		return wire.NoNode
	}
	s.printStatIf(found, stat)
	return err
}

func (s *shell) ls(c *call) error {
	watcher, err := s.watch(c, "ls", "[-w]")
	if err != nil {
		return err
	} else if !c.has('R') {
		return s.list(c.args[0], watcher, c.has('s'))
	}
	return s.walk(c.args[0], watcher, func(path string) error {
		_, err := fmt.Fprintln(s.out, path)
		return err
	})
}

func (s *shell) ls2(c *call) error {
	fmt.Fprintln(s.errOut, "'ls2' has been deprecated. Please use 'ls [-s] path' instead.")
	if len(c.args) > 1 {
		return s.list(c.args[0], s.watcher, true)
	}
	return s.list(c.args[0], nil, true)
}

func (s *shell) list(path string, watcher *client.Watcher, withStat bool) error {
	names, stat, err := s.zk.Children(s.ctx, path, watcher)
	if err == nil {
		s.printList(names)
		s.printStatIf(withStat, stat)
	}
	return err
}

func (s *shell) printList(names []string) {
	slices.Sort(names)
	fmt.Fprintf(s.out, "[%s]\n", strings.Join(names, ", "))
}

// walkAhead is how many listings of one node's children are asked for at once.
const walkAhead = 256

// walk visits a node, then its children, then what is below each of those. A node that goes meanwhile has no children.
func (s *shell) walk(root string, watcher *client.Watcher, visit func(path string) error) error {
	var descend func(parents []string) error
	descend = func(parents []string) error {
		for parents := range slices.Chunk(parents, walkAhead) {
			listings := make([]*client.Call, len(parents))
			for i, parent := range parents {
				listings[i] = s.zk.Start(s.ctx, wire.Request{Op: wire.OpGetChildren, Path: parent}, watcher)
			}
			for i, parent := range parents {
				listing, err := listings[i].Wait()
				if err != nil && !errors.Is(err, wire.NoNode) {
					return explain(err, parent)
				}
				paths := listing.Names
				slices.Sort(paths)
				for j := range paths {
					paths[j] = wire.Join(parent, paths[j])
					if err := visit(paths[j]); err != nil {
						return err
					}
				}
				if err := descend(paths); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if _, _, err := s.zk.Get(s.ctx, root, watcher); err != nil {
		return err
	} else if err := visit(root); err != nil {
		return err
	}
	return descend([]string{root})
}

// idEscapes are those of a jute record's text.
var idEscapes = strings.NewReplacer("\x00", "%00", "\n", "%0A", "\r", "%0D", ",", "%2C", "}", "%7D", "%", "%25")

func (s *shell) getACL(c *call) error {
	list, stat, err := s.zk.ACL(s.ctx, c.args[0])
	for _, entry := range list {
		var letters []byte
		for i, perm := range perms {
			if entry.Perms&perm != 0 {
				letters = append(letters, rights[i])
			}
		}
		fmt.Fprintf(s.out, "'%s,'%s\n: %s\n", idEscapes.Replace(entry.Scheme), idEscapes.Replace(entry.Name), letters)
	}
	s.printStatIf(err == nil && c.has('s'), stat)
	return err
}

func (s *shell) countDescendants(c *call) error {
	count, err := s.zk.Descendants(s.ctx, c.args[0])
	if err == nil {
		fmt.Fprintln(s.out, count)
	}
	return err
}

func (s *shell) ephemerals(c *call) error {
	paths, err := s.zk.Ephemerals(s.ctx, cmp.Or(c.argument(0), "/"))
	if err == nil {
		s.printList(paths)
	}
	return err
}

func (s *shell) sync(c *call) error {
	err := s.zk.Sync(s.ctx, c.args[0])
	if err == nil {
		fmt.Fprintln(s.out, "Sync is OK")
	}
	return err
}

func (s *shell) printConfig(c *call) error {
	const path = "/zookeeper/config"
	var watcher *client.Watcher
	if c.has('w') {
		watcher = s.watcher
	}
	data, stat, err := s.zk.Get(s.ctx, path, watcher)
	if err != nil {
		return explain(err, path)
	}
	text := string(data)
	if c.has('c') {
		var version string
		var addresses []string
		for line := range strings.FieldsSeq(text) {
			if _, address, isServer := strings.Cut(line, ";"); isServer {
				addresses = append(addresses, address)
			} else if number, isVersion := strings.CutPrefix(line, "version="); isVersion {
				version = number
			}
		}
		text = version + " " + strings.Join(addresses, ",")
	}
	fmt.Fprintln(s.out, text)
	s.printStatIf(c.has('s'), stat)
	return nil
}

func (s *shell) whoAmI(*call) error {
	identities, err := s.zk.WhoAmI(s.ctx)
	if err == nil {
		fmt.Fprintln(s.out, "Auth scheme: User")
	}
	for _, id := range identities {
		fmt.Fprintf(s.out, "%s: %s\n", id.Scheme, id.Name)
	}
	return err
}

func (s *shell) addWatch(c *call) error {
	const recursive = "PERSISTENT_RECURSIVE"
	mode := strings.ToUpper(cmp.Or(c.flags['m'], recursive))
	if mode != recursive && mode != "PERSISTENT" {
		return c.usage
	}
	return s.zk.AddWatch(s.ctx, c.args[0], mode == recursive, s.watcher)
}

// removeWatches has no use for -l, since a call waits for a connection.
func (s *shell) removeWatches(c *call) error {
	kind := wire.AnyWatch
	switch {
	case c.has('c'):
		kind = wire.ChildWatch
	case c.has('d'):
		kind = wire.DataWatch
	case c.has('p'):
		kind = wire.PersistentWatch
	case c.has('r'):
		kind = wire.RecursiveWatch
	}
	return s.zk.RemoveWatches(s.ctx, c.args[0], kind)
}
