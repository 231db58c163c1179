// Package general leaves any SELECT over windows to DuckDB. It moves to each stream's sources
// what it can of the filters and aggregates, and writes the rest as SQL over the windows' rows.
package general

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

// Query is one level of a continuous query.
type Query struct {
	Tree *sqltree.Node
	// Columns are those of the tree's result.
	Columns []catalog.Column
	// Why names what keeps it from the other operators.
	Why string
	// Shapes reports whether a column of a stream shapes the result. A * gives NULL for any other.
	Shapes func(stream *catalog.Table, column string) bool
}

// builder holds a query while its streams are taken out of it one by one.
type builder struct {
	*algebra.Context
	Query
	sources []*source
	// bounds says, of each error bound that a sample adds after the columns, whether it is an average's.
	bounds []bool
}

// Build returns a query's result and its columns, which a sample may change. A value that no vector holds is given as VARCHAR.
func Build(c *algebra.Context, q Query) (algebra.Result, []catalog.Column) {
	b := &builder{Context: c, Query: q}
	b.Columns = slices.Clone(q.Columns)
	order, sortable := sortOrder(q.Tree)
	for n := range q.Tree.All() {
		if _, ok := c.StreamAt(n); ok {
			b.sources = append(b.sources, newSource(b, n))
		}
	}
	for _, s := range b.sources {
		s.push()
		s.refuseUnscaled()
		s.check()
	}
	g := &algebra.General{General: plan.General{Why: q.Why}}
	for _, s := range b.sources {
		s.finish()
		g.Names, g.Inputs, g.Reads = append(g.Names, s.tableName()), append(g.Inputs, s.input), append(g.Reads, s.reads)
	}
	if len(b.sources) == 1 && b.Mode == plan.Continuous {
		g.Keys = b.sources[0].groupKeys()
	}
	b.refuseNow()
	b.write(&g.General, order, sortable)
	return b.result(g, order, sortable), b.Columns
}

// refuseNow fails if a result that is kept up to date still reads the instant, once the sources have taken their timers.
func (b *builder) refuseNow() {
	for n := range b.Tree.All() {
		if scalar.IsNow(n) && b.Mode == plan.Continuous {
			b.Fail(n.Errorf("this use of the present time cannot be scheduled in a query that has %s\n"+
				"In WHERE, compare one stream's own time with now() plus or minus a fixed interval. Or move the rest to a query of its own, under a window.", b.Why))
		}
	}
}

// result gives the node its columns, and says how its rows are sorted.
func (b *builder) result(g *algebra.General, order []sortTerm, sortable bool) algebra.Result {
	for _, column := range b.Columns {
		g.Out = append(g.Out, b.Add(scalar.Column{Name: column.Name, Type: vector.HeldAs(column.Type).Name}))
	}
	// Only a result that is kept up to date loses the order that DuckDB gave it.
	r := algebra.Result{Rel: g, Values: scalar.Refs(g.Out), Sorted: b.Mode != plan.Continuous}
	if r.Sorted {
		return r
	}
	for _, term := range order {
		typ := vector.HeldAs(b.Query.Columns[term.column].Type)
		sortable = sortable && typ.Name == b.Query.Columns[term.column].Type && typ.Ordered()
		r.Order = append(r.Order, algebra.SortOf(term.Node, r.Values[term.column]))
	}
	if !sortable {
		place := b.Add(scalar.Column{Name: "place", Type: vector.Bigint.Name})
		g.Numbered, g.Out, r.Order = true, append(g.Out, place), []algebra.Sort{{Value: place.Ref()}}
	}
	return r
}

var (
	instantsTable = sqltree.Ident(plan.InstantsTable)
	instantColumn = sqltree.Ident(plan.InstantColumn)
)

