package mapreduce

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/split"
	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/format/mapfile"
	"github.com/hyrax-data/hyrax/internal/format/text"
)

func (p *planner) customTasks(in input) (work []assignment, tasks []plan.Task, err error) {
	splits, err := in.splits(p.ctx, p.inputs, p.job.Settings)
	for _, s := range splits {
		label := fmt.Sprintf("%.200s:%d+%d", s.Path, s.Start, s.Length)
		work, tasks = append(work, assignment{{Split: s}}), append(tasks, plan.Task{Label: strings.TrimPrefix(label, ":")})
	}
	return work, tasks, err
}

// partTasks gives each of a job's Inputs the path in its place.
func (p *planner) partTasks(parts []input, rule split.Rule) (work []assignment, tasks []plan.Task, err error) {
	if len(p.inputs) != len(parts) {
		return nil, nil, fmt.Errorf("the job has %d mappers and %d input paths: give each mapper one path, which may be a pattern such as {a,b}", len(parts), len(p.inputs))
	}
	for i, in := range parts {
		moreWork, moreTasks, err := p.fileTasks(in, p.inputs[i:i+1], rule)
		if err != nil {
			return nil, nil, err
		}
		for _, pieces := range moreWork {
			pieces[0].Mapper = i
		}
		work, tasks = append(work, moreWork...), append(tasks, moreTasks...)
	}
	return work, tasks, nil
}

// fileTasks shares the input files out among map tasks.
func (p *planner) fileTasks(in input, paths []string, rule split.Rule) (work []assignment, tasks []plan.Task, err error) {
	if len(paths) == 0 {
		return nil, nil, errors.New("the job has no input path")
	}
	files, err := split.List(p.hdfs, paths, p.job.Settings, !in.decompresses)
	if err != nil {
		return nil, nil, err
	}
	if in.skipsIndexes {
		files = withoutIndexes(files)
	}
	whole := make([]piece, len(files))
	for i, file := range files {
		if c := in.codecOf(file); c != nil && c.Check() != nil {
			return nil, nil, fmt.Errorf("the input %s: %w", file.Path, c.Check())
		}
		if whole[i].Path = file.Path; file.Local {
			index := p.addFile(plan.File{Kind: plan.InputFile, Size: file.Size}, source{path: file.Path})
			whole[i] = piece{Path: "file:" + file.Path, Staged: true, File: index}
		}
	}
	shares, err := p.shareOut(files, in, rule)
	for _, share := range shares {
		var pieces assignment
		t := plan.Task{Prefer: split.Holders(share)}
		for _, s := range share {
			a := whole[s.File]
			a.Start, a.Length, a.Bzip2 = s.Start, s.Length, in.codecOf(files[s.File]) != nil && s.Length < files[s.File].Size
			if pieces = append(pieces, a); a.Staged {
				t.Files = append(t.Files, a.File)
			}
		}
		if t.Label = fmt.Sprintf("%s:%d+%d", pieces[0].Path, pieces[0].Start, pieces[0].Length); len(pieces) > 1 {
			t.Label += fmt.Sprintf(" and %d more", len(pieces)-1)
		}
		work, tasks = append(work, pieces), append(tasks, t)
	}
	return work, tasks, err
}

// withoutIndexes is for MapFiles that were named themselves, or reached by recursion.
func withoutIndexes(files []split.File) (kept []split.File) {
	for i, file := range files {
		if dir, name := filepath.Split(file.Path); i == 0 || name != mapfile.IndexName || files[i-1].Path != dir+mapfile.DataName {
			kept = append(kept, file)
		}
	}
	return kept
}

func (in input) codecOf(file split.File) *codec.Codec {
	if !in.decompresses {
		return nil
	}
	return codec.ForFile(file.Path)
}

// shareOut returns each task's splits.
func (p *planner) shareOut(files []split.File, in input, rule split.Rule) (shares [][]split.Split, err error) {
	var splits []split.Split
	if in.linesPerTask > 0 {
		splits, err = p.cutByLines(files, in)
	} else {
		splits, err = split.Cut(files, rule, p.job.Settings, func(file split.File) bool {
			c := in.codecOf(file)
			return in.whole || c != nil && (!in.lines || !c.Splittable() || file.Size >= text.MaxSplitBzip2)
		})
	}
	switch {
	case err != nil:
		return nil, err
	case in.linesPerTask > 0:
	case in.combined:
		return split.Pack(split.ByPlace(files, splits), 1, p.job.Settings)
	case rule == split.Freely: // in the order of the input, which that of a key's values follows
		const spread = 32 // a few small files may still be much work
		return split.Pack(splits, spread, p.job.Settings)
	}
	for i := range splits {
		shares = append(shares, splits[i:i+1])
	}
	return shares, nil
}

func (p *planner) cutByLines(files []split.File, in input) (splits []split.Split, err error) {
	for i, file := range files {
		if in.codecOf(file) != nil {
			return nil, fmt.Errorf("the input %s cannot be cut by lines, since it is compressed: decompress it", file.Path)
		}
		opened, err := p.openSource(source{file.Path, !file.Local})
		if err != nil {
			return nil, err
		}
		cuts, err := text.CutEvery(opened, in.linesPerTask, plan.MaxTasks-len(splits), lineOptions(p.job.Settings))
		if err = errors.Join(err, opened.Close()); err != nil {
			return nil, fmt.Errorf("the input %s: %w", file.Path, err)
		}
		for _, cut := range cuts {
			splits = append(splits, split.Split{File: i, Start: cut.Start, Length: cut.Length})
		}
	}
	return splits, nil
}
