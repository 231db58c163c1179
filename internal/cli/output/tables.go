package output

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/sql/sqltree"
)

var columnColumns = []render.Column{
	{Name: "column"}, {Name: "type"}, {Name: "node"}, {Name: "level", Kind: render.Number}, {Name: "allow"}, {Name: "readers", Kind: render.RawJSON},
}

// allowCell prints a label's lists, all of which a member must be on.
func allowCell(label api.Label) *string {
	var lists []string
	for _, list := range label.Allow {
		lists = append(lists, strings.Join(list, ","))
	}
	return new(strings.Join(lists, " and "))
}

// Tables prints [Shards], and warns of what is wrong with them.
func Tables(w, stderr io.Writer, format render.Format, tables []api.Table) error {
	for _, t := range tables {
		Warn(stderr, t.Warnings...)
	}
	if len(tables) == 0 && format == render.Table {
		Tell(stderr, "The cluster has no tables yet. Declare one in a node's edged.toml, as [tables.NAME] with a path, and run `edged reload` there.")
	}
	return Shards(w, format, tables)
}

// Shards prints a row for each shard of each table.
func Shards(w io.Writer, format render.Format, tables []api.Table) error {
	var rows []render.Row
	for _, t := range tables {
		for _, s := range t.Shards {
			kind := "table"
			if s.Stream {
				kind = "stream"
			}
			rows = append(rows, render.Row{&t.Name, &kind, &s.Node, IntCell(s.Label.Level), rowsCell(format, s), allowCell(s.Label), &s.Replica, &s.State})
		}
	}
	return render.All(w, format, shardColumns(format), rows)
}

// shardColumns gives a person the rows as a bound, and a program as a number.
func shardColumns(format render.Format) []render.Column {
	rows := "rows_approx"
	if format == render.Table {
		rows = "rows"
	}
	return []render.Column{
		{Name: "name"}, {Name: "kind"}, {Name: "node"}, {Name: "level", Kind: render.Number}, {Name: rows, Kind: render.Number},
		{Name: "allow"}, {Name: "replica"}, {Name: "state"},
	}
}

func rowsCell(format render.Format, s api.Shard) *string {
	switch {
	case s.Hidden:
		return nil
	case format != render.Table:
		return IntCell(int64(s.RowsApprox))
	case s.RowsApprox == 0: // The files could not be read, so nothing is known.
		return nil
	}
	return new(fmt.Sprintf("≤ %d", s.RowsApprox))
}

// Columns prints a table's columns and release rules, shard by shard.
func Columns(w, stderr io.Writer, format render.Format, tables []api.Table, name string) error {
	i := slices.IndexFunc(tables, func(t api.Table) bool { return sqltree.Same(t.Name, name) })
	if i < 0 {
		return fault.New(fault.Invalid, "the cluster has no table %q", name).Fix("`edged tables` lists them.")
	}
	t := tables[i]
	Warn(stderr, t.Warnings...)
	var rows []render.Row
	for _, s := range t.Shards {
		if s.Hidden {
			Tell(stderr, "warning: table %s on node %s is labelled %v, so its columns are hidden", t.Name, s.Node, s.Label)
		}
		add := func(name, typ string, a api.Access) {
			rows = append(rows, render.Row{&name, &typ, &s.Node, IntCell(a.Label.Level), allowCell(a.Label), ListCell(format, a.Readers)})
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
