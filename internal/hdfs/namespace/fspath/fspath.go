// Package fspath parses HDFS paths, and says which names may be created.
package fspath

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The limits, which are Apache's.
const (
	MaxLength     = 8000 // characters in a path
	MaxDepth      = 1000
	MaxNameLength = 255 // bytes in one name
)

// Path is the names below the root. The root has none.
type Path []string

// InvalidError refuses a path.
type InvalidError struct {
	Path, Reason string
	// LongName is set if the only fault is a name over MaxNameLength.
	LongName bool
}

func (e *InvalidError) Error() string {
	return fmt.Sprintf("Invalid path name %.300q: %s", e.Path, e.Reason)
}

// Parse splits an absolute path. It passes over repeated and final slashes.
func Parse(text string) (Path, error) {
	invalid := func(format string, args ...any) (Path, error) {
		return nil, &InvalidError{Path: text, Reason: fmt.Sprintf(format, args...)}
	}
	if !strings.HasPrefix(text, "/") {
		return invalid("it must start with /")
	}
	if len(text) > MaxLength && (len(text) > utf8.UTFMax*MaxLength || utf8.RuneCountInString(text) > MaxLength) {
		return invalid("the limit is %d characters", MaxLength)
	}
	path := Path(slices.DeleteFunc(strings.Split(text[1:], "/"), func(name string) bool { return name == "" }))
	if len(path) > MaxDepth {
		return invalid("the limit is %d levels", MaxDepth)
	}
	if len(path) > 0 && path[0] == ".reserved" {
		return invalid("Hyrax does not serve /.reserved")
	}
	return path, nil
}

// CheckNames refuses a path that holds a name that may not be created.
func (p Path) CheckNames() error {
	for _, name := range p {
		var reason string
		switch {
		case name == "." || name == ".." || name == ".snapshot":
			reason = fmt.Sprintf("%q is a reserved name", name)
		case strings.Contains(name, ":") || strings.Contains(name, "\x00"):
			reason = "a name may not hold a colon or a NUL"
		case !utf8.ValidString(name):
			reason = "it is not UTF-8"
		case len(name) > MaxNameLength:
			reason = fmt.Sprintf("a name of %d bytes is over the limit of %d", len(name), MaxNameLength)
			return &InvalidError{Path: p.String(), Reason: reason, LongName: true}
		default:
			continue
		}
		return &InvalidError{Path: p.String(), Reason: reason}
	}
	return nil
}

func (p Path) String() string { return "/" + strings.Join(p, "/") }

// Within reports whether p is dir or lies below it.
func (p Path) Within(dir Path) bool { return len(p) >= len(dir) && slices.Equal(p[:len(dir)], dir) }

// Child returns the path of a name in p.
func (p Path) Child(name string) Path { return append(slices.Clip(p), name) }
