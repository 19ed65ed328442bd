package cli

import (
	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/cli/fsshell"
)

func tools() []*cobra.Command {
	return []*cobra.Command{
		newTool("fs", "Work with files, as hadoop fs does", fsshell.Main),
	}
}
