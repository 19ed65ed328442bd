package replog

import (
	"hash/maphash"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// keysPerWord is how full a filter gets. With four bits a key, it then errs about once in 200.
	keysPerWord = 2
	// Scanning keysPerLowering keys costs less than wastePerLowering searches.
	wastePerLowering, keysPerLowering = 64, 1024
)

// unwritten tells that a key is absent without a search of Pebble, which would visit every level.
// Machines put rising ids near the start of their keys, so a new key is mostly above all old ones of its
// family. Such a key is absent unless it was set lately, which two filters record in turn.
type unwritten struct {
	seed         maphash.Seed
	words        int // in a filter
	newer, older []uint64
	added        int // to newer
	families     map[familyName]*family
}

// familyName is the start of a key.
type familyName [2]byte

// family holds three upper bounds of its keys.
type family struct {
	unfiltered string // of those that neither filter has
	notNewer   string // of those that the newer one lacks
	all        string
	wasted     int // searches that found nothing, since the bound was last lowered
}

func newUnwritten(bytes int) unwritten {
	return unwritten{seed: maphash.MakeSeed(), words: max(bytes/16, 1), families: map[familyName]*family{}}
}

func (u *unwritten) place(hash uint64) (word int, bits uint64) {
	return int(hash >> 32 * uint64(u.words) >> 32), 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

// set notes a key that is on its way to Pebble.
func (u *unwritten) set(key string) {
	if len(key) < len(familyName{}) {
		return
	}
	f := u.families[familyName{key[0], key[1]}]
	if f == nil {
		return // absent will find it in Pebble
	}
	u.makeRoom()
	f.all = max(f.all, key)
	u.add(maphash.String(u.seed, key))
}

func (u *unwritten) add(hash uint64) {
	if word, bits := u.place(hash); u.newer[word]&bits != bits {
		u.newer[word] |= bits
		u.added++
	}
}

// makeRoom forgets the older filter if the newer is full.
func (u *unwritten) makeRoom() {
	if u.newer != nil && u.added < keysPerWord*u.words {
		return
	}
	for _, f := range u.families {
		f.unfiltered, f.notNewer = f.notNewer, f.all
	}
	if u.newer, u.older, u.added = u.older, u.newer, 0; u.newer == nil {
		u.newer = make([]uint64, u.words)
	}
	clear(u.newer)
}

// absent reports true only for a key that db lacks. Db must have every key that was passed to set.
func (u *unwritten) absent(db *pebble.DB, key []byte) (bool, error) {
	if len(key) < len(familyName{}) {
		return false, nil
	}
	f := u.families[familyName(key)]
	if f == nil {
		last, err := lastKey(db, []byte{machineSpace, key[0], key[1]})
		if err != nil {
			return false, err
		}
		highest := string(last[min(1, len(last)):])
		f = &family{unfiltered: highest, notNewer: highest, all: highest}
		u.families[familyName(key)] = f
	}
	if string(key) <= f.unfiltered {
		return false, nil
	}
	word, bits := u.place(maphash.Bytes(u.seed, key))
	has := func(filter []uint64) bool { return filter != nil && filter[word]&bits == bits }
	return !has(u.newer) && !has(u.older), nil
}

// missed notes that a search found nothing. When that happens often below a family's bound, its highest keys
// move into the filter. So a family that fits there is soon answered from it, whatever the order of its keys.
func (u *unwritten) missed(db *pebble.DB, key []byte) error {
	if len(key) < len(familyName{}) {
		return nil
	}
	f := u.families[familyName(key)]
	if f == nil || string(key) > f.unfiltered {
		return nil
	}
	if f.wasted++; f.wasted < wastePerLowering {
		return nil
	}
	u.makeRoom()
	it, err := db.NewIter(&pebble.IterOptions{
		LowerBound: []byte{machineSpace, key[0], key[1]}, UpperBound: append(append([]byte{machineSpace}, f.unfiltered...), 0),
	})
	if err != nil {
		return err
	}
	bound, more := "", it.Last()
	for moved := 0; more && moved < min(keysPerLowering, u.words); moved, more = moved+1, it.Prev() {
		u.add(maphash.Bytes(u.seed, it.Key()[1:]))
	}
	if more {
		bound = string(it.Key()[1:])
	}
	if f.notNewer == f.unfiltered {
		f.notNewer = bound
	}
	f.unfiltered, f.wasted = bound, 0
	return it.Close()
}
