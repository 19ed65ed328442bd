// Package tool is what the command line hands to a tool that parses its own arguments in Hadoop's way.
package tool

import (
	"context"
	"io"
)

// ExitInterrupted is the exit code after Ctrl-C.
const ExitInterrupted = 130

// A UsageError is a mistake in the command line, after which a tool prints its usage.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// Env is a tool's view of the process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Cluster        string // the value of --cluster, for locate.Options
}

// Main runs a tool and returns its exit code. ctx ends on the first Ctrl-C; a second one ends the process.
type Main func(ctx context.Context, env Env, args []string) int
