package distcp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/dataflow/split"
)

// callsAtOnce bounds the submitter's calls to a NameNode.
const callsAtOnce = 16

// An entry is a file or a directory to copy.
type entry struct {
	from place
	to   string // relative to the target; "." is the target itself
	info *hdfs.FileInfo
}

// A listing is all that a copy's sources hold. There is no such thing as a partial one.
type listing struct {
	levels [][]entry // the directories, each after its parent's level
	files  []entry
	taken  map[string]place // by entry.to
}

// readList returns the paths in a file that holds one on each line.
func (c *clusters) readList(name string) (paths []string, err error) {
	var content []byte
	if local, isLocal := split.LocalPath(name); isLocal {
		content, err = os.ReadFile(local)
	} else {
		content, err = c.readFile(name)
	}
	if err == nil {
		content, err = conf.DecodeText(content)
	}
	if err != nil {
		return nil, fmt.Errorf("the list of sources: %w", err)
	}
	for line := range strings.FieldsFuncSeq(string(content), func(c rune) bool { return c == '\n' || c == '\r' }) {
		if strings.TrimSpace(line) != "" {
			paths = append(paths, line)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s names no source: write a path on each line", name)
	}
	return paths, nil
}

func (c *clusters) readFile(name string) ([]byte, error) {
	p, err := c.parse(name)
	if err != nil {
		return nil, err
	}
	client, err := c.of(p)
	if err != nil {
		return nil, err
	}
	return client.ReadFile(p.Path)
}

// expand returns what the patterns match, of which each must match something.
func (c *clusters) expand(patterns []string) (sources []entry, err error) {
	for _, pattern := range patterns {
		p, err := c.parse(pattern)
		if err != nil {
			return nil, err
		}
		client, err := c.of(p)
		if err != nil {
			return nil, err
		}
		matches, err := client.Glob(p.Path)
		if err != nil {
			return nil, err
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("the source %s does not exist", p)
		}
		for _, match := range matches {
			sources = append(sources, entry{from: place{p.Cluster, match.Path()}, info: match})
		}
	}
	return sources, nil
}

// land says where each source goes, by Apache's rules. The target is nil if it does not exist.
func (o options) land(sources []entry, target *hdfs.FileInfo) error {
	ontoFile := target != nil && !target.IsDir()
	if ontoFile && (len(sources) > 1 || sources[0].info.IsDir()) {
		return fmt.Errorf("the target %s is a file, which only one file can replace: name a directory", target.Path())
	}
	for i := range sources {
		s := &sources[i]
		if s.to = s.info.Name(); len(sources) == 1 && (target == nil || ontoFile) || s.info.IsDir() && (o.syncs() || s.from.Path == "/") {
			s.to = "."
		}
	}
	return nil
}

// list walks the sources, a level at a time.
func (c *clusters) list(sources []entry) (*listing, error) {
	l := &listing{taken: map[string]place{}}
	for found := [][]entry{sources}; ; {
		var dirs []entry
		for _, entries := range found {
			for _, e := range entries {
				if err := l.add(e, &dirs); err != nil {
					return nil, err
				}
			}
		}
		if len(dirs) == 0 {
			return l, nil
		}
		l.levels, found = append(l.levels, dirs), make([][]entry, len(dirs))
		if err := each(dirs, func(i int, dir entry) (err error) {
			found[i], err = c.children(dir)
			return err
		}); err != nil {
			return nil, err
		}
	}
}

func (l *listing) add(e entry, dirs *[]entry) error {
	if other, taken := l.taken[e.to]; taken && e.to != "." {
		return fmt.Errorf("%s and %s would both become %s in the target: copy them to different places", other, e.from, e.to)
	}
	switch l.taken[e.to] = e.from; e.info.Type() {
	case fs.ModeDir:
		*dirs = append(*dirs, e)
	case 0:
		l.files = append(l.files, e)
	default:
		return fmt.Errorf("%s is a symbolic link: %w", e.from, errors.ErrUnsupported)
	}
	return nil
}

func (c *clusters) children(dir entry) (children []entry, err error) {
	client, err := c.of(dir.from)
	if err != nil {
		return nil, err
	}
	infos, err := client.ReadDir(dir.from.Path)
	for _, info := range infos {
		children = append(children, entry{place{dir.from.Cluster, info.Path()}, path.Join(dir.to, info.Name()), info})
	}
	return children, err
}

// each calls f for all the items, several at once.
func each[T any](items []T, f func(i int, item T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(callsAtOnce)
	for i := 0; i < len(items) && failed.Err() == nil; i++ {
		group.Go(func() error { return f(i, items[i]) })
	}
	return group.Wait()
}
