package fsshell

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
)

var getfaclCommand = command{
	name: "getfacl", usage: "[-R] <path>",
	help: `Shows the access control list, and a directory's default one.
-R  everything under a directory too`,
	switches: "R",
	run: func(s *shell, given flags, args []string) error {
		if err := onePath(args, ""); err != nil {
			return err
		}
		return s.visitAll(args, given.has("R"), s.printACL)
	},
}

var setfaclCommand = command{
	name: "setfacl", usage: "[-R] [{-b|-k} {-m|-x <acl_spec>} <path>]|[--set <acl_spec> <path>]",
	help: `Changes the access control list. Entries look like user:ann:rwx,default:group::r-x.
-m     add or change entries
-x     remove entries, which are given without rights
--set  replace the list
-b     remove the list, and leave the mode
-k     remove the default list
-R     everything under a directory too`,
	switches: "R b k m x -set",
	run:      runSetfacl,
}

// onePath checks the arguments that are left. Hadoop ends some of its messages with a stop.
func onePath(args []string, stop string) error {
	switch {
	case len(args) == 0:
		return tool.UsageError("<path> is missing" + stop)
	case len(args) > 1:
		return tool.UsageError("Too many arguments" + stop)
	}
	return nil
}

// fullACL returns the entries of the list and of the mode, in order.
func fullACL(it item) ([]acl.Entry, error) {
	list := acl.List{Mode: uint16(it.info.Mode().Perm())}
	if r, ok := it.volume.(*remote); ok && it.info.HasACL() {
		found, err := r.ACL(it.path)
		if err != nil {
			return nil, err
		}
		list.Extra = found.Entries
	}
	return list.Entries(), nil
}

func (s *shell) printACL(it item) error {
	fmt.Fprintf(s.out, "# file: %s\n# owner: %s\n# group: %s\n", it.shown, it.info.Owner(), it.info.Group())
	if it.info.Mode()&fs.ModeSticky != 0 {
		fmt.Fprintf(s.out, "# flags: --%c\n", formatMode(it.info)[9])
	}
	entries, err := fullACL(it)
	if err != nil {
		return err
	}
	for _, e := range entries {
		fmt.Fprint(s.out, e)
		mask := slices.IndexFunc(entries, func(m acl.Entry) bool { return m.Kind == acl.Mask && m.Default == e.Default })
		if mask >= 0 && (e.Name != "" || e.Kind == acl.Group) && e.Rights&^entries[mask].Rights != 0 {
			fmt.Fprint(s.out, "\t#effective:", e.Rights&entries[mask].Rights)
		}
		fmt.Fprintln(s.out)
	}
	fmt.Fprintln(s.out)
	return nil
}

func runSetfacl(s *shell, given flags, args []string) (err error) {
	actions := given.among("b k m x -set")
	if len(actions) > 1 {
		return tool.UsageError("Specified flags contains both remove and modify flags")
	}
	var entries []acl.Entry
	if len(given.among("m x -set")) > 0 {
		if len(args) < 2 {
			return tool.UsageError([]string{"Missing arguments: <acl_spec> <path>", "Missing either <acl_spec> or <path>"}[len(args)])
		}
		if entries, err = acl.Parse(args[0], !given.has("x")); err != nil {
			return tool.UsageError(err.Error())
		} else if args = args[1:]; len(entries) == 0 {
			return tool.UsageError("Missing <acl_spec> entry")
		}
	}
	if err := onePath(args, ""); err != nil {
		return err
	} else if len(actions) == 0 {
		return tool.UsageError("Expected one of -b, -k, -m, -x or --set options")
	}
	forFiles := entries
	if given.has("R") {
		forFiles = slices.DeleteFunc(slices.Clone(entries), func(e acl.Entry) bool { return e.Default })
	}
	return s.visitAll(args, given.has("R"), inHDFS(func(r *remote, it item) error {
		entries := entries
		if !it.isDir() {
			entries = forFiles
		}
		switch action := actions[0]; {
		case action == "b":
			return r.RemoveACL(it.path)
		case action == "k":
			return r.RemoveDefaultACL(it.path)
		case len(entries) == 0:
			return nil
		case action == "m":
			return r.ModifyACL(it.path, entries)
		case action == "x":
			return r.RemoveACLEntries(it.path, entries)
		}
		return r.SetACL(it.path, entries)
	}))
}
