package cli

import "github.com/spf13/cobra"

func newAdmin() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "admin",
		Short: "Look after the cluster's nodes and backups",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newNodes(), newDecommission(), newRecommission(), newRemove(), newBackup(), newRestore(), newRecover())
	return cmd
}
