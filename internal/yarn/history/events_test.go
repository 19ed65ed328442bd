package history

import (
	"strings"
	"testing"

	"github.com/twmb/avro"

	pb "github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

var (
	schemaText = strings.ReplaceAll(`{"type":"record","name":"Event","fields":[{"name":"type","type":"string"},{"name":"event","type":[
{"type":"record","name":"a.Attempt","fields":[{"name":"attemptId","type":"string"},{"name":"error","type":"string"}]},
{"type":"record","name":"a.End","fields":[{"name":"finishTime","type":"long"},{"name":"diagnostics","type":["null","string"]}]}]}]}`, "\n", "")
	events = []string{
		`{"type":"REDUCE_ATTEMPT_FAILED","event":{"a.Attempt":{"attemptId":"attempt_7_0001_r_000002_3","error":"no good"}}}`,
		`{"type":"JOB_FAILED","event":{"a.End":{"finishTime":9,"diagnostics":{"string":"a task failed"}}}}`,
	}
)

func histories(t testing.TB) (text, binary []byte) {
	schema := avro.MustParse(schemaText)
	binary = []byte(binaryEncoding + "\n" + schemaText + "\n")
	for _, line := range events {
		var event any
		err := schema.DecodeJSON([]byte(line), &event, avro.TaggedUnions())
		if err == nil {
			binary, err = schema.AppendEncode(binary, event)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return []byte(jsonEncoding + "\n" + schemaText + "\n" + strings.Join(events, "\n\n") + "\n"), binary
}

func TestBothEncodingsOfAFailure(t *testing.T) {
	text, binary := histories(t)
	for _, file := range [][]byte{text, binary} {
		j, err := parse(yarnpb.AppID{}, file)
		if err != nil || j.report.GetJobState() != pb.JobStateProto_J_FAILED || j.report.GetDiagnostics() != "a task failed" || j.report.GetFinishTime() != 9 {
			t.Fatalf("got %v, %v", j.report, err)
		}
		if len(j.completions) != 1 || j.errors[attemptID{taskID{pb.TaskTypeProto_REDUCE, 2}, 3}] != "no good" {
			t.Errorf("got %v and %v", j.completions, j.errors)
		}
		if _, err := parse(yarnpb.AppID{}, file[:len(file)-5]); err == nil {
			t.Error("a file that was cut short was taken")
		}
	}
}

func FuzzHistory(f *testing.F) {
	text, binary := histories(f)
	f.Add(text)
	f.Add(binary)
	f.Fuzz(func(t *testing.T, file []byte) {
		if j, err := parse(yarnpb.AppID{}, file); err == nil && j.report.JobState == nil {
			t.Fatal("a job has no state")
		}
	})
}
