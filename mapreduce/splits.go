package mapreduce

import (
	"errors"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/split"
	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/format/text"
)

// fileTasks shares the input files out among map tasks.
func (p *planner) fileTasks(in input, rule split.Rule) (work []assignment, tasks []plan.Task, err error) {
	if len(p.inputs) == 0 {
		return nil, nil, errors.New("the job has no input path")
	}
	files, err := split.List(p.hdfs, p.inputs, p.job.Settings)
	if err != nil {
		return nil, nil, err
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
