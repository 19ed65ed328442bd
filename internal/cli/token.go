package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/hyrax-data/hyrax/internal/node"
)

func newToken() *cobra.Command {
	var from target
	var request node.TokenRequest
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print a token that lets one machine join",
		Long: `Print a token for hyrax up --join. Run it on a member's machine, as the node's owner or root.
Whoever joins gets all of the cluster's data and keys, so treat an unused token as a password.`,
		Example: `  ssh node2 hyrax up --detach --join "$(hyrax token)"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cluster, err := from.find(cmd.Context())
			if err != nil {
				return err
			}
			token, err := callNode(cmd.Context(), cluster, node.TokenMethod, &request)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), *token)
			}
			return err
		},
	}
	cmd.Flags().IntVar(&request.Uses, "uses", 1, "let `N` machines join")
	cmd.Flags().DurationVar(&request.Lifetime, "ttl", 24*time.Hour, "how long the token lasts")
	from.define(cmd)
	return cmd
}
