// Hyrax is a Hadoop cluster and its tools in one binary. Run `hyrax help` for the commands.
package main

import (
	"os"

	"github.com/hyrax-data/hyrax/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
