// Package distcp is Hadoop's DistCp: it copies trees within and between HDFS clusters, Hyrax's or Apache's.
//
// The submitter lists the sources and makes the directories. Tasks copy each file into a hidden
// directory, compare its checksum with the source's, and only then give it its name. The submitter
// deletes what the sources lack only after all of that has succeeded.
package distcp

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/glob"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// What the submitter tells the tasks.
const (
	targetClusterKey = "hyrax.distcp.target-cluster"
	scratchKey       = "hyrax.distcp.scratch"
)

// Program connects to addresses that its user chooses, so only executors under their own accounts may offer it.
var Program = newJob(nil)

func newJob(committer *mapreduce.Committer) mapreduce.Program {
	return &mapreduce.Job[string, struct{}]{Name: "distcp", Map: mapreduce.MapAll(mapreduce.Text().Whole(), copyAll), MapOnly: true, Committer: committer}
}

// A copying is the submitter's part in one run.
type copying struct {
	options
	*listing
	clusters *clusters
	client   *hdfs.Client // of the target
	target   place
	root     string // where the copy is made: the target, unless it is atomic
	fresh    bool   // the target did not exist
	scratch  string // holds the files that are not yet whole
}

// Run copies config.Inputs, or the paths in the setting SourceList, to config.Output. Files that it passes over go to config.Stdout.
func Run(ctx context.Context, config mapreduce.Config) error {
	o, err := readOptions(config.Settings)
	if err != nil {
		return err
	}
	c := &copying{options: o, clusters: &clusters{ctx: ctx, own: locate.Options{Cluster: config.Cluster, Settings: config.Settings}, settings: config.Settings}}
	defer c.clusters.close()
	if err := c.plan(config); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "hyrax-distcp-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // the copy does not depend on it
	if err := c.writeShares(dir); err != nil {
		return err
	}
	config.Inputs, config.Output, config.Settings = []string{"file:" + glob.Quote(filepath.ToSlash(dir))}, "", maps.Clone(config.Settings)
	maps.Copy(config.Settings, mapreduce.Settings{
		targetClusterKey: c.target.Cluster, scratchKey: c.scratch, "mapreduce.map.speculative": "false",
		// Its shares and its log are plain lines, whatever the site's defaults for jobs.
		"textinputformat.record.delimiter": "", "mapreduce.input.linerecordreader.line.maxlength": "", "mapreduce.output.fileoutputformat.compress": "false",
	})
	delete(config.Settings, "mapreduce.job.reduces")
	_, err = mapreduce.Run(ctx, newJob(&mapreduce.Committer{SetupJob: c.setUp, CommitJob: c.commit, AbortJob: c.abort}), config)
	return err
}

// plan changes nothing.
func (c *copying) plan(config mapreduce.Config) (err error) {
	patterns := config.Inputs
	if list := config.Settings.String(SourceList, ""); list != "" {
		if patterns, err = c.clusters.readList(list); err != nil {
			return err
		}
	}
	sources, err := c.clusters.expand(patterns)
	if err != nil {
		return err
	}
	existing, err := c.findTarget(config.Output)
	if err != nil {
		return err
	}
	if err := cmp.Or(c.land(sources, existing), c.checkOverlap(sources), c.chooseRoot(config.Settings.String(WorkDir, ""), existing)); err != nil {
		return err
	}
	if c.listing, err = c.clusters.list(sources); err != nil {
		return err
	}
	if err := c.checkSourcesSpared(); err != nil {
		return err
	}
	c.fresh = existing == nil
	c.scratch = path.Join(c.root, ".distcp.tmp."+rand.Text())
	if c.isOneFile() {
		c.scratch = path.Join(path.Dir(c.root), path.Base(c.scratch))
	}
	return nil
}

func (c *copying) isOneFile() bool { return len(c.files) == 1 && c.files[0].to == "." }

func (c *copying) findTarget(name string) (existing *hdfs.FileInfo, err error) {
	if c.target, err = c.clusters.parse(name); err != nil {
		return nil, err
	}
	if c.client, err = c.clusters.of(c.target); err != nil {
		return nil, err
	}
	return statIfAny(c.client, c.target.Path)
}

func statIfAny(client *hdfs.Client, name string) (*hdfs.FileInfo, error) {
	info, err := client.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, err
}

func (c *copying) checkOverlap(sources []entry) error {
	for _, s := range sources {
		if c.delete && s.from.Cluster == c.target.Cluster && (within(s.from.Path, c.target.Path) || within(c.target.Path, s.from.Path)) {
			return fmt.Errorf("-delete could remove files of the source %s, which overlaps the target: copy it elsewhere", s.from)
		}
	}
	return nil
}

// checkSourcesSpared refuses a copy that would replace one source file by another.
func (c *copying) checkSourcesSpared() error {
	sources := map[place]bool{}
	for _, file := range c.files {
		if file.from.Cluster == c.target.Cluster && within(file.from.Path, c.target.Path) {
			sources[file.from] = true
		}
	}
	for _, file := range c.files {
		if to := (place{c.target.Cluster, path.Join(c.target.Path, file.to)}); sources[to] && to != file.from {
			return fmt.Errorf("%s is to be copied, and also to be replaced by %s: name a target outside the sources", to, file.from)
		}
	}
	return nil
}

