// Package acl holds the entries of POSIX access control lists, their text form, and the rules for changing a list.
package acl

import (
	"fmt"
	"slices"
	"strings"
)

// Kind says whom an entry is for. The values are those on the wire, and are stored.
type Kind uint8

// The kinds, in the order in which a list holds them.
const (
	User Kind = iota
	Group
	Mask
	Other
)

var kindNames = []string{"user", "group", "mask", "other"}

// Rights holds read as 4, write as 2 and execute as 1.
type Rights uint8

func (r Rights) String() string {
	return [...]string{"---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"}[r&7]
}

// ParseRights reverses String.
func ParseRights(text string) (Rights, bool) {
	for r := range Rights(8) {
		if r.String() == text {
			return r, true
		}
	}
	return 0, false
}

// Entry gives rights to a user or group. With no name, that is the file's own.
type Entry struct {
	// Default marks an entry that a directory passes on to what is made in it.
	Default bool
	Kind    Kind
	Name    string
	Rights  Rights
}

func (e Entry) String() string {
	text := fmt.Sprintf("%s:%s:%v", kindNames[e.Kind&3], e.Name, e.Rights)
	if e.Default {
		return "default:" + text
	}
	return text
}

// Parse reads entries as setfacl takes them: user:ann:rwx,default:group::r-x. Entries to remove have no rights.
func Parse(spec string, withRights bool) ([]Entry, error) {
	var entries []Entry
	for text := range strings.SplitSeq(spec, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		var e Entry
		rest, isDefault := strings.CutPrefix(text, "default:")
		kind, rest, _ := strings.Cut(rest, ":")
		name, rights, _ := strings.Cut(rest, ":")
		i := slices.Index(kindNames, strings.ToLower(kind))
		if i < 0 {
			return nil, fmt.Errorf("Invalid type of acl in <aclSpec> :%.300s", text) //nolint:staticcheck // scripts match on it
		}
		valid := rights == ""
		if withRights {
			e.Rights, valid = ParseRights(rights)
		}
		if !valid {
			return nil, fmt.Errorf("Invalid permission in <aclSpec> : %.300s", text) //nolint:staticcheck // scripts match on it
		}
		e.Default, e.Kind, e.Name = isDefault, Kind(i), name
		entries = append(entries, e)
	}
	return entries, nil
}
