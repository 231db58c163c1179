package sqlsplit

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

// overCells points at their cells those of the chosen tables in FROM that it can.
func (s *splitter) overCells(query *sqltree.Node) *sqltree.Node {
	rewritten := sqltree.Rewrite(query, func(q *sqltree.Node) *sqltree.Node {
		if q.Type() != "SELECT_NODE" {
			return q
		}
		for _, ref := range countedTables(q.Get("from_table")) {
			if cells := s.catalog.Cells(resolve.Table(ref, s.catalog)); cells != nil && slices.Contains(s.Cells, useOf(ref)) {
				if rolled := (&roller{splitter: s, q: q, ref: ref, cells: cells}).roll(); rolled != nil {
					return rolled
				}
			}
		}
		return q
	})
	if !slices.EqualFunc(s.binder.Columns(query), s.binder.Columns(rewritten), func(a, b catalog.Column) bool { return a.Type == b.Type }) {
		return query
	}
	return rewritten
}

// countedTables lists the tables of a FROM clause in which a second copy of a row
// would only give a second copy of each row that it is joined into.
func countedTables(item *sqltree.Node) []*sqltree.Node {
	switch {
	case item.Get("sample") != nil || len(item.Items("column_name_alias")) > 0:
	case sqltree.IsStored(item):
		return []*sqltree.Node{item}
	case item.Type() != "JOIN" || item.Alias() != "" || !slices.Contains([]string{"REGULAR", "CROSS", "NATURAL"}, item.Text("ref_type")):
	case sqltree.HidesRight(item):
		return countedTables(item.Get("left"))
	default:
		return append(countedTables(item.Get("left")), countedTables(item.Get("right"))...)
	}
	return nil
}

// roller rewrites one SELECT over the cells of one of its tables.
type roller struct {
	*splitter
	q, ref *sqltree.Node
	cells  *catalog.Table
	// aggregates says that the SELECT has one, and failed that it tells cells from rows.
	aggregates, failed bool
}

func (r *roller) roll() *sqltree.Node {
	q := r.q
	wholeRow := catalog.Find(r.cells.Columns, r.ref.Alias()) < 0 &&
		q.Contains(func(n *sqltree.Node) bool { return len(n.Names()) == 1 && sqltree.Same(n.Names()[0], r.ref.Alias()) })
	if q.Get("sample") != nil || sqltree.ReadsAllColumns(q) || wholeRow || r.binder.Calls(q, sqltree.Volatile|sqltree.Opaque) || r.binder.MayNotGroup(q) {
		return nil
	}
	top := q.WithCTEs().With("from_table", nil).Map(r.node)
	distinct := sqltree.IsPlainDistinct(sqltree.Modifier(q, "DISTINCT_MODIFIER")) && !r.binder.Calls(top, sqltree.Window)
	if r.failed || !r.aggregates && !sqltree.IsGrouped(q) && !distinct {
		return nil
	}
	// An item with no alias is named after its text.
	list, out := slices.Clone(top.Items("select_list")), dialect.Printer{}
	names := make([]string, len(list))
	for i, item := range q.Items("select_list") {
		if names[i] = list[i].Alias(); item != list[i] && names[i] == "" {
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

func (r *roller) node(n *sqltree.Node) *sqltree.Node {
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

func (r *roller) mayAggregateOuter(n *sqltree.Node) bool {
	return r.binder.KindOf(n) == sqltree.Aggregate && n.Contains((*sqltree.Node).IsColumn)
}

// column returns the folded name of the table's column that an expression is, or "".
func (r *roller) column(expr *sqltree.Node) string {
	names := expr.Names()
	if len(names) == 2 && sqltree.Same(names[0], r.ref.Alias()) {
		names = names[1:]
	} else if merged, natural := sqltree.MergedNames(r.q.Get("from_table")); natural || len(names) == 1 && sqltree.ContainsName(merged, names[0]) {
		return "" // it may be the other side's
	}
	if len(names) != 1 || catalog.Find(r.cells.Source.Columns, names[0]) < 0 {
		return ""
	}
	return sqltree.Fold(names[0])
}

// measure returns a cell's measure, or nil if no rule gives it.
func (r *roller) measure(function, column string) *sqltree.Node {
	if m := (release.Aggregate{Function: function, Column: column}); slices.Contains(r.cells.Measures, m) {
		return sqltree.Column(r.ref.Alias(), m.Name())
	}
	return nil
}

// aggregate returns a call's value from cells.
func (r *roller) aggregate(call *sqltree.Node) *sqltree.Node {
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
