package fsshell

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/hdfs"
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
		encode := valueEncodings[strings.ToLower(cmp.Or(given["e"], "text"))]
		if encode == nil {
			return usageError("Invalid/unsupported encoding option specified: " + given["e"])
		}
		var names []string
		if !given.has("d") {
			if names = []string{given["n"]}; !given.has("n") {
				return usageError("Must specify '-n name' or '-d' option.")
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
					attribute.Name += "=" + encode(attribute.Value)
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
		value, err := decodeValue(given["v"])
		switch {
		case err != nil:
			return fmt.Errorf("-v %s: %w", given["v"], err)
		case given.has("n") && given.has("x"):
			return usageError("Can not specify both '-n name' and '-x name' option.")
		case !given.has("n") && !given.has("x"):
			return usageError("Must specify '-n name' or '-x name' option.")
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
		if prefix, _, dotted := strings.Cut(strings.ToLower(name), "."); !dotted || !among("user trusted security system raw", prefix) {
			return usageError("An XAttr name must be prefixed with user/trusted/security/system/raw, followed by a '.'")
		}
	}
	return nil
}

var valueEncodings = map[string]func([]byte) string{
	"text":   func(value []byte) string { return `"` + string(value) + `"` },
	"hex":    func(value []byte) string { return "0x" + hex.EncodeToString(value) },
	"base64": func(value []byte) string { return "0s" + base64.StdEncoding.EncodeToString(value) },
}

func decodeValue(text string) ([]byte, error) {
	switch {
	case text == "":
		return nil, nil
	case len(text) == 1:
	case text[0] == '"' && strings.HasSuffix(text, `"`):
		text = text[1 : len(text)-1]
	case strings.EqualFold(text[:2], "0x"):
		return hex.DecodeString(text[2:])
	case strings.EqualFold(text[:2], "0s"):
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(text[2:], "="))
	}
	return []byte(text), nil
}
