package main

import (
	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/cli/demo"
)

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See edged at work on a throwaway cluster",
		Long: `Start four real nodes in this process, with generated data and slow, uneven
links. Show a join with its plan, the plan moving when a label forbids a site, a
refusal, an offloaded job and a live window. It needs no root and no network,
and removes all that it made.`,
		Example: `  edged demo
  edged demo --keep    # then open the console, or try your own queries`,
		Args: cobra.NoArgs,
	}
	keep := cmd.Flags().Bool("keep", false, "leave the cluster running until Ctrl-C, and print its console's address and commands to try")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout(), *keep) }
	return cmd
}
