package fsshell

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A command is one of the shell's verbs. Lists of flags are separated by spaces.
type command struct {
	name  string
	usage string // the flags and arguments
	help  string

	switches string // flags without a value
	valued   string // flags with one
	refused  string // Hadoop's flags that Hyrax lacks
	minArgs  int
	// rewrite, if set, may change the arguments before they are parsed.
	rewrite func(args []string) []string

	// run returns an error that ends the command, and reports those that do not.
	run func(s *shell, given flags, args []string) error
}

// notBuilt are the rest of Hadoop's commands.
const notBuilt = "appendToFile checksum chgrp chmod chown concat count createSnapshot deleteSnapshot df dus expunge find " +
	"getfacl getfattr getmerge head lsr moveFromLocal moveToLocal renameSnapshot rmdir rmr setfacl setfattr setrep " +
	"stat tail test text touch touchz truncate"

// A usageError is a mistake in the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

// flags holds the flags that were given, without their dashes, and their values.
type flags map[string]string

func (f flags) has(name string) bool {
	_, given := f[name]
	return given
}

func among(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

func findCommand(word string) (command, error) {
	for _, cmd := range commands() {
		switch word {
		case "-" + cmd.name:
			return cmd, nil
		case cmd.name:
			return command{}, usageError("Unknown command\nDid you mean -" + word + "?  This command begins with a dash.")
		}
	}
	if name, dashed := strings.CutPrefix(word, "-"); dashed && among(notBuilt, name) {
		return command{}, usageError("Hyrax does not have this command. Apache's `hadoop fs` can use the cluster too: see `hyrax env`.")
	}
	return command{}, usageError("Unknown command")
}

func (c command) alias(name string) command {
	c.name, c.help = name, "The same as -"+c.name+"."
	return c
}

// parse takes flags up to the first argument, or up to "--".
func (c command) parse(args []string) (flags, []string, error) {
	if c.rewrite != nil {
		args = c.rewrite(args)
	}
	given := flags{}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "-" {
		name := args[0][1:]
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
		case among(c.refused, name):
			return nil, nil, usageError("Hyrax does not support the option -" + name)
		default:
			return nil, nil, usageError("Illegal option -" + name)
		}
	}
	if len(args) < c.minArgs {
		return nil, nil, usageError(fmt.Sprintf("Not enough arguments: expected %d but got %d", c.minArgs, len(args)))
	}
	return given, args, nil
}

const usagePrefix = "Usage: hyrax fs [generic options]"

func (c command) printUsage(w io.Writer) { fmt.Fprintf(w, "%s -%s %s\n", usagePrefix, c.name, c.usage) }

func (c command) printHelp(w io.Writer) {
	fmt.Fprintf(w, "-%s %s :\n  %s\n", c.name, c.usage, strings.ReplaceAll(c.help, "\n", "\n  "))
}

func printUsage(w io.Writer) {
	fmt.Fprintln(w, usagePrefix)
	for _, cmd := range commands() {
		fmt.Fprintf(w, "\t[-%s %s]\n", cmd.name, cmd.usage)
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
		cmd, err := findCommand("-" + name)
		if err != nil {
			return usageError(problem(name, err.Error()).Error())
		}
		show(cmd, s.out)
	}
	return nil
}
