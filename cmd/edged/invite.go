package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cluster/pki"
)

func newInviteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "invite --name NAME",
		Short: "Print a join token that admits one new node or user",
		Long: `Print a single-use join token, alone, on standard output. Run this on a node
that holds the cluster key, while its daemon runs. Whoever redeems the token
first becomes the member described here, so keep it secret.

The token carries this node's addresses. If the new member cannot reach them,
set advertise in edged.toml, restart the daemon, and invite again.

With --replace, the name gets the level and tags given here, not its old ones.`,
		Example: `  edged invite --name lab --level 1 --tag clinic --ttl 30m
  edged invite --name ana --level 2 --user
  edged invite --name lab --level 1 --tag clinic --replace`,
		Args: cobra.NoArgs,
	}
	dir, member := addDirFlag(cmd), addMemberFlags(cmd)
	ttl := ttlFlag(pki.DefaultTTL)
	cmd.Flags().Var(&ttl, "ttl", "how long the token can be redeemed, such as 30m, 12h or 7d")
	cmd.Flag("ttl").DefValue = fmt.Sprintf("%gh", pki.DefaultTTL.Hours())
	user := cmd.Flags().Bool("user", false, "make a user, which has no tables and runs no daemon")
	replace := cmd.Flags().Bool("replace", false, "give an existing name to a reflashed board; the old key is shut out when the token is redeemed")
	cmd.RunE = dir.withClient(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		invitation, err := client.Invite(cmd.Context(), api.InviteRequest{
			Name: member.Name, Level: member.Level, Tags: member.Tags, TTL: time.Duration(ttl), User: *user, Replace: *replace,
		})
		if err != nil {
			return err
		}
		output.Warn(cmd.ErrOrStderr(), invitation.Warnings...)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), invitation.Token)
		return err
	})
	return cmd
}
