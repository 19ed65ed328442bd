package jobs

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/hyrax-data/hyrax/mapreduce"
)

// Pi's settings.
const (
	PiMaps    = "mapreduce.job.maps"
	PiSamples = "hyrax.pi.samples" // of each map
)

// Pi estimates π from the share of the Halton sequence's points that fall in a circle.
var Pi = mapreduce.Configured("QuasiMonteCarlo", func(settings mapreduce.Settings) (mapreduce.Program, error) {
	maps, badMaps := settings.Int(PiMaps, 0)
	samples, badSamples := settings.Int(PiSamples, 0)
	if badMaps != nil || badSamples != nil || maps < 1 || samples < 1 || samples > math.MaxInt64/4/maps {
		return nil, errors.New("give 1 or more maps and samples, and fewer than 2^61 samples in all")
	}
	return &mapreduce.Job[struct{}, int64]{
		Map: mapreduce.Map(mapreduce.Range(maps), func(t *mapreduce.Task, n int64, _ struct{}, emit func(struct{}, int64)) error {
			emit(struct{}{}, countInside(t, n*samples, samples))
			return nil
		}),
		Reduce: mapreduce.Reduce(func(_ *mapreduce.Task, _ struct{}, counts mapreduce.Values[int64], emit func(string, struct{})) error {
			var inside int64
			for count := range counts.All() {
				inside += count
			}
			emit(fmt.Sprint("Number of Maps  = ", maps), struct{}{})
			emit(fmt.Sprint("Samples per Map = ", samples), struct{}{})
			emit("Estimated value of Pi is "+big.NewRat(4*inside, maps*samples).FloatString(20), struct{}{})
			return nil
		}),
		Reducers: 1,
	}, nil
})

// countInside takes the points after the one at start. Its conversions keep products from fusing with sums, which would round them otherwise.
func countInside(t *mapreduce.Task, start, samples int64) (inside int64) {
	across, up := newHalton(2, start), newHalton(3, start)
	for i := range samples {
		if x, y := across.next()-0.5, up.next()-0.5; float64(x*x)+float64(y*y) <= 0.25 {
			inside++
		}
		if i%(1<<20) == 0 {
			t.SetProgress(float64(i) / float64(samples))
		}
	}
	return inside
}

// A halton is a counter whose digits are mirrored behind the point. Its value follows each change
// of a digit, with the rounding that this gathers, as in Hadoop.
type halton struct {
	base    int64
	value   float64
	digits  [64]int64
	weights [65]float64 // of the place before each digit
}

func newHalton(base, count int64) *halton {
	h := &halton{base: base, weights: [65]float64{1}}
	for place := range h.digits {
		h.weights[place+1] = h.weights[place] / float64(base)
		h.digits[place], count = count%base, count/base
		h.value += float64(float64(h.digits[place]) * h.weights[place+1])
	}
	return h
}

func (h *halton) next() float64 {
	for place := 0; ; place++ {
		h.value += h.weights[place+1]
		if h.digits[place]++; h.digits[place] < h.base {
			return h.value
		}
		h.digits[place] = 0
		h.value -= h.weights[place]
	}
}
