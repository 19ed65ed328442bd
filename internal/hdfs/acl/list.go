package acl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// MaxEntries is the limit on a list's access entries, and on its default entries.
const MaxEntries = 32

// List is a file's permissions as HDFS reports them. Extra holds, in order, the entries that Mode cannot. If any
// of them is an access entry, Mode's group bits are the mask, and the file's own group has an entry in Extra.
type List struct {
	Mode  uint16
	Extra []Entry
}

// InvalidError refuses a change to a list.
type InvalidError struct{ Reason string }

func (e *InvalidError) Error() string { return "Invalid ACL: " + e.Reason }

func invalid(format string, args ...any) error { return &InvalidError{fmt.Sprintf(format, args...)} }

// scope is all of a list's access entries, or all of its default ones. Their Default field is not used.
type scope map[subject]Rights

type subject struct {
	kind Kind
	name string
}

var owner, ownGroup, mask, other = subject{kind: User}, subject{kind: Group}, subject{kind: Mask}, subject{kind: Other}

func (s scope) has(who subject) bool {
	_, found := s[who]
	return found
}

// groupClass returns the entry that the mode's group bits stand for.
func (s scope) groupClass() subject {
	if s.has(mask) {
		return mask
	}
	return ownGroup
}

func (l List) scopes() (access, defaults scope) {
	access, defaults = scope{owner: Rights(l.Mode >> 6 & 7), other: Rights(l.Mode & 7)}, scope{}
	for _, e := range l.Extra {
		if e.Default {
			defaults[subject{e.Kind, e.Name}] = e.Rights
		} else {
			access[subject{e.Kind, e.Name}] = e.Rights
		}
	}
	if access.has(ownGroup) {
		access[mask] = 0
	}
	access[access.groupClass()] = Rights(l.Mode >> 3 & 7)
	return access, defaults
}

// with reverses scopes, and keeps the bits of l's mode that are not permissions.
func (l List) with(access, defaults scope) List {
	group := access.groupClass()
	joined := List{Mode: l.Mode&^0o777 | uint16(access[owner])<<6 | uint16(access[group])<<3 | uint16(access[other])}
	extra := maps.Clone(access)
	maps.DeleteFunc(extra, func(who subject, _ Rights) bool { return who == owner || who == group || who == other })
	joined.Extra = append(extra.entries(false), defaults.entries(true)...)
	return joined
}

// entries returns a scope in order.
func (s scope) entries(isDefault bool) (entries []Entry) {
	for who, rights := range s {
		entries = append(entries, Entry{isDefault, who.kind, who.name, rights})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return entries
}

// Entries returns the whole list in order, with the entries that Mode stands for.
func (l List) Entries() []Entry {
	access, defaults := l.scopes()
	return append(access.entries(false), defaults.entries(true)...)
}

// HasDefaults reports whether the list passes anything on.
func (l List) HasDefaults() bool { return len(l.Extra) > 0 && l.Extra[len(l.Extra)-1].Default }

// Inherit returns the list of a file or directory that is made with the given mode under l, which has defaults.
func (l List) Inherit(mode uint16, dir bool) List {
	_, access := l.scopes()
	access[owner] &= Rights(mode >> 6)
	access[access.groupClass()] &= Rights(mode >> 3)
	access[other] &= Rights(mode)
	var defaults scope
	if dir {
		_, defaults = l.scopes()
	}
	return List{Mode: mode}.with(access, defaults)
}

// Edit is a way to change a list. The values are stored.
type Edit uint8

// The edits, with setfacl's flags for them.
const (
	Replace        Edit = iota + 1 // --set: the access entries, the default ones or both, whichever are given
	Modify                         // -m
	Remove                         // -x
	RemoveDefaults                 // -k
	RemoveAll                      // -b
)

// Change returns the list of a file or directory after an edit.
func (l List) Change(edit Edit, spec []Entry, dir bool) (List, error) {
	access, defaults := l.scopes()
	switch {
	case edit == RemoveDefaults:
		return l.with(access, nil), nil
	case edit == RemoveAll, edit == Replace && len(spec) == 0:
		return l.with(scope{owner: access[owner], ownGroup: access[ownGroup], other: access[other]}, nil), nil
	}
	err := access.change(edit, spec, nil)
	if err == nil {
		err = defaults.change(edit, spec, access)
	}
	if err == nil && len(defaults) > 0 && !dir {
		err = invalid("only directories may have a default ACL.")
	}
	return l.with(access, defaults), err
}

// change edits the access entries, or if those are given, the default ones.
func (s scope) change(edit Edit, spec []Entry, access scope) error {
	given := scope{}
	for _, e := range spec {
		who := subject{e.Kind & 3, e.Name}
		switch {
		case e.Default != (access != nil), edit == Remove && !s.has(who):
		case edit != Remove && given.has(who):
			return invalid("multiple entries with same scope, type and name.")
		case e.Name != "" && who.kind >= Mask:
			return invalid("this entry type must not have a name: %.300v.", e)
		default:
			given[who] = e.Rights & 7
		}
	}
	if len(given) == 0 {
		return nil
	}
	if edit == Replace {
		clear(s)
	}
	for who, rights := range given {
		if s[who] = rights; edit == Remove {
			delete(s, who)
		}
	}
	if access != nil && (len(s) == 0 || len(s) == 1 && s.has(mask)) {
		clear(s)
		return nil
	}
	return s.complete(access, given.has(mask))
}

// complete adds the entries that a changed scope needs. Its mask follows its entries, unless the edit named that.
func (s scope) complete(access scope, maskNamed bool) error {
	for _, who := range []subject{owner, ownGroup, other} {
		if !s.has(who) && access == nil {
			return invalid("the user, group and other entries are required.")
		} else if !s.has(who) {
			s[who] = access[who]
		}
	}
	union, named := s[ownGroup], false
	for who, rights := range s {
		if who.name != "" {
			union, named = union|rights, true
		}
	}
	switch {
	case maskNamed && named && !s.has(mask):
		return invalid("mask is required and cannot be deleted.")
	case !maskNamed && (named || s.has(mask)):
		s[mask] = union
	}
	if len(s) > MaxEntries {
		return invalid("it would have %d entries of one scope, and the limit is %d.", len(s), MaxEntries)
	}
	return nil
}
