package fsshell

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/xattr"
)

var getfattrCommand = command{
	name: "getfattr", usage: "[-R] {-n name | -d} [-e en] <path>",
	help: `Shows extended attributes.
-n  the one with this name
-d  all of them
-e  write values as text, hex or base64
-R  everything under a directory too`,
	switches: "R d", anywhere: "n e",
	run: func(s *shell, given flags, args []string) error {
		encoding := strings.ToLower(cmp.Or(given["e"], "text"))
		if !among("text hex base64", encoding) {
			return tool.UsageError("Invalid/unsupported encoding option specified: " + given["e"])
		}
		var names []string
		if !given.has("d") {
			if names = []string{given["n"]}; !given.has("n") {
				return tool.UsageError("Must specify '-n name' or '-d' option.")
			}
		}
		if err := cmp.Or(onePath(args, "."), checkAttributeNames(names...)); err != nil {
			return err
		}
		return s.visitAll(args, given.has("R"), inHDFS(func(r *remote, it item) error {
			fmt.Fprintln(s.out, "# file:", it.shown)
			attributes, err := r.XAttrs(it.path, names...)
			slices.SortFunc(attributes, func(a, b hdfs.XAttr) int { return strings.Compare(a.Name, b.Name) })
			for _, attribute := range attributes {
				if len(attribute.Value) > 0 {
					attribute.Name += "=" + xattr.Encode(attribute.Value, encoding)
				}
				fmt.Fprintln(s.out, attribute.Name)
			}
			return err
		}))
	},
}

var setfattrCommand = command{
	name: "setfattr", usage: "{-n name [-v value] | -x name} <path>",
	help: `Sets or removes an extended attribute, such as user.origin.
-n  set the one with this name
-v  its value: text, 0x and hex digits, or 0s and base64
-x  remove the one with this name`,
	anywhere: "n v x",
	run: func(s *shell, given flags, args []string) error {
		value, err := xattr.Decode(given["v"])
		switch {
		case err != nil:
			return fmt.Errorf("-v %s: %w", given["v"], err)
		case given.has("n") && given.has("x"):
			return tool.UsageError("Can not specify both '-n name' and '-x name' option.")
		case !given.has("n") && !given.has("x"):
			return tool.UsageError("Must specify '-n name' or '-x name' option.")
		}
		if err := cmp.Or(onePath(args, "."), checkAttributeNames(given["n"]+given["x"])); err != nil {
			return err
		}
		return s.visitAll(args, false, inHDFS(func(r *remote, it item) error {
			if given.has("x") {
				return r.RemoveXAttr(it.path, given["x"])
			}
			return r.SetXAttr(it.path, hdfs.XAttr{Name: given["n"], Value: value}, 0)
		}))
	},
}

func checkAttributeNames(names ...string) error {
	for _, name := range names {
		if hdfspb.NamedXAttr(name) == nil {
			return tool.UsageError("An XAttr name must be prefixed with user/trusted/security/system/raw, followed by a '.'")
		}
	}
	return nil
}
