package fsshell

import (
	"fmt"
	"path"

	"github.com/hyrax-data/hyrax/internal/hdfs/trash"
)

// A route is what -cp, -mv, -put and -get are asked to do.
type route struct {
	sources     []item
	destination item
}

// route expands the last argument, or else ".", as the destination, and then the sources.
func (s *shell) route(args []string, expandSource, expandDestination func(string) ([]item, error)) (route, error) {
	last := "."
	if len(args) > 1 {
		args, last = args[:len(args)-1], args[len(args)-1]
	}
	destinations, err := expandDestination(last)
	if err != nil {
		return route{}, err
	} else if len(destinations) > 1 {
		return route{}, problem(last, "Too many matches")
	}
	sources, err := s.expandAll(args, expandSource)
	return route{sources: sources, destination: destinations[0]}, err
}

// check refuses a destination that cannot take the sources.
func (r route) check(overwrite bool) error {
	to := r.destination
	switch several := len(r.sources) > 1; {
	case several && !to.exists():
		return problem(to.shown, notFound)
	case several && !to.isDir():
		return problem(to.shown, notDirectory)
	case to.exists() && !to.isDir() && !overwrite:
		return problem(to.shown, exists)
	}
	return to.checkParent()
}

// target returns where a source goes, without looking at that.
func (r route) target(source item) (item, error) {
	target := r.destination
	switch {
	case target.isDir():
		target = target.child(path.Base(source.path))
	case target.looksLikeDir() && target.exists():
		return target, problem(target.shown, notDirectory)
	case target.looksLikeDir():
		return target, problem(target.shown, notFound)
	}
	if source.isDir() && source.volume == target.volume {
		if target.path == source.path {
			return target, fmt.Errorf("`%s' to `%s': are identical", source.shown, target.qualified())
		} else if trash.Within(target.path, source.path) {
			return target, fmt.Errorf("`%s' to `%s': is a subdirectory of itself", source.shown, target.shown)
		}
	}
	return target, nil
}
