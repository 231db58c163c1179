package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cluster/pki"
)

func newInviteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "invite --name NAME",
		Short: "Print a join token that admits one new node or user",
		Long: `Print a single-use join token, alone, on standard output. Run this on a node
that holds the cluster key, while its daemon runs. The token carries this node's
addresses, and makes whoever redeems it first the member described here, so keep
it secret.`,
		Example: `  edged invite --name lab --level 1 --tag clinic --ttl 30m
  edged invite --name ana --level 2 --user
  edged invite --name lab --level 1 --tag clinic --replace`,
		Args: cobra.NoArgs,
	}
	dir, member := addDirFlag(cmd), addMemberFlags(cmd)
	ttl := ttlFlag(pki.DefaultTTL)
	cmd.Flags().Var(&ttl, "ttl", "how long the token can be redeemed, such as 30m, 12h or 7d")
	user := cmd.Flags().Bool("user", false, "make a user, which has no tables and runs no daemon")
	replace := cmd.Flags().Bool("replace", false, "give an existing name to a reflashed board; the old key is shut out when the token is redeemed")
	cmd.RunE = dir.withClient(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		invitation, err := client.Invite(cmd.Context(), api.InviteRequest{
			Name: member.Name, Level: member.Level, Tags: member.Tags, TTL: time.Duration(ttl), User: *user, Replace: *replace,
		})
		if err != nil {
			return err
		}
		warn(cmd.ErrOrStderr(), invitation.Warnings)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), invitation.Token)
		return err
	})
	return cmd
}

// ttlFlag is a positive duration, which can also be a number of days.
type ttlFlag time.Duration

func (t *ttlFlag) String() string { return time.Duration(*t).String() }
func (*ttlFlag) Type() string     { return "TIME" }

func (t *ttlFlag) Set(text string) error {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			text = fmt.Sprintf("%dh", 24*days)
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("it is not a time above zero, such as 30m, 12h or 7d")
	}
	*t = ttlFlag(d)
	return nil
}
