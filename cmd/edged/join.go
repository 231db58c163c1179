package main

import (
	"github.com/spf13/cobra"

	"github.com/edged/edged/agent"
)

func newJoinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join TOKEN",
		Short: "Join a cluster with a token",
		Long: `Redeem a token from "edged invite", store this node's identity and its first
peers, and exit. A join that is cut off can be run again with the same token.`,
		Example: `  edged join "$(ssh hub edged invite --name lab)"`,
		Args:    cobra.ExactArgs(1),
	}
	dirFlag := addDirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := dirFlag.path()
		if err != nil {
			return err
		}
		member, err := agent.Join(cmd.Context(), dir, args[0])
		if err != nil {
			return err
		}
		tell(cmd.ErrOrStderr(), "Joined as %s at level %d, in %s.\n%s", member.Name, member.Level, dir, dirFlag.startHint())
		return nil
	}
	return cmd
}
