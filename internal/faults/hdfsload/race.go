package hdfsload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/faults/storm"
)

// places are the two names that the racers' one file can have.
const places = 2

func place(i int) string { return fmt.Sprint(root, "/marker", i) }

// marker is the state of that file.
type marker struct {
	place int
	time  int64
}

// A move looks for the file in one place, and if it is there renames it, or gives it a new time, or does nothing.
type move struct {
	at     int
	rename bool
	time   int64
}

// sighting has the time only if the move does nothing.
type sighting struct {
	found bool
	time  int64
}

func (m marker) after(call move) (marker, sighting) {
	switch {
	case call.at != m.place:
		return m, sighting{}
	case call.rename:
		return marker{(m.place + 1) % places, m.time}, sighting{found: true}
	case call.time != 0:
		return marker{m.place, call.time}, sighting{found: true}
	}
	return m, sighting{true, m.time}
}

func (l *Load) raceOnce(ctx context.Context, client *hdfs.Client, random *rand.Rand, onlyLook bool) bool {
	call := move{at: random.IntN(places)}
	switch choice := random.IntN(3); {
	case onlyLook:
	case choice == 0:
		call.rename = true
	case choice == 1:
		call.time = 2 + random.Int64N(1<<30)
	}
	begin, changes := l.race.Observe, call.rename || call.time != 0
	if changes {
		begin = l.race.Begin
	}
	answer, seen := begin(call), sighting{found: true}
	var err error
	switch name := place(call.at); {
	case call.rename:
		err = client.Rename(name, place((call.at+1)%places))
	case call.time != 0:
		err = client.Chtimes(name, time.Time{}, time.UnixMilli(call.time))
	default:
		var info *hdfs.FileInfo
		if info, err = client.Stat(name); err == nil {
			seen.time = info.ModTime().UnixMilli()
		}
	}
	switch {
	case err == nil:
		answer(seen)
	case errors.Is(err, fs.ErrNotExist):
		answer(sighting{})
	case changes: // so that one fault leaves few changes unanswered
		_ = storm.Eventually(ctx, func(context.Context) error { return client.Chmod(root, 0o755) }) // the writers report a cluster that is stuck
	}
	return true
}
