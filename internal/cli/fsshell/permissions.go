package fsshell

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
)

var chmodCommand = command{
	name: "chmod", usage: "[-R] <MODE[,MODE]... | OCTALMODE> PATH...",
	help: `Changes permissions. A mode is octal, as 750 or 1777, or symbolic, as u+w,go-rwx, a=rX or +t.
-R  everything under a directory too`,
	switches: "R", dashedArgs: true, minArgs: 2,
	run: func(s *shell, given flags, args []string) error {
		change, ok := parseMode(args[0])
		if !ok {
			return tool.UsageError("chmod : mode '" + args[0] + "' does not match the expected pattern.")
		}
		return s.visitAll(args[1:], given.has("R"), func(it item) error {
			old := acl.Bits(it.info.Mode())
			bits := change(old, it.isDir())
			if bits == old {
				return nil
			}
			return changing("permissions", it, it.volume.Chmod(it.path, acl.FileMode(bits)))
		})
	},
}

var chownCommand = command{
	name: "chown", usage: "[-R] [OWNER][:[GROUP]] PATH...",
	help: `Changes the owner, the group or both.
-R  everything under a directory too`,
	switches: "R", minArgs: 2,
	run: func(s *shell, given flags, args []string) error {
		switch names := ownerAndGroup.FindStringSubmatch(args[0]); {
		case names == nil:
			return tool.UsageError("'" + args[0] + "' does not match expected pattern for [owner][:group].")
		case names[1]+names[2] == "":
			return tool.UsageError("'" + args[0] + "' does not specify owner or group.")
		default:
			return s.visitAll(args[1:], given.has("R"), setOwner(names[1], names[2]))
		}
	},
}

var chgrpCommand = command{
	name: "chgrp", usage: "[-R] GROUP PATH...", help: "The same as -chown :GROUP.",
	switches: "R", minArgs: 2,
	run: func(s *shell, given flags, args []string) error {
		names := ownerAndGroup.FindStringSubmatch(":" + strings.TrimSpace(args[0]))
		if names == nil || names[2] == "" {
			return tool.UsageError("'" + args[0] + "' does not match expected pattern for group")
		}
		return s.visitAll(args[1:], given.has("R"), setOwner("", names[2]))
	},
}

var (
	ownerAndGroup = regexp.MustCompile(`^\s*([-+./@\w]*)(?::([-+./@\w]*))?\s*$`)
	octalMode     = regexp.MustCompile(`^\s*\+?([01]?[0-7]{3})\s*$`)
	modeClause    = regexp.MustCompile(`^\s*([ugoa]*)[+=-]*([+=-])([rwxXt]+)\s*$`)
)

func setOwner(owner, group string) func(item) error {
	unless := func(old, name string) string {
		if name == old {
			return ""
		}
		return name
	}
	return func(it item) error {
		owner, group := unless(it.info.Owner(), owner), unless(it.info.Group(), group)
		if owner+group == "" {
			return nil
		}
		return changing("ownership", it, it.volume.Chown(it.path, owner, group))
	}
}

func changing(what string, it item, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("changing %s of '%s': %s", what, it.shown, describe(err))
}

// parseMode applies clauses in order, as chmod(1) does. Hadoop keeps only the last for each class of user.
func parseMode(text string) (change func(bits uint32, dir bool) uint32, ok bool) {
	if octal := octalMode.FindStringSubmatch(text); octal != nil {
		bits, _ := strconv.ParseUint(octal[1], 8, 32)
		return func(uint32, bool) uint32 { return uint32(bits) }, true
	}
	var clauses [][]string
	for text := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' }) {
		if clauses = append(clauses, modeClause.FindStringSubmatch(text)); clauses[len(clauses)-1] == nil {
			return nil, false
		}
	}
	return func(bits uint32, dir bool) uint32 {
		for _, clause := range clauses {
			bits = applyClause(bits, dir, clause[1], clause[2], clause[3])
		}
		return bits
	}, len(clauses) > 0
}

var modeLetters = map[rune]uint32{
	'u': 0o700, 'g': 0o070, 'o': acl.Sticky | 0o007, 'a': acl.Sticky | 0o777, 'r': 0o444, 'w': 0o222, 'x': 0o111, 't': acl.Sticky,
}

func applyClause(bits uint32, dir bool, who, operator, rights string) uint32 {
	union := func(letters string) (all uint32) {
		for _, letter := range letters {
			all |= modeLetters[letter]
		}
		return all
	}
	if dir || bits&0o111 != 0 {
		rights = strings.ReplaceAll(rights, "X", "x")
	}
	if who == "" {
		who = "a"
	}
	switch named := union(who) & union(rights); operator {
	case "+":
		return bits | named
	case "-":
		return bits &^ named
	default:
		return bits&^union(who) | named
	}
}
