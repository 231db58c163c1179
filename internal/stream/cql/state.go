package cql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// The inputs of the statements over the state.
const (
	// ParamsTable has the one row of [Grid.Params].
	ParamsTable = "params"
	// DueTable has the rows of [Query.Due].
	DueTable = "due"
	// InstantsTable is given by InstantsSQL.
	InstantsTable = "edged#instants"
	InstantsSQL   = `SELECT number AS "` + instantColumn + `" FROM ` + DueTable
	// LateSQL counts the late events in the first StateTable.
	LateSQL = "SELECT coalesce(sum(n), 0) FROM state0 WHERE status = 2"
)

// StateTable names the input that holds a source's state.
func StateTable(source int) string { return fmt.Sprint("state", source) }

// Numbers is a table of integers.
type Numbers struct {
	Names   []string
	Columns [][]int64
}

func (n *Numbers) add(row ...int64) {
	for i, value := range row {
		n.Columns[i] = append(n.Columns[i], value)
	}
}

// Params says that all instants before done are over, and asks a survey for about so many more.
func (g Grid) Params(done int64, most int) Numbers {
	return Numbers{[]string{"done", "next", "most"}, [][]int64{{done}, {g.Next(done)}, {int64(most)}}}
}

// Sides returns how many results are worked out for each instant. A linear query
// has one for the rows that enter, and one for those that leave.
func (q *Query) Sides() int {
	if q.Linear {
		return 2
	}
	return 1
}

// Due numbers the results for a survey's instants, and lists those from one number up to another.
func (q *Query) Due(g Grid, instants []int64, from, to int) Numbers {
	due := Numbers{Names: []string{"number", "instant", "stop"}}
	for i := range q.Sources {
		due.Names = append(due.Names, fmt.Sprint("start", i))
	}
	due.Columns = make([][]int64, len(due.Names))
	for number := from; number < to; number++ {
		at := instants[number/q.Sides()]
		row := []int64{int64(number), at, g.time(at)}
		for _, s := range q.Sources {
			row = append(row, g.time(at-s.Window.Size))
		}
		due.add(row...)
	}
	return due
}

// keys returns the window's own columns of the state, each with a comma before it.
func (c *cut) keys(count int) (list string) {
	for i := range count {
		list += fmt.Sprint(", b", i)
	}
	return list
}

// spans returns the state's rows that a later instant needs, each with the instant lo
// at which it enters the relation, and hi at which it has left.
func (c *cut) spans() string {
	from, partition := StateTable(c.index)+" WHERE t IS NOT NULL", "PARTITION BY true"+c.keys(len(c.By))
	span := func(lo, hi string) string {
		return fmt.Sprintf("(SELECT * FROM (SELECT *, %s AS lo, %s AS hi FROM %s), %s WHERE hi >= done)", lo, hi, from, ParamsTable)
	}
	switch c.Kind {
	case Sliding:
		return span("t", fmt.Sprint("t + ", c.Size))
	case Rows:
		return span("t", fmt.Sprintf("coalesce(lead(t, %d) OVER (%s ORDER BY t, b%d, b%d), %d)", c.Size, partition, len(c.By), len(c.By)+1, int64(Never)))
	case Hopping:
		return span(c.firstEnd("t"), fmt.Sprint("t + ", c.Size+1))
	case Session:
		order := partition + " ORDER BY t, opens, lasts"
		from = fmt.Sprintf("(SELECT *, opens >= max(lasts) OVER (%s ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) + %d AS fresh FROM %s)", order, c.Size, from)
		from = fmt.Sprintf("(SELECT *, count(*) FILTER (fresh) OVER (%s) AS session FROM %s)", order, from)
		from = fmt.Sprintf("(SELECT *, min(opens) OVER (%s, session) AS opened, max(lasts) OVER (%[1]s, session) + %d AS closed FROM %s)", partition, c.Size, from)
		return span("closed", "closed")
	}
	return span("t", fmt.Sprint(int64(Never)))
}

// survey returns the statement that gives the next instants. One at which several sessions end comes once for each.
func survey(cuts []*cut) string {
	var parts []string
	for _, c := range cuts {
		switch spans := c.spans(); {
		case c.Kind == Session:
			return fmt.Sprintf("SELECT lo FROM (SELECT DISTINCT lo, most%s FROM %s) QUALIFY rank() OVER (ORDER BY lo) <= most ORDER BY lo", c.keys(len(c.By)), spans)
		case c.Kind == Hopping:
			parts = append(parts, fmt.Sprintf("SELECT unnest(range(first, greatest(first, least(hi, first + most * %d)), %[1]d)) AS instant "+
				"FROM (SELECT DISTINCT greatest(lo, next) AS first, hi, most FROM %s)", c.Slide, spans))
		case c.query.Emit == Rstream:
			parts = append(parts, "SELECT lo AS instant FROM "+spans)
		default:
			parts = append(parts, fmt.Sprintf("SELECT unnest([lo, hi]) AS instant FROM %s WHERE status = %d", spans, kept))
		}
	}
	return fmt.Sprintf("SELECT DISTINCT instant FROM (%s), %s WHERE instant >= done AND instant < %d ORDER BY instant LIMIT (SELECT most FROM %[2]s)",
		strings.Join(parts, " UNION ALL "), ParamsTable, int64(Never))
}

