package main

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
)

// planFormat is a format of rows, or dot.
type planFormat string

var planFormats = append(slices.Clone(output.Formats), "dot")

func (f *planFormat) String() string { return string(*f) }
func (*planFormat) Type() string     { return "FORMAT" }

func (f *planFormat) Set(name string) error {
	if !slices.Contains(planFormats, name) {
		return errors.New("the formats are table, csv, json, jsonl, spreadsheet and dot")
	}
	*f = planFormat(name)
	return nil
}

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [SQL]",
		Short: "Show where a query would run, and why there",
		Long: `Show a query's plan as a tree, each fragment above those that it reads. A
fragment has its site, its steps, its estimated rows and bytes, and when it is
ready, counted from the start. If any data is labelled, it also has its label
and the sites that the label ruled out. No data moves.

With --analyze the query runs, its rows are dropped, and each measurement stands
beside its estimate.

With --as, it says whether another member would be answered, and exits 3 with
the reason if not. You need no right to the rows, only to see the columns. It
does not go with --analyze, and a query with a window takes neither.

With --format json it is one object, with estimated_ms, measured_ms, exact and
fragments. Each fragment there also has its SQL.`,
		Example: `  edged explain "SELECT ward, avg(cost) FROM visits GROUP BY ward"
  edged explain --analyze -f report.sql
  edged explain --as kiosk "SELECT diagnosis FROM visits"
  edged explain -f report.sql --format dot | dot -Tsvg > plan.svg`,
		Args: cobra.MaximumNArgs(1),
	}
	dir, statement, format := addDirFlag(cmd), addStatementFlags(cmd), planFormat(render.Table)
	cmd.Flags().Var(&format, "format", "table (a tree), json, dot, or a row for each fragment as csv, spreadsheet or jsonl")
	analyze := cmd.Flags().Bool("analyze", false, "run the query, and show what was measured")
	as := cmd.Flags().String("as", "", "plan as if the member `NAME` had asked")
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
		plan, err := client.Explain(cmd.Context(), api.ExplainRequest{QueryRequest: req, Analyze: *analyze, As: *as})
		if err != nil {
			return err
		}
		output.Warn(cmd.ErrOrStderr(), plan.Warnings...)
		out := cmd.OutOrStdout()
		switch format {
		case "table":
			if *as != "" {
				output.Tell(out, "%s would be answered, by a plan like this:", *as)
			}
			return output.PlanTree(out, plan)
		case "dot":
			return output.PlanDot(out, plan)
		case "json":
			enc := json.NewEncoder(out)
			enc.SetIndent("", "  ")
			enc.SetEscapeHTML(false)
			return enc.Encode(plan)
		}
		return output.PlanRows(out, render.Format(format), plan)
	}
	return cmd
}
