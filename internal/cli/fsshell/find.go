package fsshell

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/glob"
)

var findCommand = command{
	name: "find", usage: "<path> ... <expression> ...",
	help: `Prints the paths under each <path> that pass every test. -a or -and may stand between the words.
-name PATTERN   the last part of the path fits the pattern; -iname ignores case
-print          print the path here; -print0 ends it with a zero byte`,
	switches: "L H", dashedArgs: true, minArgs: 1,
	run: func(s *shell, _ flags, args []string) error {
		split := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") })
		if split < 0 {
			split = len(args)
		}
		steps, err := s.parseExpression(args[split:])
		if err != nil {
			return err
		}
		return s.visitAll(orHome(args[:split]), true, func(it item) error {
			for _, step := range steps {
				if !step(it) {
					break
				}
			}
			return nil
		})
	},
}

// parseExpression returns a flat list: the one operator is "and", so parentheses change nothing.
func (s *shell) parseExpression(words []string) (steps []func(item) bool, err error) {
	printer := func(end string) func(item) bool {
		return func(it item) bool { fmt.Fprint(s.out, it.shown, end); return true }
	}
	prints := false
	for ; len(words) > 0; words = words[1:] {
		switch word := words[0]; word {
		case "-a", "-and", "(", ")":
		case "-print":
			steps, prints = append(steps, printer("\n")), true
		case "-print0":
			steps, prints = append(steps, printer("\x00")), true
		case "-name", "-iname":
			if words = words[1:]; len(words) == 0 {
				return nil, tool.UsageError(word + " needs a pattern")
			}
			fold := func(text string) string { return text }
			if word == "-iname" {
				fold = strings.ToLower
			}
			fits, err := glob.Matcher(fold(words[0]))
			if err != nil {
				return nil, tool.UsageError(err.Error())
			}
			steps = append(steps, func(it item) bool { return fits(fold(path.Base(it.path))) })
		default:
			return nil, fmt.Errorf("Unexpected argument: %s", word) //nolint:staticcheck // Hadoop's words
		}
	}
	if !prints {
		steps = append(steps, printer("\n"))
	}
	return steps, nil
}
