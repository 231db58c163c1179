package main

import (
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
)

var auditColumns = []render.Column{
	{Name: "time"}, {Name: "to"}, {Name: "requester"}, {Name: "level", Kind: render.Number},
	{Name: "rows", Kind: render.Number}, {Name: "bytes", Kind: render.Number}, {Name: "allowed", Kind: render.Bool},
	{Name: "tables", Kind: render.RawJSON}, {Name: "what"}, {Name: "released", Kind: render.Bool}, {Name: "token"}, {Name: "query"},
	{Name: "coordinator"}, {Name: "text_digest"},
}

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List the labelled data that this node sent or refused",
		Long: `List, oldest first, each time that this node sent labelled data to another, or
refused to: to whom, at whose request, from which tables, and how much. Data
with no label is not recorded, unless a release rule gave it.
A user's log has what its own jobs sent.

A TIME is an age such as 90m or 7d, a date, or a date and time such as
2026-03-01T08:00, in this machine's zone unless it ends in Z or an offset.`,
		Example: `  edged audit
  edged audit --since 7d --member ana --table visits
  edged audit --since 2026-03-01 --until 2026-04-01 --format jsonl`,
		Args: cobra.NoArgs,
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	filter := addAuditFilter(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		audit, err := client.Audit(cmd.Context())
		if err != nil {
			return err
		}
		if audit.Torn > 0 {
			tell(cmd.ErrOrStderr(), "warning: a crash or a full disk cut short %d of the log's entries", audit.Torn)
		}
		if err := printAudit(cmd.OutOrStdout(), *format, slices.DeleteFunc(audit.Entries, filter.drops)); err != nil || audit.Damage == "" {
			return err
		}
		return errors.New(audit.Damage)
	}
	return cmd
}

func printAudit(w io.Writer, format render.Format, entries []api.AuditEntry) error {
	rows := make([]render.Row, len(entries))
	for i, e := range entries {
		rows[i] = render.Row{
			new(e.Time.Format("2006-01-02T15:04:05.000Z07:00")), &e.To, &e.Requester, intCell(e.Label.Level), intCell(e.Rows), intCell(e.Bytes),
			new(strconv.FormatBool(e.Allowed)), listCell(format, e.Tables), new(e.What + e.Reason), new(strconv.FormatBool(e.Released)), optionalCell(e.Token), &e.Query,
			optionalCell(e.Coordinator), optionalCell(e.Text),
		}
	}
	return render.All(w, format, auditColumns, rows)
}
