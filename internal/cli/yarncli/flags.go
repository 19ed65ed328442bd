package yarncli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/conf"
)

// flags holds the values of each flag that was given, by its name without a dash.
type flags map[string][]string

func (f flags) has(name string) bool {
	_, given := f[name]
	return given
}

func (f flags) value(name string) string {
	if len(f[name]) == 0 {
		return ""
	}
	return f[name][0]
}

// list splits a flag's values at commas too.
func (f flags) list(name string) []string { return conf.SplitList(strings.Join(f[name], ",")) }

func (f flags) number(name string, fallback int64) (int64, error) {
	if !f.has(name) {
		return fallback, nil
	}
	value, err := strconv.ParseInt(f.value(name), 10, 64)
	if err != nil {
		return 0, misuse("-%s needs a whole number, not %q", name, f.value(name))
	}
	return value, nil
}

func misuse(format string, args ...any) error { return tool.UsageError(fmt.Sprintf(format, args...)) }

type flagRule struct {
	required    bool
	least, most int // values
}

// rules reads the action's usage. It also returns the flag that chooses the action, which is "" if every flag is optional.
func (a action) rules() (chooser string, rules map[string]*flagRule) {
	rules = map[string]*flagRule{}
	var last *flagRule
	for i, word := range strings.Fields(a.usage) {
		optional := strings.HasPrefix(word, "[")
		if name, isFlag := strings.CutPrefix(strings.Trim(word, "[]"), "-"); isFlag {
			last = &flagRule{required: !optional}
			if rules[name] = last; i == 0 && !optional {
				chooser = name
			}
			continue
		}
		if last.most++; strings.Contains(word, "...") {
			last.most = 1 << 30
		}
		if !optional {
			last.least++
		}
	}
	return chooser, rules
}

// parse follows Apache's tools: one dash or two, a value after a space or "=", and negative numbers as values.
func (c command) parse(args []string) (action, flags, error) {
	given, last := flags{}, ""
	for _, arg := range args {
		if _, err := strconv.Atoi(strings.Split(arg, ",")[0]); err == nil || !strings.HasPrefix(arg, "-") {
			if last == "" {
				return action{}, nil, misuse("%q belongs to no flag", arg)
			}
			given[last] = append(given[last], arg)
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if strings.EqualFold(name, "all") {
			name = "all"
		}
		if slices.Contains(strings.Fields(c.refused), name) {
			return action{}, nil, failf("-%s is not supported by Hyrax", name)
		}
		if last, given[name] = name, append([]string{}, given[name]...); joined {
			given[name] = append(given[name], value)
		}
	}
	for _, a := range c.actions {
		if chooser, rules := a.rules(); chooser == "" || given.has(chooser) {
			return a, given, check(given, rules)
		}
	}
	return action{}, nil, misuse("Invalid Command Usage")
}

func check(given flags, rules map[string]*flagRule) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch rule, count := rules[name], len(given[name]); {
		case rule == nil:
			return misuse("-%s is not known, or does not go with the other flags", name)
		case count < rule.least:
			return misuse("Missing argument for option -%s", name)
		case count > rule.most:
			return misuse("-%s has too many values", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		if rules[name].required && !given.has(name) {
			return misuse("-%s is missing", name)
		}
	}
	return nil
}
