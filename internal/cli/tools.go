package cli

import (
	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/cli/fsshell"
	"github.com/hyrax-data/hyrax/internal/cli/job"
)

func tools() []*cobra.Command {
	return []*cobra.Command{
		newTool("fs", "Work with files, as hadoop fs does", fsshell.Main),
		newTool("job", "Run a MapReduce example or a streaming job", job.Main),
	}
}
