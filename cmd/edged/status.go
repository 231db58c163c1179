package main

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/daemon"
	"github.com/edged/edged/internal/cli/output"
)

var statusColumns = []render.Column{
	{Name: "name"},
	{Name: "level", Kind: render.Number},
	{Name: "tags", Kind: render.RawJSON},
	{Name: "listen"},
	{Name: "nodes_alive", Kind: render.Number},
	{Name: "nodes_down", Kind: render.Number},
	{Name: "queries", Kind: render.Number},
	{Name: "jobs", Kind: render.Number},
	{Name: "version"},
	{Name: "http_listen"},
	{Name: "pg_listen"},
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether this node's daemon is ready",
		Long: `Describe this node, and exit 0, once its daemon is ready: it has loaded its
tables, and has met the nodes that it can reach. Exit 4 while it is starting or
not running, and 3 if the node was revoked or replaced. For a user, exit 0 if it
can reach a node, and 4 if not.

The columns queries and jobs count those in which the node is taking part.
Warnings tell of a needed or failed reload, a needed restart, a full disk, and
each of the node's own tables and streams that has a problem, with the reason.`,
		Example: `  edged status
  until edged status >/dev/null 2>&1; do sleep 1; done`,
		Args: cobra.NoArgs,
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		s, err := client.Status(cmd.Context())
		if err != nil {
			return err
		}
		warnOfProblems(cmd.ErrOrStderr(), s)
		if path, err := dir.path(); err == nil && daemon.ConfigIsStale(path, s) {
			output.Warn(cmd.ErrOrStderr(), "edged.toml has changed, and the daemon still has the old one; run `edged reload`")
		}
		return render.All(cmd.OutOrStdout(), *format, statusColumns, []render.Row{{
			&s.Name, output.IntCell(s.Level), output.ListCell(*format, s.Tags), &s.Listen, output.IntCell(s.Alive), output.IntCell(s.Down), output.IntCell(s.Queries), output.IntCell(s.Jobs), &s.Version,
			output.OptionalCell(s.HTTPListen), output.OptionalCell(s.PGListen),
		}})
	}
	return cmd
}

// warnOfProblems tells what is wrong on a node.
func warnOfProblems(w io.Writer, s api.Status) {
	if s.ConfigProblem != "" {
		output.Tell(w, "warning: the last reload failed, so the old config is in force: %s", s.ConfigProblem)
	}
	output.Warn(w, s.TableProblems...)
	output.Warn(w, s.StreamProblems...)
	output.Warn(w, s.Warnings...)
	if len(s.NeedsRestart) > 0 {
		output.Tell(w, "warning: restart the daemon to apply %s; `edged run --help` says how", strings.Join(s.NeedsRestart, ", "))
	}
}
