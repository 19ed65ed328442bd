package wire

import (
	"fmt"
	"strings"
)

// MaxPath is the length, in bytes, of the longest path that a node may have.
const MaxPath = 16 << 10

// CheckPath says why no node can have a path, if that is so.
func CheckPath(path string) error {
	switch {
	case path == "/":
		return nil
	case !strings.HasPrefix(path, "/"):
		return fmt.Errorf("the path %.200q does not start with /", path)
	case len(path) > MaxPath:
		return fmt.Errorf("a path of %d bytes is over the limit of %d", len(path), MaxPath)
	}
	for name := range strings.SplitSeq(path[1:], "/") {
		if name == "" || name == "." || name == ".." {
			return fmt.Errorf("the path %.200q has the name %q", path, name)
		}
	}
	for _, c := range path { // what is not UTF-8 comes as U+FFFD
		if c < 0x20 || c >= 0x7f && c <= 0x9f || c >= 0xd800 && c <= 0xf8ff || c >= 0xfff0 {
			return fmt.Errorf("the path %.200q has the character %U", path, c)
		}
	}
	return nil
}

// Split returns the parent and the name of a path that has a slash.
func Split(path string) (parent, name string) {
	slash := strings.LastIndexByte(path, '/')
	if slash == 0 {
		return "/", path[1:]
	}
	return path[:slash], path[slash+1:]
}

// Join reverses Split.
func Join(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }
