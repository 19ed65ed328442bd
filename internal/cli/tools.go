package cli

import "github.com/spf13/cobra"

func tools() []*cobra.Command {
	return []*cobra.Command{}
}
