// Package split finds a job's input files, in HDFS or on the client, and cuts them into the
// shares of tasks by Hadoop's rules.
package split

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/format/mapfile"
	"github.com/hyrax-data/hyrax/internal/glob"
)

const (
	recursiveKey  = "mapreduce.input.fileinputformat.input.dir.recursive"
	ignoreDirsKey = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs"
	// localBlockSize is what Hadoop takes for the block size of a local file.
	localBlockSize = 32 << 20
	maxDepth       = 1000 // of directories, which only a loop of links reaches
)

// A File is one input.
type File struct {
	Path      string // absolute
	Local     bool   // on the client, not in HDFS
	Size      int64
	BlockSize int64
	Blocks    []hdfs.Block
	unlocated bool
}

// LocalPath returns the path that a file: name gives, and whether name is one. The path may be relative.
func LocalPath(name string) (string, bool) {
	rest, local := strings.CutPrefix(name, "file:")
	if !local {
		return name, false
	}
	if strings.HasPrefix(rest, "///") {
		rest = rest[2:]
	}
	if len(rest) > 1 && filepath.VolumeName(rest[1:]) != "" {
		rest = rest[1:] // /C:/a
	}
	return rest, true
}

// List expands patterns into files. A directory stands for the files in it, except those whose
// names begin with _ or a dot. With no client every name is local, and else those with file: are.
// With mapFiles, a MapFile in a directory stands for its data.
func List(client *hdfs.Client, patterns []string, settings conf.Settings, mapFiles bool) ([]File, error) {
	l := &lister{mapFiles: mapFiles}
	var badRecursive, badIgnore error
	l.recursive, badRecursive = settings.Bool(recursiveKey, false)
	l.ignoreDirs, badIgnore = settings.Bool(ignoreDirsKey, false)
	if err := errors.Join(badRecursive, badIgnore); err != nil {
		return nil, err
	}
	for _, pattern := range patterns {
		var err error
		if name, local := LocalPath(pattern); local || client == nil {
			err = l.addLocal(name)
		} else {
			err = l.addHDFS(client, pattern)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(l.files) == 0 && l.hidden != "" && !strings.ContainsAny(strings.Join(patterns, ""), "*?[{") {
		return nil, fmt.Errorf("the input %s is hidden from jobs, because its name begins with _ or a dot: rename it", l.hidden)
	}
	return l.files, locate(client, l.files)
}

type lister struct {
	recursive, ignoreDirs bool
	mapFiles              bool
	files                 []File
	hidden                string // a path that was named, but left out
}

func (l *lister) addLocal(pattern string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	if filepath.VolumeName(pattern) != "" {
		pattern = "/" + filepath.ToSlash(pattern)
	}
	matches, err := glob.Expand(localTree{}, path.Join("/", filepath.ToSlash(dir)), pattern)
	if err == nil && len(matches) == 0 {
		err = fmt.Errorf("the input path file:%s does not exist", pattern)
	}
	for i := 0; i < len(matches) && err == nil; i++ {
		err = add(l, localTree{}, matches[i].Path, matches[i].Info, 0)
	}
	return err
}

func (l *lister) addHDFS(client *hdfs.Client, pattern string) error {
	matches, err := client.Glob(pattern)
	if err == nil && len(matches) == 0 {
		err = fmt.Errorf("the input path %s does not exist in HDFS", client.Abs(pattern))
		if _, statErr := os.Stat(pattern); statErr == nil {
			err = fmt.Errorf("%w. For the local one, write file:%s", err, pattern)
		}
	}
	for i := 0; i < len(matches) && err == nil; i++ {
		err = add(l, locatingTree{client}, matches[i].Path(), matches[i], 0)
	}
	return err
}

func add[Info fs.FileInfo](l *lister, tree glob.Tree[Info], name string, info Info, depth int) error {
	_, local := any(tree).(localTree)
	switch {
	case Hidden(path.Base(name)):
		if depth == 0 {
			l.hidden = name
		}
		return nil
	case info.Mode().IsRegular() && local && info.Size() == 0 && hasBytes(native(name)):
		return fmt.Errorf("the input %s does not tell its size: copy it to a file first", name)
	case info.Mode().IsRegular() && local:
		l.files = append(l.files, File{Path: native(name), Local: true, Size: info.Size(), BlockSize: localBlockSize})
		return nil
	case info.Mode().IsRegular():
		l.files = append(l.files, listed(any(info).(*hdfs.FileInfo)))
		return nil
	case !info.IsDir():
		return fmt.Errorf("the input %s is not a regular file: copy it to one first", name)
	case depth > maxDepth:
		return fmt.Errorf("the input %s lies under more than %d directories", name, maxDepth)
	case depth > 0 && !l.recursive && l.ignoreDirs:
		return nil
	}
	entries, err := tree.ReadDir(name)
	if depth > 0 && !l.recursive && err == nil {
		entries = slices.DeleteFunc(entries, func(entry Info) bool { return Hidden(entry.Name()) })
		if !l.mapFiles || len(entries) != 2 || entries[0].Name() != mapfile.DataName || entries[1].Name() != mapfile.IndexName {
			return fmt.Errorf("the input %s is a directory inside a directory: to read it, add -D %s=true", name, recursiveKey)
		}
		entries = entries[:1]
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = add(l, tree, path.Join(name, entries[i].Name()), entries[i], depth+1)
	}
	return err
}

// Hidden reports whether jobs leave out a file of this name.
func Hidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// hasBytes tells an empty file from one that only claims to be, as those in /proc do.
func hasBytes(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false // sending it reports the error
	}
	defer file.Close()
	n, _ := file.Read(make([]byte, 1))
	return n > 0
}

// locatingTree is HDFS, with listings that hold the files' blocks.
type locatingTree struct{ *hdfs.Client }

func (t locatingTree) ReadDir(dir string) ([]*hdfs.FileInfo, error) { return t.LocateDir(dir) }

func listed(info *hdfs.FileInfo) File {
	blocks, known := info.Blocks()
	return File{Path: info.Path(), Size: info.Size(), BlockSize: info.BlockSize(), Blocks: blocks, unlocated: !known}
}

// locate opens the files whose blocks no listing gave, which also gives the length of any still being written.
func locate(client *hdfs.Client, files []File) error {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range files {
		if f := &files[i]; f.unlocated {
			group.Go(func() error {
				opened, err := client.Open(f.Path)
				if err != nil {
					return err
				}
				f.Size, f.Blocks = opened.Size(), opened.Blocks()
				return opened.Close()
			})
		}
	}
	return group.Wait()
}

// localTree is the client's file system, with links followed.
type localTree struct{}

func native(name string) string {
	name, _ = LocalPath("file:" + name)
	return filepath.FromSlash(name)
}

func (localTree) Stat(name string) (fs.FileInfo, error) { return os.Stat(native(name)) }

func (t localTree) ReadDir(dir string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(native(dir))
	var infos []fs.FileInfo
	for _, entry := range entries {
		info, err := t.Stat(path.Join(dir, entry.Name()))
		if err == nil {
			infos = append(infos, info)
		} else if !errors.Is(err, fs.ErrNotExist) { // a dangling link
			return nil, err
		}
	}
	return infos, err
}
