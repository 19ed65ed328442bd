package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/jobs/distcp"
	"github.com/hyrax-data/hyrax/mapreduce"
)

const distcpArguments = `[-update|-overwrite] [-delete] [-p[` + distcp.Attributes + `]] [-updateRoot] [-atomic [-tmp DIR]]
    [-i] [-m MAPS] [-bandwidth MB] [-skipcrccheck] SOURCE... TARGET | -f LIST TARGET`

// Those with no setting only tune Apache's implementation.
var (
	distcpFlags = map[string]string{
		"update": distcp.Update, "overwrite": distcp.Overwrite, "delete": distcp.Delete, "atomic": distcp.Atomic,
		"i": distcp.IgnoreFailures, "skipcrccheck": distcp.SkipChecksums, "updateRoot": distcp.UpdateRoot, "useiterator": "",
	}
	distcpOptions = map[string]string{
		"m": distcp.Maps, "f": distcp.SourceList, "bandwidth": distcp.Bandwidth, "tmp": distcp.WorkDir,
		"strategy": "", "numListstatusThreads": "", "copybuffersize": "", "blocksperchunk": "",
	}
	distcpRefused = strings.Fields("append async diff direct filelimit filters log rdiff sizelimit v xtrack")
)

func parseDistCp(args []string, config *mapreduce.Config) (err error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if args, err = takeDistCpOption(args, config.Settings); err != nil {
			return err
		}
	}
	if listed := config.Settings.String(distcp.SourceList, "") != ""; len(args) == 0 || listed != (len(args) == 1) {
		return errUsage
	}
	config.Inputs, config.Output = args[:len(args)-1], args[len(args)-1]
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }); i >= 0 {
		return fmt.Errorf("%s is no path: put options first", args[i])
	}
	return distcp.Check(config.Settings)
}

func takeDistCpOption(args []string, settings mapreduce.Settings) (rest []string, err error) {
	name, value, rest := strings.TrimPrefix(args[0][1:], "-"), "true", args[1:]
	key, isFlag := distcpFlags[name]
	if option, takesValue := distcpOptions[name]; takesValue {
		if len(rest) == 0 {
			return nil, fmt.Errorf("the option %s lacks a value", args[0])
		}
		key, value, rest = option, rest[0], rest[1:]
	} else if letters, preserves := strings.CutPrefix(name, "p"); preserves {
		if letters == "" {
			letters = "rbugpct"
		}
		key, value = distcp.Preserve, settings[distcp.Preserve]+letters
	} else if slices.Contains(distcpRefused, name) {
		return nil, fmt.Errorf("the option %s is not supported", args[0])
	} else if !isFlag {
		return nil, fmt.Errorf("%s is no option of this job, or a generic one that must come first", args[0])
	}
	if key != "" {
		settings.Set(key, value)
	}
	return rest, nil
}
