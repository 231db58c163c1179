package rewrite

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// A SELECT that only aggregates a table's rows can as well aggregate its cells:
//
//	SELECT ward, avg(cost) FROM visits GROUP BY ward
//	SELECT ward, sum("sum(cost) of the cell") / sum("count(cost) of the cell") FROM <its cells> GROUP BY ward
//
// The rewrite keeps the answer for any cells in whose rows the other columns that
// the query reads are the same, single rows included. So it need not know which
// rule will serve, or whether one must.

// OverCells makes the tables with the numbers in uses read their cells, wherever that
// keeps the answer. The catalog is from [catalog.Catalog.WithCells].
func OverCells(query *sqltree.Node, uses []int, tables catalog.Catalog, binder *dialect.Binder) *sqltree.Node {
	rewritten := sqltree.Rewrite(query, func(q *sqltree.Node) *sqltree.Node {
		if q.Type() != "SELECT_NODE" {
			return q
		}
		for _, ref := range countedTables(q.Get("from_table")) {
			cells := tables.Cells(resolve.Table(ref, tables))
			if cells == nil || !slices.Contains(uses, UseOf(ref)) {
				continue
			}
			r := &rollup{binder: binder, q: q, ref: ref, cells: cells}
			if rolled := r.rewrite(); rolled != nil {
				return rolled
			}
		}
		return q
	})
	if !catalog.SameTypes(binder.Columns(query), binder.Columns(rewritten)) {
		return query
	}
	return rewritten
}

// countedTables lists the tables of a FROM clause in which a second copy of a row
// would only give a second copy of each row that it is joined into.
func countedTables(item *sqltree.Node) []*sqltree.Node {
	switch {
	case item.Get("sample") != nil || len(item.Items("column_name_alias")) > 0:
		return nil
	case sqltree.IsStored(item):
		return []*sqltree.Node{item}
	case !sqltree.IsPlainJoin(item) || item.Alias() != "":
		return nil
	case sqltree.HidesRight(item):
		return countedTables(item.Get("left"))
	}
	return append(countedTables(item.Get("left")), countedTables(item.Get("right"))...)
}

// rollup rewrites one SELECT over the cells of one of its tables.
type rollup struct {
	binder *dialect.Binder
	q, ref *sqltree.Node
	cells  *catalog.Table
	// aggregates says that the SELECT has one, and failed that its answer over cells would differ.
	aggregates, failed bool
}

// rewrite returns the SELECT over the cells, or nil if its answer would change.
func (r *rollup) rewrite() *sqltree.Node {
	q := r.q
	wholeRow := catalog.Find(r.cells.Columns, r.ref.Alias()) < 0 && sqltree.Mentions(q, r.ref.Alias())
	if q.Get("sample") != nil || sqltree.ReadsAllColumns(q) || wholeRow || r.binder.Calls(q, sqltree.Volatile|sqltree.Opaque) || r.binder.MayNotGroup(q) {
		return nil
	}
	top := q.WithCTEs().With("from_table", nil).Map(r.node)
	distinct := sqltree.IsPlainDistinct(sqltree.Modifier(q, "DISTINCT_MODIFIER")) && !r.binder.Calls(top, sqltree.Window)
	if r.failed || !r.aggregates && !sqltree.IsGrouped(q) && !distinct {
		return nil
	}
	// An item with no alias is named after its text.
	var out dialect.Printer
	list := slices.Clone(top.Items("select_list"))
	names := make([]string, len(list))
	for i, item := range q.Items("select_list") {
		names[i] = list[i].Alias()
		if item != list[i] && names[i] == "" {
			out.Expr(item, &names[i])
		}
	}
	if out.Run(r.binder) != nil {
		return nil
	}
	for i, name := range names {
		list[i] = list[i].As(name)
	}
	from := sqltree.Replace(q.Get("from_table"), r.ref, sqltree.RenameTable(r.ref, r.ref.Text("schema_name"), r.cells.Name))
	return top.With("select_list", sqltree.List(list...)).With("from_table", from).WithCTEs(q.CTEs()...)
}

func (r *rollup) node(n *sqltree.Node) *sqltree.Node {
	switch {
	case n.IsQuery():
		// An aggregate in a subquery is this SELECT's if it reads only this one's columns.
		r.failed = r.failed || r.binder.Columns(n) == nil && n.Contains(r.mayAggregateOuter)
		return n
	case r.binder.KindOf(n) == sqltree.Aggregate:
		r.aggregates = true
		return r.aggregate(n).As(n.Alias())
	}
	return n.Map(r.node)
}

func (r *rollup) mayAggregateOuter(n *sqltree.Node) bool {
	return r.binder.KindOf(n) == sqltree.Aggregate && n.Contains((*sqltree.Node).IsColumn)
}

// column returns the folded name of the table's column that an expression is, or "".
func (r *rollup) column(expr *sqltree.Node) string {
	names := expr.Names()
	merged, natural := sqltree.MergedNames(r.q.Get("from_table"))
	switch {
	case len(names) == 2 && sqltree.Same(names[0], r.ref.Alias()):
		names = names[1:]
	case natural || len(names) == 1 && sqltree.ContainsName(merged, names[0]):
		return "" // it may be the other side's
	}
	if len(names) != 1 || catalog.Find(r.cells.Source.Columns, names[0]) < 0 {
		return ""
	}
	return sqltree.Fold(names[0])
}

// measure returns a cell's measure, or nil if no rule gives it.
func (r *rollup) measure(function, column string) *sqltree.Node {
	if m := (release.Aggregate{Function: function, Column: column}); slices.Contains(r.cells.Measures, m) {
		return sqltree.Column(r.ref.Alias(), m.Name())
	}
	return nil
}

// aggregate returns a call's value from cells.
func (r *rollup) aggregate(call *sqltree.Node) *sqltree.Node {
	function, args, filter := call.Function(), call.Args(), call.Get("filter")
	of := func(function string, measure *sqltree.Node) *sqltree.Node {
		r.failed = r.failed || measure == nil
		return sqltree.Call(function, measure).With("filter", filter)
	}
	count := func(measure *sqltree.Node) *sqltree.Node {
		return sqltree.Cast(sqltree.Coalesce(of("sum", measure), sqltree.Int(0)), "BIGINT")
	}
	var column string
	if len(args) == 1 {
		column = r.column(args[0])
	}
	rows := r.measure("count", "")
	if rows != nil {
		rows = sqltree.Coalesce(rows, sqltree.Int(1)) // a row that an outer join made up is in no cell
	}
	switch {
	case call.Bool("export_state") || len(call.Items("order_bys", "orders")) > 0 && !call.Bool("distinct"):
	case (function == "min" || function == "max") && r.measure(function, column) != nil:
		return of(function, r.measure(function, column))
	case call.Bool("distinct") || sqltree.IgnoresDuplicates(call):
		return call
	case function == "count_star" || function == "count" && len(args) == 0:
		return count(rows)
	case function == "count" && column != "" && r.measure(function, column) != nil:
		return count(r.measure(function, column))
	case function == "count" && (column != "" || args[0].Class() == "CONSTANT" || r.binder.Columns(r.q) != nil):
		filter = sqltree.And(append(sqltree.Conjuncts(filter), sqltree.IsNotNull(args[0]))...)
		return count(rows)
	case function == "sum" && column != "":
		return of("sum", r.measure("sum", column))
	case (function == "avg" || function == "mean") && column != "":
		return sqltree.Call("/", sqltree.Cast(of("sum", r.measure("sum", column)), "DOUBLE"), of("sum", r.measure("count", column)))
	}
	r.failed = true
	return call
}
