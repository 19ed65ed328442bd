// Pagerank ranks the pages of a graph, from lines of FROM and TO. Its rounds are a chain, which
// runs as one job and writes nothing to HDFS between them:
//
//	go run ./examples/pagerank -D pagerank.rounds=20 links ranks
//
// A page's rank is 0.15, plus 0.85 of its share in the rank of each page that links to it.
package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/mapreduce"
)

const damping = 0.85

// A page is also a part of one: some of its links, or a share that another page gives it.
type page struct {
	Ranked   bool // it has been through a round
	Received float64
	Links    []string
}

func (p page) rank() float64 {
	if !p.Ranked {
		return 1
	}
	return 1 - damping + damping*p.Received
}

// String makes the output.
func (p page) String() string { return strconv.FormatFloat(p.rank(), 'f', 4, 64) }

func merge(a, b page) page {
	return page{a.Ranked || b.Ranked, a.Received + b.Received, append(a.Links, b.Links...)}
}

var pageRank = mapreduce.Configured("page rank", func(settings mapreduce.Settings) (mapreduce.Program, error) {
	rounds, err := settings.Int("pagerank.rounds", 10)
	if err != nil || rounds < 1 || rounds > 1000 {
		return nil, errors.New("set pagerank.rounds to a number from 1 to 1000")
	}
	jobs := []mapreduce.Program{&mapreduce.Job[string, page]{Map: mapreduce.Map(mapreduce.Text(), emitLink), Combine: merge}}
	for range rounds {
		jobs = append(jobs, &mapreduce.Job[string, page]{Map: mapreduce.Map(mapreduce.Previous[string, page](), shareRank), Combine: merge})
	}
	return mapreduce.Chain("rounds", jobs...), nil
})

func emitLink(_ *mapreduce.Task, _ int64, line string, emit func(string, page)) error {
	switch ends := strings.Fields(line); {
	case len(ends) == 2:
		emit(ends[0], page{Links: ends[1:]})
		emit(ends[1], page{})
	case len(ends) > 0:
		return errors.New("a link has two ends")
	}
	return nil
}

func shareRank(_ *mapreduce.Task, name string, p page, emit func(string, page)) error {
	emit(name, page{Ranked: true, Links: p.Links})
	for _, link := range p.Links {
		emit(link, page{Received: p.rank() / float64(len(p.Links))})
	}
	return nil
}

func main() { mapreduce.Main(pageRank) }
