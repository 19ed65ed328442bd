// Package glob expands Hadoop's path patterns over any file system.
//
//	?  one character     [a-c] [^a] [!a]  one character of a set, or not of it
//	*  any run of them   {a,b/c}          either pattern; these nest
//	\c the character c
package glob

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxAlternatives bounds the patterns that braces around slashes may multiply into.
const maxAlternatives = 10000

// A Tree is a file system with absolute, slash-separated paths.
type Tree[Info fs.FileInfo] interface {
	Stat(path string) (Info, error)
	ReadDir(path string) ([]Info, error)
}

// A Match is a path that fits a pattern.
type Match[Info fs.FileInfo] struct {
	Path string
	Info Info
}

// A SyntaxError reports a malformed pattern in Hadoop's words. It matches path.ErrBadPattern.
type SyntaxError struct{ message string }

func (e *SyntaxError) Error() string { return "Illegal file pattern: " + e.message }

func (e *SyntaxError) Unwrap() error { return path.ErrBadPattern }

// Expand returns the paths that fit a pattern, in order. A relative pattern starts at dir.
func Expand[Info fs.FileInfo](tree Tree[Info], dir, pattern string) ([]Match[Info], error) {
	patterns, err := flatten(pattern)
	if err != nil {
		return nil, err
	}
	var matches []Match[Info]
	for _, pattern := range patterns {
		if !path.IsAbs(pattern) {
			pattern = Quote(dir) + "/" + pattern
		}
		found, err := walk(tree, path.Clean(pattern))
		if err != nil {
			return nil, err
		}
		matches = append(matches, found...)
	}
	slices.SortStableFunc(matches, func(a, b Match[Info]) int { return strings.Compare(a.Path, b.Path) })
	return matches, nil
}

// Matcher returns a test of whether a name fits a pattern.
func Matcher(pattern string) (func(name string) bool, error) {
	literal, matcher, err := compile(pattern)
	if matcher == nil {
		return func(name string) bool { return name == literal }, err
	}
	return matcher.MatchString, nil
}

// Literal returns the one path that a pattern spells, if it has no wildcard.
func Literal(pattern string) (string, bool) {
	literal, matcher, err := compile(pattern)
	return literal, matcher == nil && err == nil
}

// Quote returns the pattern that only name fits.
func Quote(name string) string {
	var quoted []byte
	for _, c := range []byte(name) {
		if strings.IndexByte(`\*?[]{}`, c) >= 0 {
			quoted = append(quoted, '\\')
		}
		quoted = append(quoted, c)
	}
	return string(quoted)
}

// walk lists only the directories under which a component has a wildcard.
func walk[Info fs.FileInfo](tree Tree[Info], pattern string) ([]Match[Info], error) {
	found, described := []Match[Info]{{Path: "/"}}, false
	components := strings.Split(pattern[1:], "/")
	for i, component := range components {
		literal, matcher, err := compile(component)
		if err != nil {
			return nil, err
		}
		if described = matcher != nil; described {
			if found, err = children(tree, found, matcher, i < len(components)-1); err != nil {
				return nil, err
			}
			continue
		}
		for j := range found {
			found[j].Path = path.Join(found[j].Path, literal)
		}
	}
	if described {
		return found, nil
	}
	var existing []Match[Info]
	for _, match := range found {
		info, err := tree.Stat(match.Path)
		if err == nil {
			existing = append(existing, Match[Info]{match.Path, info})
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return existing, nil
}

func children[Info fs.FileInfo](tree Tree[Info], parents []Match[Info], matcher *regexp.Regexp, onlyDirs bool) ([]Match[Info], error) {
	var found []Match[Info]
	for _, parent := range parents {
		entries, err := tree.ReadDir(parent.Path)
		if err != nil {
			info, statErr := tree.Stat(parent.Path)
			if errors.Is(statErr, fs.ErrNotExist) || statErr == nil && !info.IsDir() {
				continue
			}
			return nil, err
		}
		for _, entry := range entries {
			if (entry.IsDir() || !onlyDirs) && matcher.MatchString(entry.Name()) {
				found = append(found, Match[Info]{path.Join(parent.Path, entry.Name()), entry})
			}
		}
	}
	return found, nil
}

// flatten spells out the braces that have a slash in them, since those cannot
// be matched one component at a time.
func flatten(pattern string) ([]string, error) {
	var flat []string
	for todo := []string{pattern}; len(todo) > 0; {
		next := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		cuts := groupWithSlash(next)
		if cuts == nil {
			flat = append(flat, next)
		}
		for i := len(cuts) - 1; i > 0; i-- {
			todo = append(todo, next[:cuts[0]]+next[cuts[i-1]+1:cuts[i]]+next[cuts[len(cuts)-1]+1:])
		}
		if len(flat)+len(todo) > maxAlternatives {
			return nil, &SyntaxError{fmt.Sprintf("more than %d alternatives", maxAlternatives)}
		}
	}
	return flat, nil
}

// groupWithSlash returns where the first such group's braces and own commas are.
func groupWithSlash(pattern string) []int {
	var cuts []int
	depth := 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '{':
			if depth++; depth == 1 {
				cuts = append(cuts[:0], i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 0:
			if depth--; depth == 0 && strings.Contains(pattern[cuts[0]:i], "/") {
				return append(cuts, i)
			}
		}
	}
	return nil
}
