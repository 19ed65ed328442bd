package rest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/web"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// Apache's parser takes a number or a boolean in quotes, and one item for a list. Its own examples rely on that.
type (
	whole[T int32 | int64] struct{ value T }
	flag                   bool
	many[T any]            []T
)

func (n *whole[T]) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(bytes.Trim(text, `"`), &n.value)
}

func (n *whole[T]) pointer() *T {
	if n == nil {
		return nil
	}
	return &n.value
}

func (f *flag) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(bytes.Trim(text, `"`), (*bool)(f))
}

func (m *many[T]) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte("[")) || string(text) == "null" {
		return json.Unmarshal(text, (*[]T)(m))
	}
	*m = make([]T, 1)
	return json.Unmarshal(text, &(*m)[0])
}

type entries[V any] struct {
	Entry many[struct {
		Key   string
		Value V
	}]
}

type submission struct {
	ID       string  `json:"application-id"`
	Name     *string `json:"application-name"`
	Type     *string `json:"application-type"`
	Queue    *string
	Priority *whole[int32]
	Tags     struct{ Tag many[string] } `json:"application-tags"`
	Resource struct {
		Memory *whole[int64]
		VCores *whole[int32]
		Others struct {
			ResourceInformation many[struct {
				Name  string
				Value whole[int64]
			}]
		} `json:"resourceInformations"`
	}
	Master         launch        `json:"am-container-spec"`
	Unmanaged      flag          `json:"unmanaged-AM"`
	KeepContainers flag          `json:"keep-containers-across-application-attempts"`
	MaxAttempts    *whole[int32] `json:"max-app-attempts"`
	FailureWindow  *whole[int64] `json:"attempt-failures-validity-interval"`
	Logs           *struct {
		Include       *string `json:"log-include-pattern"`
		Exclude       *string `json:"log-exclude-pattern"`
		RolledInclude *string `json:"rolled-log-include-pattern"`
		RolledExclude *string `json:"rolled-log-exclude-pattern"`
		Policy        *string `json:"log-aggregation-policy-class-name"`
	} `json:"log-aggregation-context"`
	Labels       string `json:"app-node-label-expression"`
	MasterLabels string `json:"am-container-node-label-expression"`
	Reservation  string `json:"reservation-id"`
}

type launch struct {
	Commands    struct{ Command many[string] }
	Environment entries[string]
	Resources   entries[localResource] `json:"local-resources"`
	ServiceData entries[string]        `json:"service-data"`
	ACLs        entries[string]        `json:"application-acls"`
	Credentials struct{ Tokens, Secrets entries[string] }
}

type localResource struct {
	Resource, Type, Visibility string
	Size, Timestamp            *whole[int64]
	Pattern                    *string
}

func newApplication(r *request) (object, error) {
	response, err := call(r, yarnpb.GetNewApplication, &yarnpb.GetNewApplicationRequestProto{})
	return object{"application-id": response.GetApplicationId().Plain().String(), "maximum-resource-capability": resource(plain(response.GetMaximumCapability()))}, err
}

func submit(r *request) (object, error) {
	var s submission
	r.decode(&s)
	if _, err := call(r, yarnpb.SubmitApplication, &yarnpb.SubmitApplicationRequestProto{ApplicationSubmissionContext: s.proto(r)}); err != nil {
		return nil, err
	}
	r.w.Header().Set("Location", "http://"+r.http.Host+Prefix+"/apps/"+s.ID)
	r.w.WriteHeader(http.StatusAccepted)
	return nil, nil
}

