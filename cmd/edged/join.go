package main

import (
	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/state"
)

func newJoinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join TOKEN",
		Short: "Join a cluster with a join token",
		Long: `Redeem a token from "edged invite", store the member's identity and its first
peers, and exit. After exit 4, run it again with the same token and folder.

Other users of this machine can see a command's arguments. To keep the token
from them, give it to "edged run" in EDGED_JOIN_TOKEN.`,
		Example: `  edged join "$(ssh hub edged invite --name lab)"`,
		Args:    cobra.ExactArgs(1),
	}
	dirFlag := addDirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := dirFlag.path()
		if err != nil {
			return err
		}
		id, err := admission.Join(cmd.Context(), state.Folder(dir), args[0])
		if err != nil {
			return err
		}
		member, next := id.Certificate.Member(), dirFlag.nextStep(dir)
		if id.Certificate.User() {
			next = "It is a user, so it runs no daemon: try `edged tables`, and then `edged query`."
		}
		output.Tell(cmd.ErrOrStderr(), "Joined as %s at level %d, in %s.\n%s", member.Name, member.Level, dir, next)
		return nil
	}
	return cmd
}
