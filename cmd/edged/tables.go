package main

import (
	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/cli/output"
)

func newTablesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tables [NAME]",
		Short: "List the cluster's tables, or one table's columns",
		Long: `List each shard of each table and stream, those on nodes that are down too.

  level, allow  the label in force; for a replica, the strictest of all copies
  rows          an upper bound, since the count is rounded up to a power of two,
                16 at least; in CSV and JSON it is the number rows_approx
  state         ready; unavailable if its files cannot be read; missing from its
                node's config; or down if its node is

With a name, list that table's columns and release rules, shard by shard, each
with its label and the members that may read it. Of a shard whose label you fall
short of, you see only that label, and the release rules that you may use.`,
		Example: `  edged tables
  edged tables visits`,
		Args: cobra.MaximumNArgs(1),
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	addNodeFlag(cmd)
	cmd.AddCommand(newTablesForgetCommand())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		tables, err := client.Tables(cmd.Context())
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return output.Tables(cmd.OutOrStdout(), cmd.ErrOrStderr(), *format, tables)
		}
		return output.Columns(cmd.OutOrStdout(), cmd.ErrOrStderr(), *format, tables, args[0])
	}
	return cmd
}