func (s *submission) proto(r *request) *yarnpb.ApplicationSubmissionContextProto {
	id, err := yarnpb.ParseAppID(s.ID)
	if err != nil {
		r.fail("application-id: %v; get one from %s/apps/new-application", err, Prefix)
	}
	if s.Labels+s.MasterLabels+s.Reservation != "" {
		r.fail("node labels and reservations are not supported: leave out reservation-id and each node-label-expression")
	}
	submitted := &yarnpb.ApplicationSubmissionContextProto{
		ApplicationId: id.Proto(), ApplicationName: s.Name, ApplicationType: s.Type, Queue: s.Queue, ApplicationTags: s.Tags.Tag,
		Priority: &yarnpb.PriorityProto{Priority: s.Priority.pointer()}, AmContainerSpec: s.Master.proto(r),
		Resource:    &yarnpb.ResourceProto{Memory: s.Resource.Memory.pointer(), VirtualCores: s.Resource.VCores.pointer()},
		UnmanagedAm: new(bool(s.Unmanaged)), KeepContainersAcrossApplicationAttempts: new(bool(s.KeepContainers)),
		MaxAppAttempts: s.MaxAttempts.pointer(), AttemptFailuresValidityInterval: s.FailureWindow.pointer(),
	}
	for _, other := range s.Resource.Others.ResourceInformation {
		if other.Name != "memory-mb" && other.Name != "vcores" && other.Value.value != 0 {
			r.fail("the resource %.80q is not supported: ask only for memory and vCores", other.Name)
		}
	}
	if logs := s.Logs; logs != nil {
		submitted.LogAggregationContext = &yarnpb.LogAggregationContextProto{
			IncludePattern: logs.Include, ExcludePattern: logs.Exclude, LogAggregationPolicyClassName: logs.Policy,
			RolledLogsIncludePattern: logs.RolledInclude, RolledLogsExcludePattern: logs.RolledExclude,
		}
	}
	return submitted
}

func (l *launch) proto(r *request) *yarnpb.ContainerLaunchContextProto {
	spec := &yarnpb.ContainerLaunchContextProto{Command: l.Commands.Command, Tokens: l.tokenFile(r)}
	for _, e := range l.Environment.Entry {
		spec.Environment = append(spec.Environment, &yarnpb.StringStringMapProto{Key: &e.Key, Value: &e.Value})
	}
	for _, e := range l.ServiceData.Entry {
		spec.ServiceData = append(spec.ServiceData, &yarnpb.StringBytesMapProto{Key: &e.Key, Value: r.base64(e.Key, e.Value)})
	}
	for _, e := range l.ACLs.Entry {
		access := parseName[yarnpb.ApplicationAccessTypeProto](r, "kind of ACL", e.Key)
		spec.Application_ACLs = append(spec.Application_ACLs, &yarnpb.ApplicationACLMapProto{AccessType: access, Acl: &e.Value})
	}
	for _, e := range l.Resources.Entry {
		spec.LocalResources = append(spec.LocalResources, &yarnpb.StringLocalResourceMapProto{Key: &e.Key, Value: e.Value.proto(r)})
	}
	return spec
}

func (l localResource) proto(r *request) *yarnpb.LocalResourceProto {
	parsed, err := url.Parse(l.Resource)
	if err != nil || parsed.Path == "" {
		r.fail("the resource %.200q must be a URL, such as hdfs:///apps/master.jar", l.Resource)
		return nil
	}
	location := &yarnpb.URLProto{Scheme: &parsed.Scheme, File: &parsed.Path, Port: new(int32(-1))}
	if host := parsed.Hostname(); host != "" {
		location.Host = &host
	}
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); err == nil {
		*location.Port = int32(port)
	}
	return &yarnpb.LocalResourceProto{
		Resource: location, Size: l.Size.pointer(), Timestamp: l.Timestamp.pointer(), Pattern: l.Pattern,
		Type:       parseName[yarnpb.LocalResourceTypeProto](r, "type of resource", l.Type),
		Visibility: parseName[yarnpb.LocalResourceVisibilityProto](r, "visibility", l.Visibility),
	}
}

// base64 takes either alphabet, with or without padding.
func (r *request) base64(key, text string) []byte {
	value, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(text))
	if err != nil {
		r.fail("the value of %.80q must be base64", key)
	}
	return value
}

// tokenFile gives the credentials as Hadoop's Credentials writes them.
func (l *launch) tokenFile(r *request) []byte {
	tokens, secrets := l.Credentials.Tokens.Entry, l.Credentials.Secrets.Entry
	file := java.AppendVLong([]byte("HDTS\x00"), int64(len(tokens)))
	for _, e := range tokens {
		t, err := web.DecodeToken(e.Value)
		if err != nil {
			r.fail("the token %.80q: %v", e.Key, err)
		}
		for _, field := range []string{e.Key, string(t.Identifier), string(t.Password), t.Kind, t.Service} {
			file = java.AppendText(file, field)
		}
	}
	file = java.AppendVLong(file, int64(len(secrets)))
	for _, e := range secrets {
		file = java.AppendText(java.AppendText(file, e.Key), r.base64(e.Key, e.Value))
	}
	return file
}
