package zkcli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const spaces = " \t\r\n\f\v"

// splitLine cuts a line at spaces. A quote counts only at the start of a word, and nothing escapes it.
func splitLine(line string) (words []string, err error) {
	for line = strings.TrimLeft(line, spaces); line != ""; line = strings.TrimLeft(line, spaces) {
		var word string
		if quote := line[:1]; quote == `"` || quote == "'" {
			var closed bool
			if word, line, closed = strings.Cut(line[1:], quote); !closed {
				return nil, failure("The quote " + quote + " is not closed")
			}
		} else if end := strings.IndexAny(line, spaces); end >= 0 {
			word, line = line[:end], line[end:]
		} else {
			word, line = line, ""
		}
		words = append(words, word)
	}
	return words, nil
}

// call is a command's flags and arguments.
type call struct {
	usage failure
	flags map[byte]string
	args  []string
}

// parse takes flags anywhere before a --, also several in one word.
func (command *command) parse(words []string) (*call, error) {
	c := &call{usage: failure(words[0] + " " + command.usage), flags: map[byte]string{}}
	for rest := words[1:]; len(rest) > 0; rest = rest[1:] {
		word := rest[0]
		if word == "--" {
			c.args = append(c.args, rest[1:]...)
			break
		} else if len(word) < 2 || word[0] != '-' || command.anyWords {
			c.args = append(c.args, word)
			continue
		}
		for i := 1; i < len(word); i++ {
			switch flag := word[i]; {
			case strings.IndexByte(command.switches, flag) >= 0:
				c.flags[flag] = ""
			case strings.IndexByte(command.valued, flag) < 0:
				return nil, failure("Unrecognized option: " + word)
			case i+1 < len(word):
				c.flags[flag], i = strings.TrimPrefix(word[i+1:], "="), len(word)
			case len(rest) == 1:
				return nil, failure("Missing argument for option: " + word[i:])
			default:
				c.flags[flag], rest = rest[1], rest[1:]
			}
		}
	}
	if len(c.args) < command.least || len(c.args) > command.most && !command.anyWords {
		return nil, c.usage
	}
	if command.takesPath && len(c.args) > 0 {
		return c, checkPath(c.args[0], words[0] == "create" && c.has('s'))
	}
	return c, nil
}

func checkPath(path string, sequential bool) error {
	if sequential {
		path += "0"
	}
	switch {
	case path == "":
		return failure("Path length must be > 0")
	case path[0] != '/':
		return failure("Path must start with / character")
	case path != "/" && strings.HasSuffix(path, "/"):
		return failure("Path must not end with / character")
	}
	if err := wire.CheckPath(path); err != nil {
		return fmt.Errorf("%w %w", failure("Invalid path string:"), err)
	}
	return nil
}

func (c *call) has(flag byte) bool {
	_, given := c.flags[flag]
	return given
}

// argument is "" for one that was not given.
func (c *call) argument(i int) string {
	if i < len(c.args) {
		return c.args[i]
	}
	return ""
}

// version reads -v, or the old form's argument.
func (c *call) version(position int) (int32, error) {
	text, given := c.flags['v']
	if position < len(c.args) {
		if given {
			return 0, c.usage
		}
		text, given = c.args[position], true
	}
	if !given {
		return wire.AnyVersion, nil
	}
	version, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, failure(fmt.Sprintf("%.40q is not a version. Put quotes around what has spaces", text))
	}
	return int32(version), nil
}

// rights are in the order in which they are printed.
const rights = "cdrwa"

var perms = [len(rights)]wire.Perms{wire.PermCreate, wire.PermDelete, wire.PermRead, wire.PermWrite, wire.PermAdmin}

// parseACL refuses the whole list for a fault in any entry, since the rest could grant or deny what was not meant.
func parseACL(text string) (list []wire.ACL, err error) {
	for entry := range strings.SplitSeq(strings.TrimRight(text, ","), ",") {
		first, last := strings.IndexByte(entry, ':'), strings.LastIndexByte(entry, ':')
		if first == last {
			return nil, failure(entry + " does not have the form scheme:id:perm")
		}
		acl := wire.ACL{ID: wire.ID{Scheme: entry[:first], Name: entry[first+1 : last]}}
		for _, letter := range entry[last+1:] {
			i := strings.IndexRune(rights, letter)
			if i < 0 {
				return nil, failure("Unknown perm type: " + string(letter))
			}
			acl.Perms |= perms[i]
		}
		list = append(list, acl)
	}
	return list, nil
}
