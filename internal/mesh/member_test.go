package mesh_test

import (
	"testing"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

func TestTheNamesThatAMemberGoesBy(t *testing.T) {
	m := mesh.Member{
		ID: 0xab, Host: "127.0.0.2", Ports: map[mesh.Port]int{mesh.HDFS: 8020, mesh.Data: 9866},
		AdvertisedHost: "Outer", AdvertisedPorts: map[mesh.Port]int{mesh.Data: 19866},
	}
	for name, want := range map[string]bool{
		"00000000000000ab": true, "127.0.0.2": true, "127.0.0.2:9866": true, "outer": true, "outer:19866": true,
		"": false, "000000": false, "127.0.0.2:8020": false, "outer:9866": false,
	} {
		if got := m.GoesBy(name); got != want {
			t.Errorf("%q gives %v", name, got)
		}
	}
}
