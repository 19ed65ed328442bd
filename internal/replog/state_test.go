package replog

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

// The cache and the filters are so small here that they turn over all the time.
func TestCommandsSeeWhatAMapWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newGroup(Config{FS: vfs.NewMem(), Dir: "/", CacheSize: 1 << 20})
		var err error
		if g.store, err = openStore(g); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = g.store.close() }()
		g.store.cache.limit = 300
		a, model := g.newApplier(), map[string]string{}
		check := func(errs ...error) {
			if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
				t.Fatal(errs[i])
			}
		}
		check(a.load())
		for index := range uint64(60) {
			a.begin()
			next := maps.Clone(model)
			for range rapid.IntRange(1, 6).Draw(t, "steps") {
				key := fmt.Sprintf("%s%02d", rapid.SampledFrom([]string{"aa", "ab"}).Draw(t, "family"), rapid.Uint64Range(index/3, index/2+4).Draw(t, "id"))
				if got, found := a.tx.Get([]byte(key)); string(got) != next[key] || found != (next[key] != "") {
					t.Fatalf("%s is %q, want %q", key, got, next[key])
				}
				switch rapid.IntRange(0, 6).Draw(t, "step") {
				case 2:
					for _, f := range a.tx.unwritten.families {
						f.wasted = wastePerLowering
					}
				case 0:
					a.tx.Delete([]byte(key))
					delete(next, key)
				case 1:
					var keys []string
					a.tx.Scan([]byte("a"), nil, func(key, _ []byte) bool { keys = append(keys, string(key)); return true })
					if want := slices.Sorted(maps.Keys(next)); !slices.Equal(keys, want) {
						t.Fatalf("a scan gives %v, want %v", keys, want)
					}
				default:
					next[key] = strings.Repeat("v", int(index)+1)
					a.tx.Set([]byte(key), []byte(next[key]))
				}
			}
			end := rapid.IntRange(0, 19).Draw(t, "end")
			if end%4 == 0 {
				a.tx.pending.undo()
			} else {
				model = next
			}
			if check(a.end(index+1, 1)); end >= 8 {
				check(a.flush())
			}
			if end == 19 {
				check(a.load()) // as after a restart
			}
		}
	})
}

func TestMissesBringAFamilyIntoTheFilter(t *testing.T) {
	db, err := pebble.Open("", &pebble.Options{FS: vfs.NewMem()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const keys = 3 * keysPerLowering
	key := func(i int) []byte { return fmt.Appendf(nil, "aa%05d", i) }
	for i := 0; i < 2*keys && err == nil; i += 2 {
		err = db.Set(append([]byte{machineSpace}, key(i)...), nil, pebble.NoSync)
	}
	// The smaller filter cannot hold them all.
	for size, maxSearches := range map[int]int{1 << 20: 4 * wastePerLowering, 4 << 10: keys} {
		u, searches := newUnwritten(size), 0
		for i := 0; i < 2*keys && err == nil; i++ {
			var absent bool
			if absent, err = u.absent(db, key(i)); absent && i%2 == 0 {
				t.Fatalf("%s is said to be absent", key(i))
			} else if err == nil && !absent && i%2 == 1 {
				searches, err = searches+1, u.missed(db, key(i))
			}
		}
		if err != nil || searches > maxSearches {
			t.Errorf("a filter of %d bytes leaves %d searches, %v", size, searches, err)
		}
	}
}
