package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/render"
)

func newQueryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query [SQL]",
		Short: "Answer a SELECT over the cluster's tables",
		Long: `Answer one SELECT, in DuckDB's SQL, over the tables of all nodes.

The answer is the one that a single database with all the data would give, or an
error: exit 3 if this member may not see some of the data, and 4 if some cannot be
reached. Ctrl-C cancels the work on every node.

A user needs no daemon. It asks the nearest node, or the one that --node names,
and is handed on if that one may not see the data.`,
		Example: `  edged query "SELECT _node, count(*) FROM visits GROUP BY ALL"
  edged query -f report.sql --format csv > report.csv`,
		Args: cobra.MaximumNArgs(1),
	}
	dir, format, statement := addDirFlag(cmd), addFormatFlag(cmd), addStatementFlags(cmd)
	addNodeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		req, err := statement.request(cmd, args)
		if err != nil {
			return err
		}
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		out := &rowPrinter{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), format: *format}
		return out.finish(client.Query(cmd.Context(), req, out))
	}
	return cmd
}

// rowPrinter prints an answer as it arrives.
type rowPrinter struct {
	stdout, stderr io.Writer
	format         render.Format
	rows           *render.Writer
}

func (p *rowPrinter) Head(head api.Head) error {
	warn(p.stderr, head.Warnings)
	p.rows = render.NewWriter(p.stdout, p.format, head.Rendered())
	return nil
}

func (p *rowPrinter) Row(row []*string) error { return p.rows.Write(row) }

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
