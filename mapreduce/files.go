package mapreduce

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/split"
	"github.com/hyrax-data/hyrax/internal/platform"
)

// A source is where the submitting program finds one of a job's files.
type source struct {
	path   string
	inHDFS bool
}

func (p *planner) addFile(file plan.File, from source) int {
	p.job.Files, p.sources = append(p.job.Files, file), append(p.sources, from)
	return len(p.sources) - 1
}

func (p *planner) open(file int) (io.ReadCloser, error) { return p.openSource(p.sources[file]) }

func (p *planner) openSource(from source) (fs.File, error) {
	if from.inHDFS {
		return p.hdfs.Open(from.path)
	}
	return os.Open(from.path)
}

// addSideFiles adds the side files and archives of a run and of its settings.
func (p *planner) addSideFiles(config Config) (err error) {
	p.archives = map[string]string{}
	for _, list := range []struct {
		paths          []string
		inHDFS, unpack bool
	}{
		{config.Files, false, false}, {p.job.Settings.List(sideFilesKey), true, false},
		{config.Archives, false, true}, {p.job.Settings.List(archivesKey), true, true},
	} {
		for _, path := range list.paths {
			err = errors.Join(err, p.addSideFile(path, list.inHDFS, list.unpack))
		}
	}
	return err
}

// addSideFile takes PATH or PATH#NAME. The path is local unless it begins with hdfs:, or has no
// scheme and inHDFS is true.
func (p *planner) addSideFile(given string, inHDFS, unpack bool) error {
	location, name, _ := strings.Cut(given, "#")
	location, local := split.LocalPath(location)
	from := source{location, p.hdfs != nil && !local && (inHDFS || strings.HasPrefix(location, "hdfs:"))}
	own := path.Base(filepath.ToSlash(location))
	if name = cmp.Or(name, own); unpack {
		p.archives[name] = own
	}
	var info fs.FileInfo
	var err error
	if from.inHDFS {
		info, err = p.hdfs.Stat(from.path)
	} else if from.path, err = filepath.Abs(from.path); err == nil {
		info, err = os.Stat(from.path)
	}
	if err != nil {
		return fmt.Errorf("the side file %s: %w", given, err)
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("the side file %s is not a regular file: name the files of a directory one by one", given)
	}
	for i, file := range p.job.Files {
		if file.Kind == plan.SideFile && file.Name == name && p.sources[i] == from {
			return nil // scripts often give one file as both -file and -files
		}
	}
	p.addFile(plan.File{Kind: plan.SideFile, Name: name, Size: info.Size()}, from)
	return nil
}

// addProgram adds this process's executable.
func (p *planner) addProgram() error {
	executable, err := platform.Executable()
	if err != nil {
		return err
	}
	file, err := os.Open(executable)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	p.addFile(plan.File{Kind: plan.ProgramFile, Size: size, Digest: hash.Sum(nil)}, source{path: executable})
	return err
}
