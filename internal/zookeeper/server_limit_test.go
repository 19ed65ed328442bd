package zookeeper

import "testing"

func TestConnectionLimit(t *testing.T) {
	for _, c := range []struct{ files, shared, alone int }{{0, 16384, 16384}, {1024, 256, 256}, {20000, 5000, 15904}, {1 << 20, 16384, 16384}} {
		if shared, alone := connectionLimit(false, c.files), connectionLimit(true, c.files); shared != c.shared || alone != c.alone {
			t.Errorf("got %d and %d, want %+v", shared, alone, c)
		}
	}
}
