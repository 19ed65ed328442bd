package mapreduce

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/task"
)

const samplerMemoryMB = 1024

// sample returns the boundaries between partitions. It takes the splits, the records and the
// quantiles that Hadoop's TeraSort takes, so that both cut the same input alike.
func (j *Job[K, V]) sample(p *planner, work []assignment, partitions int) (boundaries [][]byte, err error) {
	splits := min(cmp.Or(j.TotalOrder.Splits, 10), len(work))
	if splits <= 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "hyrax-sample-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	spec, err := p.samplerSpec(dir)
	if err != nil {
		return nil, err
	}
	var keys [][]byte
	encode, host := mustCodecs[K, V]().keys.Encode, &task.Host{HDFS: p.hdfs}
	limit := max(1, cmp.Or(j.TotalOrder.Records, 100_000)/splits)
	for i := range splits {
		spec.Index, spec.Tasks = len(work)/splits*i, len(work)
		outcome := host.Run(p.ctx, spec, func(engine *task.Context) error {
			t := &Task{engine: engine, config: stageConfig{Reducers: partitions, Archives: p.archives}, work: work[spec.Index], limit: int64(limit)}
			return t.outcome(j.Map.run(t, func(key K, _ V) { keys = append(keys, bytes.Clone(encode(key))) }))
		})
		if outcome.Err != "" {
			return nil, fmt.Errorf("sampling %s failed: %s", work[spec.Index][0].Path, outcome.Err)
		}
	}
	slices.SortFunc(keys, j.totalOrder())
	step := float32(len(keys)) / float32(partitions)
	for i := 1; i < partitions && len(keys) > 0; i++ {
		at := int(math.Round(float64(float32(step * float32(i)))))
		boundaries = append(boundaries, keys[min(at, len(keys)-1)])
	}
	return boundaries, nil
}

// samplerSpec describes a task that runs in this process, with dir for its scratch files.
func (p *planner) samplerSpec(dir string) (*task.Spec, error) {
	spec := &task.Spec{
		Job: "job_sample_0000", Settings: p.job.Settings, MemoryMB: samplerMemoryMB, WorkDir: filepath.Join(dir, "work"),
		Staged: map[int]string{}, SideFiles: map[string]string{},
	}
	for i, file := range p.job.Files {
		path := p.sources[i].path
		if p.sources[i].inHDFS {
			path = filepath.Join(dir, strconv.Itoa(i))
			if err := p.download(i, path); err != nil {
				return nil, err
			}
		}
		if spec.Staged[i] = path; file.Kind == plan.SideFile {
			spec.SideFiles[file.Name] = path
		}
	}
	return spec, nil
}

func (p *planner) download(file int, path string) error {
	from, err := p.open(file)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
