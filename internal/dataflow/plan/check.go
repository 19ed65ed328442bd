package plan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"github.com/hyrax-data/hyrax/internal/task"
)

// The limits of one job.
const (
	MaxStages     = 10_000
	MaxTasks      = 1_000_000
	MaxPartitions = 100_000
	MaxAttempts   = 100
	MaxName       = 1024

	maxInputs = 256
	// MaxSettings bounds the bytes of the settings, which go to every task.
	MaxSettings = 4 << 20
)

// Check returns the first reason for which a job cannot run.
func (j *Job) Check() error {
	size := 0
	for key, value := range j.Settings {
		size += len(key) + len(value)
	}
	switch {
	case j.Runtime > Program:
		return fmt.Errorf("the runtime %d is unknown to this node", j.Runtime)
	case len(j.Name) > MaxName || len(j.Queue) > MaxName:
		return fmt.Errorf("the name of the job or of its queue is longer than %d bytes", MaxName)
	case size > MaxSettings:
		return fmt.Errorf("the settings take more than %d bytes: send large data as a side file", MaxSettings)
	case j.OutputDir != "" && (!path.IsAbs(j.OutputDir) || path.Clean(j.OutputDir) != j.OutputDir):
		return fmt.Errorf("the output directory %q is not a clean, absolute path", j.OutputDir)
	}
	if err := j.checkFiles(); err != nil {
		return err
	}
	return j.CheckStages(0)
}

func (j *Job) checkFiles() error {
	names, programs := map[string]bool{}, 0
	for _, file := range j.Files {
		switch {
		case file.Kind > ProgramFile || file.Size < 0 || len(file.Data) > 0 && int64(len(file.Data)) != file.Size:
			return errors.New("one of the job's files has a wrong kind or size")
		case file.Kind == ProgramFile:
			if programs++; len(file.Digest) != sha256.Size {
				return errors.New("the job's program has no digest")
			}
		case file.Kind == SideFile:
			if err := task.CheckFileName(file.Name); err != nil {
				return err
			}
			if names[file.Name] {
				return fmt.Errorf("two side files are named %s: rename one with FILE#NAME", file.Name)
			}
			names[file.Name] = true
		}
	}
	if programs > 1 || (programs == 1) != (j.Runtime == Program) {
		return errors.New("a job must bring one program if it runs in one, and else none")
	}
	return nil
}

// CheckStages checks the stages from first on, given that the earlier ones are sound.
func (j *Job) CheckStages(first int) error {
	tasks := 0
	for i := range j.Stages {
		tasks += len(j.Stages[i].Tasks)
	}
	if len(j.Stages) > MaxStages || tasks > MaxTasks {
		return fmt.Errorf("the job has %d stages and %d tasks, and the limits are %d and %d: use larger splits",
			len(j.Stages), tasks, MaxStages, MaxTasks)
	}
	for i := first; i < len(j.Stages); i++ {
		stage := &j.Stages[i]
		if err := errors.Join(j.checkStage(stage), checkInputs(stage, j.Stages[:i])); err != nil {
			return fmt.Errorf("the stage %.64s: %w", stage.Name, err)
		}
	}
	return nil
}

func (j *Job) checkStage(s *Stage) error {
	switch {
	case s.Output.Routing > Client:
		return fmt.Errorf("the routing %d is unknown to this node", s.Output.Routing)
	case s.Output.Partitioned() && (s.Output.Partitions < 1 || s.Output.Partitions > MaxPartitions):
		return fmt.Errorf("it has %d partitions: give 1 to %d", s.Output.Partitions, MaxPartitions)
	case s.MemoryMB != 0 && s.MemoryMB < task.MinMemoryMB:
		return fmt.Errorf("its tasks have %d MB of memory: give at least %d", s.MemoryMB, task.MinMemoryMB)
	case s.MaxAttempts < 0 || s.MaxAttempts > MaxAttempts:
		return fmt.Errorf("its tasks have %d attempts: give 1 to %d", s.MaxAttempts, MaxAttempts)
	case s.VCores < 0 || s.Timeout < 0 || s.MaxRunning < 0 || s.MaxBackups < 0:
		return errors.New("its cores, its timeout or a limit on its tasks are negative")
	case len(s.Inputs) > maxInputs || len(s.Name) > MaxName:
		return fmt.Errorf("it has more than %d inputs, or a name longer than %d bytes", maxInputs, MaxName)
	}
	for _, t := range s.Tasks {
		for _, file := range t.Files {
			if file < 0 || file >= len(j.Files) || j.Files[file].Kind != InputFile {
				return fmt.Errorf("a task reads file %d, which is no input of the job", file)
			}
		}
	}
	return nil
}

func checkInputs(s *Stage, earlier []Stage) error {
	for _, input := range s.Inputs {
		if input < 0 || input >= len(earlier) {
			return fmt.Errorf("it reads stage %d, which does not come before it", input)
		}
		switch from := &earlier[input]; {
		case from.Output.Routing == None || from.Output.Routing == Client:
			return fmt.Errorf("it reads %s, which has no output for other stages", from.Name)
		case from.Output.Partitioned() && from.Output.Partitions != len(s.Tasks):
			return fmt.Errorf("it has %d tasks for the %d partitions of %s", len(s.Tasks), from.Output.Partitions, from.Name)
		case from.Output.Routing == OneToOne && len(from.Tasks) != len(s.Tasks):
			return fmt.Errorf("it has %d tasks for the %d of %s", len(s.Tasks), len(from.Tasks), from.Name)
		}
	}
	return nil
}

// Spec returns the part of a task's description that follows from the plan alone. Its inputs
// have no sources yet, and its staged files no paths.
func (j *Job) Spec(stage, index int) *task.Spec {
	s := &j.Stages[stage]
	spec := &task.Spec{
		Index: index, Tasks: len(s.Tasks), Operator: s.Operator, Config: s.Config, Work: s.Tasks[index].Work,
		Settings: j.Settings, MemoryMB: s.MemoryMB, Timeout: s.Timeout, Staged: map[int]string{},
		Output: task.Output{
			Partitions: s.Output.Width(), Pipelined: s.Output.Pipelined, Pinned: s.Output.Pinned,
			Compressed: s.Output.Compressed, ToClient: s.Output.Routing == Client,
		},
	}
	for _, input := range s.Inputs {
		edge := j.Stages[input].Output
		spec.Inputs = append(spec.Inputs, task.Input{Partition: edge.PartitionFor(index), Pinned: edge.Pinned})
	}
	for _, file := range s.Tasks[index].Files {
		spec.Staged[file] = ""
	}
	return spec
}

// Describe names a task, with its input if that is known.
func (s *Stage) Describe(index int) string {
	if label := s.Tasks[index].Label; label != "" {
		return fmt.Sprintf("%s task %d (input %s)", s.Name, index, label)
	}
	return fmt.Sprintf("%s task %d", s.Name, index)
}
