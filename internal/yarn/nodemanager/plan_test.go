package nodemanager

import (
	"testing"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/localize"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

func FuzzPlan(f *testing.F) {
	seed, _ := (&yarnpb.ContainerLaunchContextProto{
		Command: []string{"true"}, Tokens: auth.EncodeTokenFile(auth.Token{Kind: "theirs"}),
		Environment: []*yarnpb.StringStringMapProto{{Key: new("A"), Value: new("$A")}},
		ServiceData: []*yarnpb.StringBytesMapProto{{Key: new("mapreduce_shuffle"), Value: []byte("\x01i\x01p")}},
		LocalResources: []*yarnpb.StringLocalResourceMapProto{{Key: new("job.jar"), Value: &yarnpb.LocalResourceProto{
			Resource: &yarnpb.URLProto{File: new("/job.jar")}, Pattern: new("lib/.*"),
			Type: yarnpb.LocalResourceTypeProto_PATTERN.Enum(), Visibility: yarnpb.LocalResourceVisibilityProto_PUBLIC.Enum(),
		}}},
	}).MarshalVT()
	f.Add(seed)
	m := &Manager{cache: localize.New(localize.Config{IsOurs: func(string) bool { return true }})}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var given yarnpb.ContainerLaunchContextProto
		if given.UnmarshalVT(encoded) != nil {
			return
		}
		p, err := m.plan(token.Grant{}, &given, []auth.Token{{Kind: "ours"}})
		if err != nil {
			return
		}
		if tokens, err := auth.DecodeTokenFile(p.tokenFile); err != nil || tokens[len(tokens)-1].Kind != "ours" {
			t.Errorf("the token file holds %v, %v", tokens, err)
		}
		if names := byDependency(p.environment); len(names) != len(p.environment) {
			t.Errorf("%v are not all of %v", names, p.environment)
		}
	})
}
