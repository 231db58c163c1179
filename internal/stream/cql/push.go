package cql

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// cut is one stream in FROM, and the work on it that moves to its sources.
type cut struct {
	*compiler
	Window
	index int
	ref   *sqltree.Node
	table *catalog.Table

	// filters are the conditions that the sources apply.
	filters []string
	// rolled says that the query reads groups of events, with their measures, and not each one.
	rolled   bool
	measures []measure
	// weighted says that it scales its aggregates by each sampled event's weight.
	weighted bool
	// columns are those of the stream that the rest of the query reads.
	columns []string
}

// measure is an aggregate that the sources compute, by a function that also merges it.
type measure struct{ function, argument string }

// instantColumn numbers the result that a row of a source's Table is for.
const instantColumn = "edged#instant"

func measureColumn(i int) string { return fmt.Sprint("edged#measure", i) }

// push moves the stream's filters and aggregates out of the tree. alone says that it is the only stream.
func (c *cut) push(alone bool) {
	before := selectOver(c.Tree, c.ref)
	if before == nil {
		return
	}
	var kept []*sqltree.Node
	for _, term := range sqltree.Conjuncts(before.Get("where_clause")) {
		if c.isOwn(before, term) {
			c.filters = append(c.filters, c.printExpr(term))
		} else {
			kept = append(kept, term)
		}
	}
	q := before.With("where_clause", sqltree.And(kept...))
	switch {
	case c.Percent > 0:
		q = c.weigh(q, alone && before == c.Tree)
	case c.Kind != Rows:
		q = c.roll(q)
	}
	c.Tree = replace(c.Tree, before, q)
}

// isOwn reports whether an expression of a SELECT has one value for each of the stream's events.
func (c *cut) isOwn(q, expr *sqltree.Node) bool {
	var merged []string
	for join := range q.Get("from_table").All() {
		merged = append(merged, join.Texts("using_columns")...)
	}
	return !c.calls(expr, ^sqltree.Kind(0)) && !expr.Contains(func(n *sqltree.Node) bool {
		if !n.IsColumn() {
			return slices.Contains([]string{"SUBQUERY", "LAMBDA", "STAR", "POSITIONAL_REFERENCE", "COLLATE"}, n.Class())
		}
		names := n.Names()
		if len(names) == 2 && sqltree.Same(names[0], c.ref.Alias()) {
			names = names[1:]
		} else if hasName(merged, names[0]) {
			return true // it may be the other side's
		}
		return len(names) != 1 || !c.has(names[0])
	})
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return sqltree.Same(other, name) })
}

// has reports whether the events have a column.
func (c *cut) has(name string) bool {
	return catalog.Find(c.table.Columns, name) >= 0 && !c.isBound(name) || c.showsNode() && sqltree.Same(name, catalog.NodeColumn)
}

func (c *cut) showsNode() bool { return c.ref.Text("schema_name") == sqltree.ExposedSchema }

// mapAggregates rewrites each aggregate of a SELECT through f. It returns nil if there is
// none, if f returns nil for one, or if a subquery may have one that is this SELECT's.
func (c *cut) mapAggregates(q *sqltree.Node, f func(call *sqltree.Node) *sqltree.Node) *sqltree.Node {
	found, failed := false, false
	var visit func(n *sqltree.Node) *sqltree.Node
	visit = func(n *sqltree.Node) *sqltree.Node {
		switch {
		case n.IsQuery():
			if c.calls(n, sqltree.Aggregate) {
				_, err := c.duck.Describe(c.print(n))
				failed = failed || err != nil
			}
			return n
		case n.Function() == "" || c.duck.Kind(n.Function()) != sqltree.Aggregate:
			return n.Map(visit)
		}
		made := f(n)
		if found = true; made == nil {
			failed = true
			return n
		}
		return made.As(n.Alias())
	}
	top := q.WithCTEs().With("from_table", nil).Map(visit)
	if failed || !found {
		return nil
	}
	// An item with no alias is named after its text.
	list := slices.Clone(top.Items("select_list"))
	for i, item := range q.Items("select_list") {
		if item != list[i] && item.Alias() == "" {
			list[i] = list[i].As(c.printExpr(item))
		}
	}
	return top.With("select_list", sqltree.List(list...)).With("from_table", q.Get("from_table")).WithCTEs(q.CTEs()...)
}

