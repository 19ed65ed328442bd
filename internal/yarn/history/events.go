package history

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	pb "github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// A history file has a line that names its encoding, a line with an Avro schema, and then the events.
// In JSON each has a line of its own.
const (
	binaryEncoding = "Avro-Binary"
	jsonEncoding   = "Avro-Json"
	maxSchemaSize  = 1 << 20
)

// fields is an Avro record. Files of different releases have different ones, so a field that is missing is zero.
type fields map[string]any

func field[T any](record fields, name string) T {
	value, _ := record[name].(T)
	return value
}

func (f fields) text(name string) *string  { return new(field[string](f, name)) }
func (f fields) long(name string) *int64   { return new(field[int64](f, name)) }
func (f fields) record(name string) fields { return field[map[string]any](f, name) }

func (f fields) records(name string) (records []fields) {
	for _, item := range field[[]any](f, name) {
		record, _ := item.(map[string]any)
		records = append(records, record)
	}
	return records
}

func (f fields) counters(name string) *pb.CountersProto {
	counters := &pb.CountersProto{}
	for _, group := range f.record(name).records("groups") {
		for _, c := range group.records("counts") {
			counters.Add(*group.text("name"), *group.text("displayName"), *c.text("name"), *c.text("displayName"), *c.long("value"))
		}
	}
	return counters
}

func eachEvent(file []byte, visit func(kind string, event fields)) error {
	encoding, rest, _ := bytes.Cut(file, []byte("\n"))
	text, rest, _ := bytes.Cut(rest, []byte("\n"))
	if (string(encoding) != binaryEncoding && string(encoding) != jsonEncoding) || len(text) > maxSchemaSize {
		return errors.New("it is not a job's history")
	}
	schema, err := avro.Parse(string(text))
	for err == nil && len(rest) > 0 {
		var wrapper map[string]any
		if before := len(rest); string(encoding) == binaryEncoding {
			if rest, err = schema.Decode(rest, &wrapper); err == nil && len(rest) == before {
				err = errors.New("its events are empty")
			}
		} else if text, rest, _ = bytes.Cut(rest, []byte("\n")); len(bytes.TrimSpace(text)) > 0 {
			err = schema.DecodeJSON(text, &wrapper)
		}
		visit(field[string](wrapper, "type"), fields(wrapper).record("event"))
	}
	return err
}

type taskID struct {
	kind   pb.TaskTypeProto
	number int32
}

type attemptID struct {
	taskID
	number int32
}

var taskPattern = regexp.MustCompile(`_([mr])_(\d{1,9})(?:_(\d{1,9}))?$`)

// parseAttempt also takes a task's id.
func parseAttempt(text string) (id attemptID, ok bool) {
	match := taskPattern.FindStringSubmatch(text)
	if match == nil {
		return id, false
	}
	task, _ := strconv.Atoi(match[2]) // the pattern keeps both in range
	attempt, _ := strconv.Atoi(match[3])
	if id = (attemptID{taskID{pb.TaskTypeProto_MAP, int32(task)}, int32(attempt)}); match[1] == "r" {
		id.kind = pb.TaskTypeProto_REDUCE
	}
	return id, true
}

func (id taskID) proto(job *pb.JobIdProto) *pb.TaskIdProto {
	return &pb.TaskIdProto{JobId: job, TaskType: &id.kind, Id: &id.number}
}

func (id attemptID) proto(job *pb.JobIdProto) *pb.TaskAttemptIdProto {
	return &pb.TaskAttemptIdProto{TaskId: id.taskID.proto(job), Id: &id.number}
}

// replay builds a job from its events.
type replay struct {
	job
	byID   map[taskID]*pb.TaskReportProto
	starts map[attemptID]fields
}