// shown is a column of the relation that the query sees, and its SQL over the dealt rows.
type shown struct{ name, sql string }

func (c *cut) visible() (columns []shown) {
	value := func(column catalog.Column) string {
		switch i := slices.Index(c.columns, column.Name); {
		case c.isBound(column.Name):
			return c.bound(column)
		case i < 0:
			return fmt.Sprintf("CAST(NULL AS %s)", column.Type)
		case c.weighted:
			return fmt.Sprint("event.k", i)
		default:
			return fmt.Sprint("k", i)
		}
	}
	for _, column := range c.table.Columns {
		columns = append(columns, shown{column.Name, value(column)})
	}
	if c.showsNode() {
		columns = append(columns, shown{catalog.NodeColumn, value(catalog.Column{Name: catalog.NodeColumn, Type: "VARCHAR"})})
	}
	for i := range c.measures {
		columns = append(columns, shown{measureColumn(i), fmt.Sprint("m", i)})
	}
	if c.weighted {
		columns = append(columns, c.weightColumns()...)
	}
	return columns
}

func (c *cut) bound(column catalog.Column) string {
	micros := "stop"
	if sqltree.Same(column.Name, startColumn) {
		if micros = fmt.Sprint("start", c.index); c.Kind == Session {
			micros = "opened"
		}
	}
	if column.Type == zonedType {
		return "make_timestamptz(" + micros + ")"
	}
	return "make_timestamp(" + micros + ")"
}

// compacted returns rows with the feed's columns, of which no two have the same keys.
func (c *cut) compacted(t, from string) string {
	var list []string
	for _, f := range c.fields() {
		switch {
		case f.name == "t":
			list = append(list, t+" AS t")
		case f.merge == "":
			list = append(list, f.name)
		case f.name == "n" || strings.HasPrefix(f.sql, "count("):
			list = append(list, fmt.Sprintf("CAST(sum(%s) AS BIGINT) AS %[1]s", f.name))
		default:
			list = append(list, fmt.Sprintf("%s(%s) AS %[2]s", f.merge, f.name))
		}
	}
	return fmt.Sprintf("SELECT %s FROM %s GROUP BY %s", strings.Join(list, ", "), from, c.keyPlaces())
}

// deal returns the statement that gives each due result its rows.
func (c *cut) deal() string {
	spans := c.spans()
	if c.Kind == Session {
		spans = fmt.Sprintf("(SELECT *, dense_rank() OVER (ORDER BY lo%s) - 1 AS place FROM %s)", c.keys(len(c.By)), spans)
	}
	spans = fmt.Sprintf("(FROM %s WHERE status = %d)", spans, kept)
	if c.weighted {
		spans = c.strata(spans)
	}
	join := func(on string) string { return fmt.Sprintf("FROM %s JOIN %s ON %s", spans, DueTable, on) }
	var dealt string
	switch {
	case c.query.Linear:
		dealt = fmt.Sprintf("FROM (SELECT *, unnest([lo, hi]) AS edge, unnest([0, 1]) AS side FROM %s WHERE lo < hi) JOIN %s ON edge = instant AND side = number %% 2", spans, DueTable)
	case c.Kind == Session:
		dealt = join("place = number")
	case c.Kind == Hopping && c.Size <= c.Slide:
		dealt = join("lo = instant AND instant < hi")
	default:
		dealt = join("lo <= instant AND instant < hi")
	}
	if !c.rolled && !c.weighted {
		dealt = "SELECT *, unnest(range(n)) " + dealt
	}
	list := []string{"number AS " + sqltree.Ident(instantColumn)}
	for i, column := range c.visible() {
		list = append(list, fmt.Sprintf("%s AS c%d", column.sql, i))
	}
	return fmt.Sprintf("SELECT %s FROM (%s)", strings.Join(list, ", "), dealt)
}

// trim returns the statement that gives the state for the instants from done on, and for the one before.
func (c *cut) trim() string {
	t, from := "t", c.spans()
	switch {
	case c.Kind == Unbounded && c.query.Linear:
		from += " WHERE lo >= done"
	case c.Kind == Unbounded:
		// What has entered stays for good, so its time no longer matters.
		t, from = "greatest(t, done - 1)", from+fmt.Sprintf(" WHERE lo >= done OR status = %d", kept)
	case c.Kind == Sliding:
		from += fmt.Sprintf(" WHERE lo >= done OR status = %d", kept)
	case c.Kind == Hopping:
		from += " WHERE hi > next"
	}
	return c.compacted(t, from)
}
