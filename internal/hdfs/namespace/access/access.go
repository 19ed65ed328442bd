// Package access holds HDFS's permission rules: POSIX modes without setuid and
// setgid, access control lists, the sticky bit, and a superuser who passes every check.
package access

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
)

// User is whom a call acts for.
type User struct {
	Name   string
	Groups []string
	Super  bool
}

// Mode holds the nine permission bits and Sticky.
type Mode uint16

// Sticky on a directory lets only an entry's owner, or its own, remove the entry.
const Sticky Mode = 0o1000

// AllModes holds every bit that a Mode can have.
const AllModes = Sticky | 0o777

func (m Mode) String() string {
	text := []byte("rwxrwxrwx")
	for i := range text {
		if m&(0o400>>i) == 0 {
			text[i] = '-'
		}
	}
	if m&Sticky != 0 {
		text[8] = "Tt"[m&1]
	}
	return string(text)
}

// Right is a set of things to do with a file or directory.
type Right uint8

// The rights, with the values of their mode bits.
const (
	Execute Right = 1 << iota
	Write
	Read
	All = Read | Write | Execute
)

func (r Right) String() string {
	return [...]string{"NONE", "EXECUTE", "WRITE", "WRITE_EXECUTE", "READ", "READ_EXECUTE", "READ_WRITE", "ALL"}[r&All]
}

// Object is what the rules need to know of a file or directory.
type Object struct {
	Owner, Group string
	Mode         Mode
	Dir          bool
	ACL          []acl.Entry // as acl.List.Extra
}

func (o Object) String() string {
	kind := "-"
	if o.Dir {
		kind = "d"
	}
	return fmt.Sprintf("%s:%s:%s%v", o.Owner, o.Group, kind, o.Mode)
}

// DeniedError refuses a user. Its wording is the one that scripts match on.
type DeniedError struct{ Message string }

func (e *DeniedError) Error() string { return e.Message }

// Denied returns a *DeniedError.
func Denied(format string, args ...any) error { return &DeniedError{fmt.Sprintf(format, args...)} }

// May reports whether u has every right in need.
func (u User) May(need Right, o Object) bool {
	grants := func(rights Mode) bool { return Right(rights)&need == need }
	groupClass := o.Mode >> 3
	switch {
	case u.Super:
		return true
	case u.Name == o.Owner:
		return grants(o.Mode >> 6)
	case len(o.ACL) == 0 || o.ACL[0].Default:
		if slices.Contains(u.Groups, o.Group) {
			return grants(groupClass)
		}
		return grants(o.Mode)
	}
	// Named users come first. Of the user's groups, one alone must give every right.
	inGroup := false
	for _, e := range o.ACL {
		switch masked := Mode(e.Rights) & groupClass; {
		case e.Default:
		case e.Kind == acl.User && e.Name == u.Name:
			return grants(masked)
		case e.Kind == acl.Group && slices.Contains(u.Groups, cmp.Or(e.Name, o.Group)):
			if inGroup = true; grants(masked) {
				return true
			}
		}
	}
	return !inGroup && grants(o.Mode)
}

// CheckSuper refuses anyone but the superuser.
func (u User) CheckSuper() error {
	if u.Super {
		return nil
	}
	return Denied("Access denied for user %s. Superuser privilege is required", u.Name)
}

// Check is May with an error that names path.
func (u User) Check(need Right, o Object, path fmt.Stringer) error {
	if u.May(need, o) {
		return nil
	}
	return Denied(`Permission denied: user=%s, access=%v, inode="%v":%v`, u.Name, need, path, o)
}

// CheckOwner refuses anyone but the owner and the superuser.
func (u User) CheckOwner(o Object, path fmt.Stringer) error {
	if u.Super || u.Name == o.Owner {
		return nil
	}
	return Denied("Permission denied. user=%s is not the owner of inode=%v", u.Name, path)
}

// CheckSticky applies the sticky bit to removing o, at path, from parent.
func (u User) CheckSticky(parent, o Object, path fmt.Stringer) error {
	if parent.Mode&Sticky == 0 || u.Super || u.Name == parent.Owner || u.Name == o.Owner {
		return nil
	}
	return Denied(`Permission denied by sticky bit: user=%s, path="%v":%v, parent=%v`, u.Name, path, o, parent)
}

// CheckChown refuses an owner who gives an object away, or to a group that is
// not theirs. An empty owner or group is no change.
func (u User) CheckChown(owner, group string) error {
	switch {
	case u.Super:
	case owner != "" && owner != u.Name:
		return Denied("User %s is not a super user (non-super user cannot change owner).", u.Name)
	case group != "" && !slices.Contains(u.Groups, group):
		return Denied("User %s does not belong to %s", u.Name, group)
	}
	return nil
}