func parse(id yarnpb.AppID, file []byte) (job, error) {
	whole := new(float32(1))
	r := &replay{byID: map[taskID]*pb.TaskReportProto{}, starts: map[attemptID]fields{}, errors: map[attemptID]string{}, counters: &pb.CountersProto{}}
	r.report = &pb.JobReportProto{JobId: pb.NewJobID(id), MapProgress: whole, ReduceProgress: whole, SetupProgress: whole, CleanupProgress: whole}
	err := eachEvent(file, func(kind string, event fields) {
		if attempt, ok := parseAttempt(*event.text("attemptId")); ok {
			r.onAttempt(attempt, kind, event)
		} else if task, ok := parseAttempt(*event.text("taskid")); ok {
			r.onTask(task.taskID, kind, event)
		} else {
			r.onJob(kind, event)
		}
	})
	if err == nil && r.report.JobState == nil {
		err = errors.New("it does not say how the job ended")
	}
	slices.SortFunc(r.tasks, func(a, b *pb.TaskReportProto) int { return cmp.Compare(a.TaskId.GetId(), b.TaskId.GetId()) })
	return r.job, err
}

func (r *replay) onJob(kind string, event fields) {
	switch report := r.report; kind {
	case "JOB_SUBMITTED":
		report.JobName, report.User, report.SubmitTime = event.text("jobName"), event.text("userName"), event.long("submitTime")
	case "JOB_INITED":
		report.StartTime, report.IsUber = event.long("launchTime"), new(field[bool](event, "uberized"))
	case "JOB_FINISHED":
		report.JobState, report.FinishTime, r.counters = new(pb.JobStateProto_J_SUCCEEDED), event.long("finishTime"), event.counters("totalCounters")
	case "JOB_FAILED", "JOB_KILLED", "JOB_ERROR":
		report.JobState = new(pb.JobStateProto(pb.JobStateProto_value[strings.Replace(kind, "JOB", "J", 1)]))
		report.FinishTime, report.Diagnostics = event.long("finishTime"), event.text("diagnostics")
	}
}

func (r *replay) onTask(id taskID, kind string, event fields) {
	task := r.byID[id]
	if task == nil {
		task = &pb.TaskReportProto{TaskId: id.proto(r.report.JobId), TaskState: new(pb.TaskStateProto_TS_KILLED), Progress: new(float32(1)), Counters: &pb.CountersProto{}}
		r.byID[id], r.tasks = task, append(r.tasks, task)
	}
	switch kind {
	case "TASK_STARTED":
		task.StartTime = event.long("startTime")
	case "TASK_FINISHED":
		task.TaskState, task.FinishTime, task.Counters = new(pb.TaskStateProto_TS_SUCCEEDED), event.long("finishTime"), event.counters("counters")
		if attempt, ok := parseAttempt(*event.text("successfulAttemptId")); ok {
			task.SuccessfulAttempt = attempt.proto(r.report.JobId)
		}
	case "TASK_FAILED":
		if task.FinishTime, task.Diagnostics = event.long("finishTime"), []string{*event.text("error")}; *event.text("status") != "KILLED" {
			task.TaskState = new(pb.TaskStateProto_TS_FAILED)
		}
	}
}

func (r *replay) onAttempt(id attemptID, kind string, event fields) {
	var status pb.TaskAttemptCompletionEventStatusProto
	switch kind[strings.LastIndex(kind, "_")+1:] {
	case "STARTED":
		r.starts[id] = event
		return
	case "FINISHED":
		status = pb.TaskAttemptCompletionEventStatusProto_TACE_SUCCEEDED
	case "FAILED":
		status = pb.TaskAttemptCompletionEventStatusProto_TACE_FAILED
	default:
		status = pb.TaskAttemptCompletionEventStatusProto_TACE_KILLED
	}
	start := r.starts[id]
	r.errors[id] = *event.text("error")
	r.completions = append(r.completions, &pb.TaskAttemptCompletionEventProto{
		AttemptId: id.proto(r.report.JobId), Status: &status, EventId: new(int32(len(r.completions))),
		AttemptRunTime:         new(int32(*event.long("finishTime") - *start.long("startTime"))),
		MapOutputServerAddress: new(fmt.Sprintf("http://%s:%d", *start.text("trackerName"), field[int32](start, "httpPort"))),
	})
}