// roll returns a SELECT over groups of the stream's events, or as it is if it tells those from events.
func (c *cut) roll(q *sqltree.Node) *sqltree.Node {
	if readsAll(q, c.ref.Alias()) || c.calls(q, sqltree.Volatile|sqltree.Opaque) {
		return q
	}
	rolled := c.mapAggregates(q, func(call *sqltree.Node) *sqltree.Node { return c.merged(q, call) })
	if c.rolled = rolled != nil; !c.rolled {
		c.measures = nil
		return q
	}
	return rolled
}

var (
	// selfMerging aggregates give the whole's value when applied to the parts' values.
	selfMerging = []string{"bit_and", "bit_or", "bool_and", "bool_or", "max", "min", "sum"}
	isNumeric   = regexp.MustCompile(`^(U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|DECIMAL\(.*\))$`).MatchString
)

// merged returns an aggregate's value from the measures of groups, or nil.
func (c *cut) merged(q, call *sqltree.Node) *sqltree.Node {
	function, args, filter := call.Function(), call.Args(), call.Get("filter")
	if call.Bool("distinct") {
		return call
	}
	if call.Bool("export_state") || len(call.Items("order_bys", "orders")) > 0 || len(args) > 1 {
		return nil
	}
	arg := append(args, sqltree.Int(1))[0]
	// An expression could fail at the source, for an event that a join or a later filter would have dropped.
	early := q.Get("from_table") == c.ref && q.Get("where_clause") == nil
	if !c.isOwn(q, arg) || !early && !arg.IsColumn() && arg.Class() != "CONSTANT" {
		if function == "min" || function == "max" {
			return call
		}
		return nil
	}
	argument := c.printExpr(arg)
	if filter != nil && early && c.isOwn(q, filter) {
		argument, filter = fmt.Sprintf("CASE WHEN %s THEN %s END", c.printExpr(filter), argument), nil
	}
	of := func(merge, function string) *sqltree.Node {
		m := measure{function, argument}
		if !slices.Contains(c.measures, m) {
			c.measures = append(c.measures, m)
		}
		return sqltree.Call(merge, sqltree.Column(c.ref.Alias(), measureColumn(slices.Index(c.measures, m)))).With("filter", filter)
	}
	switch {
	case function == "count" || function == "count_star":
		return sqltree.Cast(sqltree.Coalesce(of("sum", "count"), sqltree.Int(0)), "BIGINT")
	case function == "count_if" || function == "countif":
		return of("sum", "sum")
	case slices.Contains(selfMerging, function):
		return of(function, function)
	case (function == "avg" || function == "mean") && isNumeric(c.typeOf(arg)):
		return sqltree.Call("/", sqltree.Cast(of("sum", "sum"), "DOUBLE"), of("sum", "count"))
	}
	return nil
}

func (c *cut) typeOf(own *sqltree.Node) string {
	columns, err := c.duck.Describe(c.print(sqltree.Select(c.ref, own)))
	if err != nil {
		return ""
	}
	return columns[0].Type
}

// findColumns lists what the tree still reads of the stream, once all have been pushed.
func (c *cut) findColumns() {
	var named []string
	for n := range c.Tree.All() {
		named = slices.Concat(named, n.Names(), n.Texts("using_columns"))
	}
	// A star reaches the stream only from its own SELECT, and there is none in one that is rolled.
	all := !c.rolled && (readsAll(c.Tree, c.ref.Alias()) || len(c.ref.Items("column_name_alias")) > 0)
	for _, column := range c.table.Columns {
		if c.has(column.Name) && hasName(c.Reads[c.table], column.Name) && (all || hasName(named, column.Name)) {
			c.columns = append(c.columns, column.Name)
		}
	}
	if c.showsNode() && hasName(named, catalog.NodeColumn) {
		c.columns = append(c.columns, catalog.NodeColumn)
	}
}

// relation returns what stands for the stream in FROM.
func (c *cut) relation(many bool) *sqltree.Node {
	var list []*sqltree.Node
	for i, column := range c.visible() {
		list = append(list, sqltree.Column(fmt.Sprint("c", i)).As(column.name))
	}
	q := sqltree.Select(sqltree.Table(c.tableName()).As("dealt"), list...)
	if many {
		q = q.With("where_clause", sqltree.Equal(sqltree.Column("dealt", instantColumn), sqltree.Column(InstantsTable, instantColumn)))
	}
	return sqltree.Derived(q).As(c.ref.Alias()).With("column_name_alias", sqltree.Strings(c.ref.Texts("column_name_alias")...)).With("sample", c.ref.Get("sample"))
}

func (c *cut) tableName() string { return fmt.Sprintf("window %d of %s", c.index+1, c.table.Name) }
