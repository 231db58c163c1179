package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/pki"
)

func newInviteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "invite --name NAME",
		Short: "Print a token that admits one new node",
		Long: `Print a single-use token, alone, on standard output. Run this on the first
node while its daemon runs. The token carries this node's addresses, and makes
whoever redeems it first the member described here, so keep it secret.`,
		Example: "  edged invite --name lab --level 1 --tag clinic --ttl 30m",
		Args:    cobra.NoArgs,
	}
	dir, member := addDirFlag(cmd), addMemberFlags(cmd)
	ttl := ttlFlag(pki.DefaultTTL)
	cmd.Flags().Var(&ttl, "ttl", "how long the token can be redeemed, such as 30m, 12h or 7d")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dir.client()
		if err != nil {
			return err
		}
		invitation, err := client.Invite(cmd.Context(), api.InviteRequest{
			Name: member.Name, Level: member.Level, Tags: member.Tags, TTL: time.Duration(ttl),
		})
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), invitation.Token)
		return err
	}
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
