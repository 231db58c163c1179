package main

import (
	"cmp"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/privacy"
)

func newMemberCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "member",
		Short: "List, change and revoke members",
		Example: `  edged member list
  edged member set lab --level 1
  edged member revoke van`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newMemberListCommand(), newMemberSetCommand(), newMemberRevokeCommand())
	return cmd
}

var memberColumns = []render.Column{
	{Name: "name"},
	{Name: "kind"},
	{Name: "state"},
	{Name: "level", Kind: render.Number},
	{Name: "tags", Kind: render.RawJSON},
	{Name: "holds_key", Kind: render.RawJSON},
}

func newMemberListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List nodes, users and revoked members",
		Long: `List nodes, users and revoked members. The column holds_key says whether a node
reports that it has the cluster key.`,
		Example: `  edged member list
  edged member list --format json`,
		Args: cobra.NoArgs,
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		members, err := client.Members(cmd.Context())
		if err != nil {
			return err
		}
		rows := make([]render.Row, len(members))
		for i, m := range members {
			kind, state, level, holds := "node", "active", output.IntCell(m.Level), new(strconv.FormatBool(m.KeyHolder))
			if m.User {
				kind = "user"
			}
			if m.Revoked {
				state, level, holds = "revoked", nil, nil
			}
			rows[i] = render.Row{&m.Name, &kind, &state, level, output.ListCell(*format, m.Tags), holds}
		}
		return render.All(cmd.OutOrStdout(), *format, memberColumns, rows)
	}
	return cmd
}

func newMemberSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Change a member's level or tags",
		Long: `Give a member a new certificate. What is not given is kept. A member that loses
a level or a tag also loses its running queries and jobs.

Run this on a node that holds the cluster key, while its daemon runs. It spreads
the change before it returns, and warns of the nodes that will learn of it later.`,
		Example: `  edged member set lab --level 1
  edged member set lab --tag clinic --tag north
  edged member set lab --no-tags`,
		Args: cobra.ExactArgs(1),
	}
	dir := addDirFlag(cmd)
	level := cmd.Flags().Int("level", 0, "its new `LEVEL`, from 0 to 9")
	tags := cmd.Flags().StringArray("tag", nil, "a `TAG`; repeat for more, which together replace all that it has")
	noTags := cmd.Flags().Bool("no-tags", false, "remove all its tags")
	cmd.RunE = dir.withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		req := api.SetRequest{Name: args[0]}
		if cmd.Flags().Changed("level") {
			req.Level = new(privacy.Level(*level))
		}
		switch {
		case *noTags && len(*tags) > 0:
			return fault.New(fault.Invalid, "--tag and --no-tags contradict each other").Fix("Give one of them.")
		case *noTags || len(*tags) > 0:
			req.Tags = new(append([]string{}, *tags...)) // not nil, which JSON would take for no change
		case req.Level == nil:
			return fault.New(fault.Invalid, "there is nothing to change").Fix("Give --level, --tag or --no-tags.")
		}
		outcome, err := client.SetMember(cmd.Context(), req)
		if err != nil {
			return err
		}
		m := outcome.Member
		output.Tell(cmd.ErrOrStderr(), "%s now has level %d and tags: %s.", m.Name, m.Level, cmp.Or(strings.Join(m.Tags, ", "), "none"))
		warnOfUnreached(cmd.ErrOrStderr(), outcome)
		return nil
	})
	return cmd
}

func newMemberRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Expel a member for good",
		Long: `Expel a node or a user, and forget its shards. This cannot be undone, and the
name can never be used again. To keep the name for another board, use
"edged invite --replace" instead.

Run this on a node that holds the cluster key, while its daemon runs.`,
		Example: "  edged member revoke van",
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = addDirFlag(cmd).withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		outcome, err := client.Revoke(cmd.Context(), api.RevokeRequest{Name: args[0]})
		if err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "%s is revoked.", outcome.Member.Name)
		warnOfUnreached(cmd.ErrOrStderr(), outcome)
		return nil
	})
	return cmd
}

func warnOfUnreached(w io.Writer, outcome api.Outcome) {
	output.Warn(w, outcome.Warnings...)
	if len(outcome.Unreached) > 0 {
		output.Tell(w, "warning: this has not yet reached %s; a node learns of it on meeting any that has", strings.Join(outcome.Unreached, ", "))
	}
}
