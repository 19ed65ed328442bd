package conf

import (
	"fmt"
	"maps"
	"strings"
)

// Generic holds the options that every Hadoop tool takes before its own arguments.
type Generic struct {
	Settings Settings // from -conf, -fs and -D, in rising order of precedence; never nil
	Files    []string // from -files
	Archives []string // from -archives
}

// ParseGeneric takes the leading generic options off args, and returns the rest.
func ParseGeneric(args []string) (Generic, []string, error) {
	generic, defined := Generic{Settings: Settings{}}, Settings{}
	for len(args) > 0 {
		option, value, rest := args[0], "", args[1:]
		if strings.HasPrefix(option, "--") {
			option = option[1:]
		}
		switch option {
		case "-D", "-conf", "-fs", "-files", "-archives":
			if len(rest) == 0 {
				return Generic{}, nil, fmt.Errorf("the option %s needs a value", option)
			}
			value, rest = rest[0], rest[1:]
		case "-jt", "-libjars", "-tokenCacheFile":
			return Generic{}, nil, fmt.Errorf("the option %s is not supported: leave it out", option)
		default:
			if !strings.HasPrefix(option, "-D") {
				return generic.finish(defined, args)
			}
			option, value = "-D", option[len("-D"):]
		}
		if err := generic.take(option, value, defined); err != nil {
			return Generic{}, nil, err
		}
		args = rest
	}
	return generic.finish(defined, nil)
}

func (g *Generic) take(option, value string, defined Settings) error {
	switch option {
	case "-conf":
		return g.Settings.LoadFile(value)
	case "-files":
		g.Files = append(g.Files, SplitList(value)...)
	case "-archives":
		g.Archives = append(g.Archives, SplitList(value)...)
	case "-fs":
		if _, given := defined.Lookup("fs.defaultFS"); !given {
			defined.Set("fs.defaultFS", value)
		}
	default:
		key, setting, found := strings.Cut(value, "=")
		if !found || strings.TrimSpace(key) == "" {
			return fmt.Errorf("-D %s: write it as -D name=value", value)
		}
		defined.Set(key, setting)
	}
	return nil
}

func (g Generic) finish(defined Settings, rest []string) (Generic, []string, error) {
	maps.Copy(g.Settings, defined)
	return g, rest, g.Settings.expand()
}
