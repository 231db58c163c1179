package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/privacy"
)

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make an access token for this node's HTTP and PostgreSQL listeners",
		Long: `Print a new access token, alone, on standard output. It is the bearer token for
HTTP and the console, and the password of any PostgreSQL user name. The node
keeps only its hash, so it cannot be shown again.

It acts as this node, at its own level or the node's, whichever is lower, and
works on no other. It may publish to the streams whose labels it satisfies, and
cancel the jobs that it can see. With --publish, as for a sensor, it may publish
to the named streams, whatever their labels, and do nothing else.`,
		Example: `  edged token
  edged token --name grafana --level 0 --read-only
  edged token --name sensor --publish air
  PGPASSWORD=$(edged token --ttl 8h) psql -h 127.0.0.1 -p 7422`,
		Args: cobra.NoArgs,
	}
	var req api.TokenRequest
	cmd.Flags().StringVar(&req.Name, "name", "", "a `NAME` by which to list, audit and revoke it (default a random one)")
	level := cmd.Flags().Int("level", 0, "the highest `LEVEL` of data that it may see (default the node's)")
	cmd.Flags().BoolVar(&req.ReadOnly, "read-only", false, "do not let it publish events or cancel jobs")
	cmd.Flags().Var((*ttlFlag)(&req.TTL), "ttl", "how long it and its connections last, such as 30m, 12h or 7d (default until it is revoked)")
	cmd.Flags().Lookup("ttl").DefValue = ""
	cmd.Flags().StringArrayVar(&req.Publish, "publish", nil, "let it publish to this `STREAM`, and read nothing; repeat it for more")
	cmd.RunE = addDirFlag(cmd).withClient(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		if cmd.Flags().Changed("level") {
			req.Level = new(privacy.Level(*level))
		}
		status, err := client.Status(cmd.Context())
		if err != nil {
			return err
		}
		token, err := client.CreateToken(cmd.Context(), req)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), token.Secret); err != nil {
			return err
		}
		output.Tell(cmd.ErrOrStderr(), "Token %s %s. To end it, run `edged token revoke %[1]s`.", token.Name, rightsOf(token.Token))
		if status.HTTPListen == "" && status.PGListen == "" {
			output.Tell(cmd.ErrOrStderr(), "warning: this node has no listener yet; set http_listen or pg_listen in its edged.toml, and restart it")
		}
		return nil
	})
	cmd.AddCommand(newTokenListCommand(), newTokenRevokeCommand())
	return cmd
}

func rightsOf(t api.Token) string {
	rights := fmt.Sprintf("has level %d", t.Level)
	if len(t.Publish) > 0 {
		rights = "can only publish to " + strings.Join(t.Publish, ", ")
	}
	if !t.Expires.IsZero() {
		rights += ", until " + t.Expires.Format(time.RFC3339)
	}
	return rights
}

var tokenColumns = []render.Column{
	{Name: "name"}, {Name: "level", Kind: render.Number}, {Name: "read_only", Kind: render.Bool}, {Name: "created"},
	{Name: "expires"}, {Name: "publish", Kind: render.RawJSON},
}

func newTokenListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List this node's access tokens, without their secrets",
		Example: "  edged token list",
		Args:    cobra.NoArgs,
	}
	format := addFormatFlag(cmd)
	cmd.RunE = addDirFlag(cmd).withClient(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		tokens, err := client.ListTokens(cmd.Context())
		if err != nil {
			return err
		}
		rows := make([]render.Row, len(tokens))
		for i, t := range tokens {
			var expires *string
			if !t.Expires.IsZero() {
				expires = new(t.Expires.Format(time.RFC3339))
			}
			rows[i] = render.Row{
				&t.Name, output.IntCell(t.Level), new(strconv.FormatBool(t.ReadOnly)), new(t.Created.Format(time.RFC3339)), expires, output.ListCell(*format, t.Publish),
			}
		}
		return render.All(cmd.OutOrStdout(), *format, tokenColumns, rows)
	})
	return cmd
}

func newTokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "End an access token, and all that it is doing",
		Example: "  edged token revoke grafana",
		Args:    cobra.ExactArgs(1),
	}
	cmd.RunE = addDirFlag(cmd).withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		token, err := client.RevokeToken(cmd.Context(), api.RevokeRequest{Name: args[0]})
		if err == nil {
			output.Tell(cmd.ErrOrStderr(), "Token %s is revoked.", token.Name)
		}
		return err
	})
	return cmd
}