// write writes the statements, and has DuckDB bind them.
func (b *builder) write(g *plan.General, order []sortTerm, sortable bool) {
	one := b.over(false)
	found, err := b.describe(b.with(false) + "FROM (" + one + ")")
	b.Fail(err)
	if b.Err() != nil {
		return
	}
	var names, list, keys []string
	for _, term := range order {
		keys = append(keys, term.sql())
	}
	for i := range b.Columns {
		name, bound := fmt.Sprint("c", i+1), i-len(b.Columns)+len(b.bounds)
		value := "result." + name
		names = append(names, name)
		if bound >= 0 {
			list = append(list, errorBound(value, b.bounds[bound]))
			continue
		}
		// A sample's sums are scaled.
		b.Query.Columns[i].Type, keys = found[i].Type, append(keys, value)
		if vector.HeldAs(found[i].Type).Name != found[i].Type {
			value = "CAST(" + value + " AS VARCHAR)"
		}
		list = append(list, value)
	}
	values, result, sorted := strings.Join(list, ", "), "result("+strings.Join(names, ", ")+")", strings.Join(keys, ", ")
	g.One = fmt.Sprintf("%sSELECT %s FROM (%s) AS %s", b.with(false), values, one, result)
	if !sortable {
		return
	}
	g.One += " ORDER BY " + sorted
	if !b.decorrelates() {
		return
	}
	instant := instantsTable + "." + instantColumn
	many := fmt.Sprintf("%sSELECT %s, %s FROM %s, LATERAL (%s) AS %s ORDER BY %[2]s, %[7]s", b.with(true), instant, values, instantsTable, b.over(true), result, sorted)
	// DuckDB cannot decorrelate every query. Each instant is then worked out by itself, as explain says.
	if _, err := b.describe(many); err == nil {
		g.Many = many
	}
}

// describe plans a statement over stubs of its inputs, and returns its columns.
func (b *builder) describe(sql string) ([]catalog.Column, error) {
	instant := "CAST(NULL AS BIGINT) AS " + instantColumn
	stubs := []string{fmt.Sprintf("%s AS (SELECT %s, CAST(NULL AS TIMESTAMPTZ) AS %s)", instantsTable, instant, sqltree.Ident(plan.NowColumn))}
	for _, s := range b.sources {
		list := []string{instant}
		for i, column := range s.reads {
			list = append(list, fmt.Sprintf("CAST(NULL AS %s) AS c%d", column.Type, i))
		}
		stubs = append(stubs, fmt.Sprintf("%s AS (SELECT %s)", sqltree.Ident(s.tableName()), strings.Join(list, ", ")))
	}
	return b.Describe(fmt.Sprintf("WITH %s FROM (%s)", strings.Join(stubs, ", "), sql))
}

// with returns the WITH clause, if any, that makes the sources' rows of their inputs.
func (b *builder) with(many bool) string {
	var entries []string
	for _, s := range b.sources {
		if s.expand != nil {
			entries = append(entries, fmt.Sprintf("%s AS (%s)", sqltree.Ident(s.rowsName()), s.expand(many)))
		}
	}
	if len(entries) == 0 {
		return ""
	}
	return "WITH " + strings.Join(entries, ", ") + " "
}

// over prints the query with each stream's rows in its place: all of them, or one instant's.
func (b *builder) over(many bool) string {
	tree := b.Tree
	for _, s := range b.sources {
		tree = sqltree.Replace(tree, s.ref, s.relation(many))
	}
	now := sqltree.Column(plan.InstantsTable, plan.NowColumn)
	if !many {
		now = scalar.Subquery(sqltree.Select(sqltree.Table(plan.InstantsTable), now))
	}
	return b.print(sqltree.Rewrite(tree, func(n *sqltree.Node) *sqltree.Node {
		if scalar.IsNow(n) {
			return now.As(n.Alias())
		}
		return n
	}))
}

func (b *builder) print(query *sqltree.Node) string {
	texts, err := b.Print(query)
	if err != nil {
		b.Fail(err)
		return ""
	}
	return texts[0]
}

// decorrelates reports whether DuckDB can be relied on to run the query for many instants at once.
// It loses rows of grouping sets, or fails, once they are mixed with joins or subqueries.
func (b *builder) decorrelates() bool {
	isPlain := !b.Tree.Contains(func(n *sqltree.Node) bool { return n != b.Tree && n.IsQuery() || n.Type() == "JOIN" })
	isLimit := func(n *sqltree.Node) bool { return n.Type() == "LIMIT_MODIFIER" }
	return !b.Calls(b.Tree, sqltree.Volatile) && !b.Tree.Contains(func(n *sqltree.Node) bool {
		switch n.Type() {
		case "RECURSIVE_CTE_NODE", "PIVOT", "SHOW_REF", "COLLATE":
			return true
		case "JOIN":
			return !sqltree.IsPlainJoin(n) || slices.Contains([]string{"FULL", "OUTER"}, n.Text("join_type"))
		case "SET_OPERATION_NODE":
			return n.Get("children").Contains(isLimit)
		}
		return n.Get("sample") != nil || len(n.Items("group_sets")) > 1 && (!isPlain || len(n.Items("group_expressions")) == 0)
	})
}
