package main

import (
	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/output"
)

func newTablesForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget TABLE --node NAME",
		Short: "Give up a shard that will not return",
		Long: `Give up a node's shard of a table, so that queries are answered without it.

The node must be down, or run without the table. Run this at that node, or at any
that may read the table. If the shard comes back, it counts again.`,
		Example: "  edged tables forget visits --node north",
		Args:    cobra.ExactArgs(1),
	}
	node := cmd.Flags().String("node", "", "the `NAME` of the shard's owner")
	cmd.RunE = addDirFlag(cmd).withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		if *node == "" {
			return fault.New(fault.Invalid, "the shard's owner is not named").Fix("Add --node NAME; `edged tables` lists the shards.")
		}
		if _, err := client.Forget(cmd.Context(), api.ForgetRequest{Table: args[0], Node: *node}); err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "Forgot the shard of %s on %s.", args[0], *node)
		return nil
	})
	return cmd
}
