package hdfs_test

import (
	"errors"
	"testing"

	"github.com/hyrax-data/hyrax/hyraxtest"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

func TestDefaultsAreAskedForOnceAndEncryptionStopsOnlyWriters(t *testing.T) {
	asked := 0
	client := intercept(t, hyraxtest.Start(t, hyraxtest.Options{}), func(method string, response []byte) []byte {
		if method != hdfspb.GetServerDefaults.Name {
			return response
		}
		asked++
		var answer hdfspb.GetServerDefaultsResponseProto
		must(t, answer.UnmarshalVT(response))
		answer.ServerDefaults.EncryptDataTransfer = new(true)
		response, err := answer.MarshalVT()
		must(t, err)
		return response
	})
	for range 2 {
		if defaults, err := client.Defaults(); err != nil || defaults.Replication != 3 {
			t.Errorf("got %+v, %v", defaults, err)
		}
		if _, err := client.Create("/file"); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("Create gave %v", err)
		}
	}
	if asked != 1 {
		t.Errorf("the client asked %d times", asked)
	}
}
