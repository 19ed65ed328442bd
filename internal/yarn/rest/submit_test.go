package rest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/web"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// The operations are driven by yarn-api-client in compat.

func convert(body string) (*yarnpb.ApplicationSubmissionContextProto, error) {
	r := &request{w: httptest.NewRecorder(), http: httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))}
	var s submission
	r.decode(&s)
	submitted := s.proto(r)
	return submitted, r.err
}

var (
	token = auth.Token{Identifier: []byte("id"), Password: []byte("pw"), Kind: "kind", Service: "service"}
	full  = `{"application-id": "application_5_0007", "queue": "etl", "priority": "2", "application-tags": {"tag": "one"}, "unmanaged-AM": "false",
	"keep-containers-across-application-attempts": true, "resource": {"memory": 512, "vCores": "1"}, "log-aggregation-context": {"log-exclude-pattern": "gc.*"},
	"am-container-spec": {"commands": {"command": ["run", "now"]}, "environment": {"entry": [{"key": "A", "value": "1"}, {"key": "B", "value": "2"}]},
		"service-data": {"entry": {"key": "shuffle", "value": "aGk"}}, "application-acls": {"entry": {"key": "VIEW_APP", "value": "ann staff"}},
		"credentials": {"tokens": {"entry": {"key": "alias", "value": "` + web.EncodeToken(token) + `"}}},
		"local-resources": {"entry": {"key": "a.jar", "value":
			{"resource": "hdfs://nn:8020/a%20b.jar", "type": "FILE", "visibility": "APPLICATION", "size": "9", "timestamp": 1700000000000}}}}}`
)

func TestSubmission(t *testing.T) {
	got, err := convert(full)
	if err != nil {
		t.Fatal(err)
	}
	if tokens, err := auth.DecodeTokenFile(got.AmContainerSpec.Tokens); err != nil || !cmp.Equal(tokens, []auth.Token{token}) {
		t.Error(tokens, err)
	}
	got.AmContainerSpec.Tokens = nil
	var want yarnpb.ApplicationSubmissionContextProto
	err = prototext.Unmarshal([]byte(`application_id {cluster_timestamp: 5 id: 7} queue: "etl" priority {priority: 2} applicationTags: "one" unmanaged_am: false
		keep_containers_across_application_attempts: true resource {memory: 512 virtual_cores: 1} log_aggregation_context {exclude_pattern: "gc.*"}
		am_container_spec {command: ["run", "now"] environment: [{key: "A" value: "1"}, {key: "B" value: "2"}]
			service_data {key: "shuffle" value: "hi"} application_ACLs {accessType: APPACCESS_VIEW_APP acl: "ann staff"}
			localResources {key: "a.jar" value {resource {scheme: "hdfs" host: "nn" port: 8020 file: "/a b.jar"} type: FILE visibility: APPLICATION size: 9 timestamp: 1700000000000}}}`), &want)
	if diff := cmp.Diff(&want, got, protocmp.Transform()); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestBadSubmissions(t *testing.T) {
	for _, c := range [][3]string{
		{"application_5_0007", "7", "new-application"},
		{`"queue"`, `"reservation-id"`, "reservations are not supported"},
		{`"memory": 512`, `"memory": 1.5`, "JSON object"},
		{`"memory": 512`, `"resourceInformations": {"resourceInformation": {"name": "yarn.io/gpu", "value": 1}}`, "yarn.io/gpu"},
		{`"FILE"`, `"DISK"`, "[ARCHIVE, FILE, PATTERN]"},
		{`"aGk"`, `"*"`, "base64"},
		{"hdfs://nn:8020/a%20b.jar", "", "must be a URL"},
		{"etl", strings.Repeat("x", maxBody), "at most 4 MiB"},
	} {
		if _, err := convert(strings.Replace(full, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.50s: got %v, want %q", c[1], err, c[2])
		}
	}
}

func FuzzSubmission(f *testing.F) {
	f.Add(full)
	f.Fuzz(func(t *testing.T, body string) {
		if submitted, err := convert(body); err == nil {
			if _, err := submitted.MarshalVT(); err != nil {
				t.Error(err)
			}
		}
	})
}
