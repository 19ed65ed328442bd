package fsshell

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/glob"
)

// An item is a path on a volume, which may not exist.
type item struct {
	volume volume
	path   string // absolute and clean
	shown  string // as the user spelled it, or its parent
	info   info   // nil if it does not exist
	// linked marks what was reached through a symbolic link to a directory, and so is not for a move to delete.
	linked bool
}

func (it item) exists() bool { return it.info != nil }
func (it item) isDir() bool  { return it.exists() && it.info.IsDir() }

// qualified returns the path with its scheme and authority.
func (it item) qualified() string { return it.volume.URI() + it.path }

// looksLikeDir reports whether the spelling can only mean a directory.
func (it item) looksLikeDir() bool {
	name := it.shown[strings.LastIndexByte(it.shown, '/')+1:]
	return name == "" || name == "." || name == ".."
}

// child names an entry of a directory, without looking at it.
func (it item) child(name string) item {
	shown := strings.TrimSuffix(it.shown, "/") + "/" + name
	if it.shown == "." {
		shown = name
	}
	return item{volume: it.volume, path: path.Join(it.path, name), shown: shown}
}

// look finds out whether the item exists.
func (it item) look() (item, error) {
	var err error
	if it.info, err = it.volume.Stat(it.path); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return it, err
}

// children lists a directory in the order of Apache's NameNode, whose bytes are signed.
func (it item) children() ([]item, error) {
	var items []item
	for entry, err := range it.entries() {
		if err != nil {
			return nil, err
		}
		items = append(items, entry)
	}
	slices.SortFunc(items, func(a, b item) int {
		for i := range min(len(a.path), len(b.path)) {
			if a.path[i] != b.path[i] {
				return int(int8(a.path[i])) - int(int8(b.path[i]))
			}
		}
		return len(a.path) - len(b.path)
	})
	return items, nil
}

// checkParent refuses a new item whose directory is missing, or whose spelling means a directory.
func (it item) checkParent() error {
	if it.exists() {
		return nil
	}
	if !it.looksLikeDir() {
		if parent, err := (item{volume: it.volume, path: path.Dir(it.path)}).look(); err != nil || parent.exists() {
			return err
		}
	}
	uri := it.volume.URI() + escape(it.path)
	if uri == it.shown {
		return problem(it.shown, notFound)
	}
	return problem(it.shown, fmt.Sprintf("%s: `%s'", notFound, uri))
}

// comparePaths orders paths as Hadoop does: as escaped in a URI.
func comparePaths(a, b string) int { return strings.Compare(escape(a), escape(b)) }

func sortByPath(items []item) {
	slices.SortStableFunc(items, func(a, b item) int { return comparePaths(a.path, b.path) })
}

var illegalInURI = func() (table [0x80]bool) {
	for c := range rune(len(table)) {
		table[c] = c <= ' ' || strings.ContainsRune("\"#%<>?[\\]^`{|}\x7f", c)
	}
	return table
}()

func escape(name string) string {
	illegal := func(c rune) bool { return c < 0x80 && illegalInURI[c] }
	if !strings.ContainsFunc(name, illegal) {
		return name
	}
	var escaped []byte
	for _, c := range []byte(name) {
		if illegal(rune(c)) {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// A location is an argument taken apart.
type location struct {
	scheme, authority string
	path              string // may be relative, or a pattern
}

func parseLocation(arg string) (location, error) {
	if arg == "" || arg == "file:" { // often an unset variable, which must not come to mean "."
		return location{}, tool.UsageError("Can not create a Path from an empty string")
	}
	l := location{path: arg}
	if filepath.VolumeName(arg) != "" { // only on Windows
		return location{scheme: "file", path: "/" + filepath.ToSlash(arg)}, nil
	}
	if scheme, rest, found := strings.Cut(arg, ":"); found && !strings.Contains(scheme, "/") && (scheme == "file" || strings.HasPrefix(rest, "/")) {
		l.scheme, l.path = scheme, rest
	}
	if rest, found := strings.CutPrefix(l.path, "//"); found && rest != "" {
		l.authority, rest, _ = strings.Cut(rest, "/")
		l.path = "/" + rest
	}
	return l, nil
}

func absolute(v volume, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(v.WorkDir(), name)
}

// show spells a match of the location as the location was spelled.
func (l location) show(v volume, match string) string {
	switch {
	case l.scheme != "":
		return l.scheme + "://" + l.authority + match
	case path.IsAbs(l.path):
		return match
	}
	relative, err := filepath.Rel(v.WorkDir(), match)
	if err != nil {
		return match
	}
	return filepath.ToSlash(relative)
}

var errNoMatch = errors.New(notFound) //nolint:staticcheck // Hadoop's words

// expand returns the items that an argument names: the matches of a pattern,
// of which there must be some, or else one item that may not exist.
func (s *shell) expand(arg string) ([]item, error) {
	l, err := parseLocation(arg)
	if err != nil {
		return nil, err
	}
	v, err := s.volume(l)
	if err != nil {
		return nil, err
	}
	matches, err := glob.Expand(v, v.WorkDir(), l.path)
	if err != nil {
		return nil, err
	}
	if len(matches) == 0 {
		literal, ok := glob.Literal(l.path)
		if !ok {
			return nil, fmt.Errorf("`%s': %w", arg, errNoMatch)
		}
		return []item{{volume: v, path: absolute(v, literal), shown: strings.TrimSuffix(arg, l.path) + literal}}, nil
	}
	items := make([]item, len(matches))
	for i, match := range matches {
		items[i] = item{volume: v, path: match.Path, shown: l.show(v, match.Path), info: match.Info}
	}
	sortByPath(items)
	return items, nil
}

// literal returns the one item that an argument names. It is never a pattern.
func (s *shell) literal(arg string) ([]item, error) { return s.expand(glob.Quote(arg)) }

// expandLocal returns the one item that a local argument names. It is never a pattern.
func (s *shell) expandLocal(arg string) ([]item, error) {
	l, err := parseLocation(filepath.ToSlash(arg))
	if err != nil {
		return nil, err
	}
	if l.scheme != "" && l.scheme != "file" {
		return nil, problem(arg, "Is not a local path: use -cp")
	}
	v, err := localVolume()
	if err != nil {
		return nil, err
	}
	it, err := item{volume: v, path: absolute(v, l.path), shown: l.path}.look()
	// Hadoop reads local arguments as URIs, so scripts write %20 for a space.
	if decoded, bad := url.PathUnescape(l.path); err == nil && !it.exists() && bad == nil && decoded != l.path {
		if other, err := (item{volume: v, path: absolute(v, decoded), shown: decoded}).look(); err == nil && other.exists() {
			it = other
		}
	}
	return []item{it}, err
}

// expandAll expands every argument before any is acted on, and reports those that fail.
func (s *shell) expandAll(args []string, expand func(string) ([]item, error)) ([]item, error) {
	var all []item
	for _, arg := range args {
		items, err := expand(arg)
		if _, misuse := errors.AsType[tool.UsageError](err); misuse {
			return nil, err
		}
		if s.report(err); err == nil {
			all = append(all, items...)
		}
	}
	return all, nil
}

func orHome(args []string) []string {
	if len(args) == 0 {
		return []string{"."}
	}
	return args
}
