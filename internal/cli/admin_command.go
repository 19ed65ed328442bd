package cli

import "github.com/spf13/cobra"

func newAdmin() *cobra.Command {
	return &cobra.Command{Use: "admin", Short: "Look after the cluster"}
}
