package fsshell

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
)

// A command is one of the shell's verbs. Lists of flags are separated by spaces.
type command struct {
	name  string
	usage string // the flags and arguments
	help  string

	switches string // flags without a value
	valued   string // flags with one
	anywhere string // flags with one that may start with a dash; they let every flag come after the arguments too
	refused  string // Hadoop's flags that Hyrax lacks
	// dashedArgs takes unknown flags as arguments.
	dashedArgs       bool
	minArgs, maxArgs int // a maximum of 0 is none
	// successor is what to use in place of a command of Hadoop 1.
	successor string
	// rewrite, if set, may change the arguments before they are parsed.
	rewrite func(args []string) []string

	// run returns an error that ends the command, and reports those that do not.
	run func(s *shell, given flags, args []string) error
}

const snapshotCommands = "-createSnapshot -deleteSnapshot -renameSnapshot"

// flags holds the flags that were given, without their dashes, and their values.
type flags map[string]string

func (f flags) has(name string) bool {
	_, given := f[name]
	return given
}

// among returns those of a list of flags that were given.
func (f flags) among(list string) []string {
	return slices.DeleteFunc(strings.Fields(list), func(name string) bool { return !f.has(name) })
}

func among(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

func lookUp(word string) (command, error) {
	for _, cmd := range commands() {
		switch word {
		case "-" + cmd.name:
			return cmd, nil
		case cmd.name:
			return command{}, tool.UsageError("Unknown command\nDid you mean -" + word + "?  This command begins with a dash.")
		}
	}
	if among(snapshotCommands, word) {
		return command{}, tool.UsageError("Hyrax does not have snapshots")
	}
	return command{}, tool.UsageError("Unknown command")
}

func (c command) alias(name string) command {
	c.name, c.help = name, "The same as -"+c.name+"."
	return c
}

// formerly returns the command, with a flag, under its name in Hadoop 1.
func (c command) formerly(name, flag, successor string) command {
	c.name, c.help, c.successor = name, "Hadoop 1's name for -"+c.name+" "+flag+".", successor
	c.rewrite = func(args []string) []string { return append([]string{flag}, args...) }
	return c
}

// parse takes flags up to the first argument, or up to "--".
func (c command) parse(args []string) (given flags, rest []string, err error) {
	if c.rewrite != nil {
		args = c.rewrite(args)
	}
	for given = (flags{}); len(args) > 0; {
		name, dashed := strings.CutPrefix(args[0], "-")
		if !dashed || name == "" {
			if c.anywhere == "" {
				break
			}
			rest, args = append(rest, args[0]), args[1:]
			continue
		}
		if args = args[1:]; name == "-" {
			break
		}
		switch {
		case among(c.switches, name):
			given[name] = ""
		case among(c.valued, name):
			if given[name] = ""; len(args) > c.minArgs && !strings.HasPrefix(args[0], "-") {
				given[name], args = args[0], args[1:]
			}
		case among(c.anywhere, name):
			if len(args) == 0 {
				return nil, nil, tool.UsageError("option -" + name + " requires 1 argument.")
			}
			given[name], args = args[0], args[1:]
		case among(c.refused, name):
			return nil, nil, tool.UsageError("Hyrax does not support the option -" + name)
		case c.dashedArgs:
			rest = append(rest, "-"+name)
		default:
			return nil, nil, tool.UsageError("Illegal option -" + name)
		}
	}
	switch rest = append(rest, args...); {
	case len(rest) < c.minArgs:
		return nil, nil, tool.UsageError(fmt.Sprintf("Not enough arguments: expected %d but got %d", c.minArgs, len(rest)))
	case c.maxArgs > 0 && len(rest) > c.maxArgs:
		return nil, nil, tool.UsageError(fmt.Sprintf("Too many arguments: expected %d but got %d", c.maxArgs, len(rest)))
	}
	return given, rest, nil
}

func parseNumber(text string, bitSize int) (int64, error) {
	n, err := strconv.ParseInt(text, 10, bitSize)
	if err != nil {
		return 0, tool.UsageError(fmt.Sprintf("For input string: %q", text))
	}
	return n, nil
}

const usagePrefix = "Usage: hyrax fs [generic options]"

func (c command) printUsage(w io.Writer) { fmt.Fprintf(w, "%s -%s %s\n", usagePrefix, c.name, c.usage) }

func (c command) printHelp(w io.Writer) {
	fmt.Fprintf(w, "-%s %s :\n  %s\n", c.name, c.usage, strings.ReplaceAll(c.help, "\n", "\n  "))
}

func printUsage(w io.Writer) {
	fmt.Fprintln(w, usagePrefix)
	for _, cmd := range commands() {
		if cmd.successor == "" {
			fmt.Fprintf(w, "\t[-%s %s]\n", cmd.name, cmd.usage)
		}
	}
	fmt.Fprint(w, `
Generic options, which go before the command:
-conf <file>                      read settings from an XML file
-D <name=value>                   give one setting, such as dfs.replication=2
-fs <file:///|hdfs://host:port>   say where paths without a scheme are

`)
}

func helpCommand() command {
	return command{
		name: "help", usage: "[cmd ...]", help: "Explains the given commands, or all of them.",
		run: func(s *shell, _ flags, names []string) error {
			if len(names) == 0 {
				printUsage(s.out)
				for _, cmd := range commands() {
					cmd.printHelp(s.out)
					fmt.Fprintln(s.out)
				}
			}
			return explain(s, names, command.printHelp)
		},
	}
}

func usageCommand() command {
	return command{
		name: "usage", usage: "[cmd ...]", help: "Shows the flags and arguments of the given commands, or of all of them.",
		run: func(s *shell, _ flags, names []string) error {
			if len(names) == 0 {
				printUsage(s.out)
			}
			return explain(s, names, command.printUsage)
		},
	}
}

func explain(s *shell, names []string, show func(command, io.Writer)) error {
	for _, name := range names {
		cmd, err := lookUp("-" + name)
		if err != nil {
			return tool.UsageError(problem(name, err.Error()).Error())
		}
		show(cmd, s.out)
	}
	return nil
}
