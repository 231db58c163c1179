package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/sql/sqltree"
)

var (
	shardColumns = []render.Column{
		{Name: "name"}, {Name: "kind"}, {Name: "node"}, {Name: "level", Kind: render.Number}, {Name: "rows_approx", Kind: render.Number},
		{Name: "allow"}, {Name: "replica"}, {Name: "state"},
	}
	columnColumns = []render.Column{
		{Name: "column"}, {Name: "type"}, {Name: "node"}, {Name: "level", Kind: render.Number}, {Name: "allow"}, {Name: "readers", Kind: render.RawJSON},
	}
)

func newTablesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tables [NAME]",
		Short: "List the cluster's tables, or one table's columns",
		Long: `List each shard of each table, those on nodes that are down too. With a name,
list that table's columns and release rules, shard by shard, each with its label
and the members that may read it.

Row counts are rounded up to a power of two. Of a shard whose label you fall short
of, you are shown only that label, and the release rules that you may use.`,
		Example: `  edged tables
  edged tables visits`,
		Args: cobra.MaximumNArgs(1),
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	addNodeFlag(cmd)
	cmd.AddCommand(newTablesForgetCommand())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		tables, err := client.Tables(cmd.Context())
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return printTables(cmd.OutOrStdout(), cmd.ErrOrStderr(), *format, tables)
		}
		return printColumns(cmd.OutOrStdout(), cmd.ErrOrStderr(), *format, tables, args[0])
	}
	return cmd
}

// allowCell prints a label's lists, all of which a member must be on.
func allowCell(label api.Label) *string {
	var lists []string
	for _, list := range label.Allow {
		lists = append(lists, strings.Join(list, ","))
	}
	return new(strings.Join(lists, " and "))
}

func printTables(w, stderr io.Writer, format render.Format, tables []api.Table) error {
	for _, t := range tables {
		warn(stderr, t.Warnings)
	}
	return printShards(w, format, tables)
}

func printShards(w io.Writer, format render.Format, tables []api.Table) error {
	var rows []render.Row
	for _, t := range tables {
		for _, s := range t.Shards {
			kind := "table"
			if s.Stream {
				kind = "stream"
			}
			var count *string
			if !s.Hidden {
				count = intCell(int64(s.RowsApprox))
			}
			rows = append(rows, render.Row{&t.Name, &kind, &s.Node, intCell(s.Label.Level), count, allowCell(s.Label), &s.Replica, &s.State})
		}
	}
	return render.All(w, format, shardColumns, rows)
}

func printColumns(w, stderr io.Writer, format render.Format, tables []api.Table, name string) error {
	i := slices.IndexFunc(tables, func(t api.Table) bool { return sqltree.Same(t.Name, name) })
	if i < 0 {
		return fault.New(fault.Invalid, "the cluster has no table %q", name).Fix("`edged tables` lists them.")
	}
	t := tables[i]
	warn(stderr, t.Warnings)
	var rows []render.Row
	for _, s := range t.Shards {
		if s.Hidden {
			tell(stderr, "warning: table %s on node %s is labelled %v, so its columns are hidden", t.Name, s.Node, s.Label)
		}
		add := func(name, typ string, a api.Access) {
			rows = append(rows, render.Row{&name, &typ, &s.Node, intCell(a.Label.Level), allowCell(a.Label), listCell(format, a.Readers)})
		}
		for _, c := range s.Columns {
			add(c.Name, strings.Trim(c.Type, `"`), c.Access)
		}
		for _, r := range s.Releases {
			name := strings.Join(r.Aggregates, ", ")
			if len(r.By) > 0 {
				name += " by " + strings.Join(r.By, ", ")
			}
			typ := fmt.Sprintf("release, min_rows %d", r.MinRows)
			if r.Unit != "" {
				typ += ", unit " + r.Unit
			}
			add(name, typ, r.Access)
		}
	}
	return render.All(w, format, columnColumns, rows)
}
