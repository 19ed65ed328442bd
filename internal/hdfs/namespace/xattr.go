package namespace

import (
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

// The limits on one inode's extended attributes, which are Apache's.
const (
	MaxXAttrs    = 32
	MaxXAttrSize = 16 << 10 // of a value with its name, less the prefix
)

// XAttr is an extended attribute. Its name starts with its namespace, as in user.origin.
type XAttr struct {
	Name, Value string
	// Bare marks one that was given no value, which clients tell from an empty one.
	Bare bool
}

// Fields implements record.Record.
func (x *XAttr) Fields(c *record.Codec) {
	record.String(c, &x.Name)
	record.String(c, &x.Value)
	record.Bool(c, &x.Bare)
}

// xattrs holds an inode's attributes, the newest first.
type xattrs []XAttr

func (x *xattrs) Fields(c *record.Codec) { record.List(c, (*[]XAttr)(x), record.Nested) }

func (x xattrs) index(name string) int {
	return slices.IndexFunc(x, func(a XAttr) bool { return a.Name == name })
}

func (v View) xattrs(n *Inode) (all xattrs) {
	if n.hasXAttrs {
		v.need(key(xattrSpace, n.ID), &all)
	}
	return all
}

// checkXAttrName lets everyone use the user namespace, the superuser the trusted one, and no one the others.
func (v View) checkXAttrName(name string) error {
	if strings.HasPrefix(name, "user.") || v.User.Super && strings.HasPrefix(name, "trusted.") {
		return nil
	}
	return access.Denied("User doesn't have permission for xattr: %.300s", name)
}

// XAttrs returns the named attributes of a path that the user may read, or with no names all that the user may see.
func (v View) XAttrs(path string, names []string) ([]XAttr, error) {
	for _, name := range names {
		if err := v.checkXAttrName(name); err != nil {
			return nil, err
		}
	}
	inode, err := v.Access(path, access.Read)
	if err != nil {
		return nil, err
	}
	all := v.xattrs(&inode)
	if len(names) == 0 {
		return slices.DeleteFunc(all, func(a XAttr) bool { return v.checkXAttrName(a.Name) != nil }), nil
	}
	var named xattrs
	for _, name := range names {
		i := all.index(name)
		if i < 0 {
			return nil, refuse(NoXAttr, "At least one of the attributes provided was not found.")
		}
		if named.index(name) < 0 {
			named = append(named, all[i])
		}
	}
	return named, nil
}

// SetXAttr sets or removes an extended attribute.
type SetXAttr struct {
	Path                  string
	MayCreate, MayReplace bool
	Remove                bool
	XAttr
}

// Fields implements record.Record.
func (s *SetXAttr) Fields(c *record.Codec) {
	record.String(c, &s.Path)
	record.Bool(c, &s.MayCreate)
	record.Bool(c, &s.MayReplace)
	record.Bool(c, &s.Remove)
	s.XAttr.Fields(c)
}

func (s *SetXAttr) apply(t *tx) error {
	if err := t.checkXAttrName(s.Name); err != nil {
		return err
	}
	return t.update(s.Path, func(trail *trail, n *Inode) error {
		err := t.User.Check(access.Write, n.Object, trail.path)
		if n.Dir && n.Mode&access.Sticky != 0 {
			err = t.User.CheckOwner(n.Object, trail.path)
		}
		if err != nil {
			return err
		}
		all, err := s.change(t.xattrs(n))
		if n.hasXAttrs = len(all) > 0; n.hasXAttrs {
			t.put(key(xattrSpace, n.ID), &all)
		} else {
			t.store.Delete(key(xattrSpace, n.ID))
		}
		return err
	})
}

func (s *SetXAttr) change(all xattrs) (xattrs, error) {
	_, name, _ := strings.Cut(s.Name, ".")
	i := all.index(s.Name)
	switch size := len(name) + len(s.Value); {
	case s.Remove && i < 0:
		return nil, refuse(Impossible, "No matching attributes found for remove operation")
	case s.Remove:
		return slices.Delete(all, i, i+1), nil
	case name == "":
		return nil, refuse(BadArgument, "an extended attribute needs a name after %q", s.Name)
	case size > MaxXAttrSize:
		return nil, refuse(BadArgument, "The XAttr is too big. Its name and value may have %d bytes together, and have %d", MaxXAttrSize, size)
	case !s.MayCreate && !s.MayReplace:
		return nil, refuse(BadArgument, "A flag must be specified.")
	case i >= 0 && !s.MayReplace:
		return nil, refuse(Impossible, "XAttr: %s already exists. The REPLACE flag must be specified.", name)
	case i >= 0:
		all = slices.Delete(all, i, i+1)
	case !s.MayCreate:
		return nil, refuse(Impossible, "XAttr: %s does not exist. The CREATE flag must be specified.", name)
	case len(all) >= MaxXAttrs:
		return nil, refuse(Impossible, "Cannot add additional XAttr to inode, would exceed limit of %d", MaxXAttrs)
	}
	return slices.Insert(all, 0, s.XAttr), nil
}
