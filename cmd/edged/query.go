package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
)

func newQueryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query [SQL]",
		Short: "Answer a SELECT over the cluster's tables, or open a shell",
		Long: `Answer one SELECT, in DuckDB's SQL, over the tables of all nodes.

The answer is the one that a single database with all the data would give, or an
error: exit 3 if this member may not see some of the data, and 4 if some cannot be
reached. Ctrl-C cancels the work on every node.

With no SQL, at a terminal, it opens a shell with history and completion. There
Ctrl-C cancels a query, Ctrl-D leaves, and \help lists the commands. From a
pipe it runs each statement in turn, and stops at the first that fails.

A user needs no daemon. It asks the nearest node, or the one that --node names,
and is handed on if that one may not see the data.`,
		Example: `  edged query "SELECT _node, count(*) FROM visits GROUP BY ALL"
  edged query -f report.sql --format csv > report.csv
  edged query
  edged query --format jsonl < checks.sql`,
		Args: cobra.MaximumNArgs(1),
	}
	dir, format, statement := addDirFlag(cmd), addFormatFlag(cmd), addStatementFlags(cmd)
	addNodeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && statement.file == "" {
			client, err := dir.service(cmd)
			if err != nil {
				return err
			}
			s := &sqlShell{service: client, dir: dir, stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), format: *format, allowPartial: statement.allowPartial}
			if isTerminal(cmd.InOrStdin()) {
				return s.converse(cmd.Context())
			}
			return s.runScript(cmd.Context(), cmd.InOrStdin())
		}
		req, err := statement.request(cmd, args)
		if err != nil {
			return err
		}
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		out := newAnswerPrinter(cmd.OutOrStdout(), cmd.ErrOrStderr(), *format)
		req.Progress = out.terminal != nil
		return out.finish(client.Query(cmd.Context(), req, out))
	}
	return cmd
}

// rowPrinter prints an answer as it arrives.
type rowPrinter struct {
	stdout, stderr io.Writer
	format         render.Format
	rows           *render.Writer
	count          int64
}

func (p *rowPrinter) Head(head api.Head) error {
	warn(p.stderr, head.Warnings)
	p.rows = render.NewWriter(p.stdout, p.format, head.Rendered())
	return nil
}

func (p *rowPrinter) Row(row []*string) error {
	p.count++
	return p.rows.Write(row)
}

// finish closes the answer only if the query, whose error it returns, gave all of it.
func (p *rowPrinter) finish(err error) error {
	if err == nil {
		return p.rows.Close()
	}
	if p.rows != nil {
		_ = p.rows.Flush() // err is the failure to report
	}
	return err
}