func (c *copying) chooseRoot(workDir string, existing *hdfs.FileInfo) error {
	if c.root = c.target.Path; !c.atomic {
		return nil
	}
	if existing != nil {
		return fmt.Errorf("the target %s already exists, and -atomic makes a new one: remove it, or name another", c.target)
	}
	dir := place{c.target.Cluster, path.Dir(c.target.Path)}
	if workDir != "" {
		var err error
		if dir, err = c.clusters.parse(workDir); err != nil || dir.Cluster != c.target.Cluster {
			return cmp.Or(err, fmt.Errorf("-tmp %s is not in the target's cluster: name a directory there", workDir))
		}
	}
	c.root = path.Join(dir.Path, "._WIP_"+rand.Text())
	return nil
}

// writeShares writes a file of orders for each task, with about equal work in each.
func (c *copying) writeShares(dir string) error {
	const perFile = 256 << 10 // what opening and closing one costs, in bytes copied
	var left int64
	for _, file := range c.files {
		left += perFile + file.info.Size()
	}
	files := c.files
	for n := int64(0); n == 0 || len(files) > 0; n++ {
		count, size := 0, int64(0)
		for ; count < len(files) && size*(c.maps-n) < left; count++ {
			size += perFile + files[count].info.Size()
		}
		if err := c.writeShare(filepath.Join(dir, fmt.Sprintf("share-%05d", n)), files[:count]); err != nil {
			return err
		}
		files, left = files[count:], left-size
	}
	return nil
}

func (c *copying) writeShare(name string, files []entry) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	lines := json.NewEncoder(out)
	for _, e := range files {
		_ = lines.Encode(order{From: e.from, To: path.Join(c.root, e.to), Size: e.info.Size(), Replace: e.to == "."}) // Flush reports it
	}
	return errors.Join(out.Flush(), file.Close())
}

// setUp makes the directories. One whose permissions are to be kept is never more open to others than its source.
func (c *copying) setUp(context.Context, mapreduce.Settings) error {
	if err := c.client.MkdirAll(path.Dir(c.root), fs.ModePerm); err != nil {
		return err
	}
	if _, listed := c.taken["."]; !listed {
		if err := c.client.MkdirAll(c.root, fs.ModePerm); err != nil {
			return err
		}
	}
	for _, level := range c.levels {
		if err := each(level, func(_ int, dir entry) error {
			mode := fs.ModePerm
			if c.keepsAccess() && c.keepsAttributesOf(dir) {
				mode = 0o700
			}
			return c.client.Mkdir(path.Join(c.root, dir.to), mode)
		}); err != nil {
			return err
		}
	}
	return c.client.Mkdir(c.scratch, 0o700)
}

func (c *copying) keepsAttributesOf(dir entry) bool {
	return dir.to != "." || !c.syncs() || c.updateRoot || c.fresh
}

func (c *copying) commit(context.Context, mapreduce.Settings) error {
	if err := c.client.RemoveAll(c.scratch); err != nil {
		return err
	}
	if c.delete && !c.isOneFile() {
		if err := c.deleteExtras(); err != nil {
			return err
		}
	}
	for _, level := range slices.Backward(c.levels) { // a parent's new permissions may shut its children off
		if err := each(level, c.finishDirectory); err != nil {
			return err
		}
	}
	if !c.atomic {
		return nil
	}
	if err := c.client.MkdirAll(path.Dir(c.target.Path), fs.ModePerm); err != nil {
		return err
	}
	return c.client.Rename(c.root, c.target.Path)
}

func (c *copying) finishDirectory(_ int, dir entry) error {
	if c.preserve == "" || !c.keepsAttributesOf(dir) {
		return nil
	}
	from, err := c.clusters.of(dir.from)
	if err != nil {
		return err
	}
	copied, err := c.client.Stat(path.Join(c.root, dir.to))
	if err != nil {
		return err
	}
	return c.keepAttributes(file{from, dir.info}, file{c.client, copied})
}

// deleteExtras removes what the target has and the sources lack, once it has listed all of it.
func (c *copying) deleteExtras() error {
	dirs := []string{"."}
	for _, dir := range slices.Concat(c.levels...) {
		if dir.to != "." {
			dirs = append(dirs, dir.to)
		}
	}
	extras := make([][]string, len(dirs))
	if err := each(dirs, func(i int, dir string) error {
		infos, err := c.client.ReadDir(path.Join(c.root, dir))
		for _, info := range infos {
			if _, wanted := c.taken[path.Join(dir, info.Name())]; !wanted {
				extras[i] = append(extras[i], info.Path())
			}
		}
		return err
	}); err != nil {
		return err
	}
	return each(slices.Concat(extras...), func(_ int, extra string) error { return c.client.RemoveAll(extra) })
}

func (c *copying) abort(ctx context.Context, _ mapreduce.Settings) error {
	client := c.client.WithContext(ctx)
	var err error
	if c.atomic {
		err = removeIfAny(client, c.root)
	}
	return errors.Join(err, removeIfAny(client, c.scratch))
}

// removeIfAny adds no second error to that of a copy which could not begin.
func removeIfAny(client *hdfs.Client, name string) error {
	if _, err := client.Stat(name); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return client.RemoveAll(name)
}
