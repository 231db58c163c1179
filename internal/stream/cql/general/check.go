package general

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/cql/shape"
	"github.com/edged/edged/internal/stream/plan"
)

// check has the stream's sources try the expressions that DuckDB will work out for each event, and leave out
// the events on which one fails. DuckDB would fail the whole statement, and to find those events then takes many more.
func (s *source) check() {
	if s.Mode == plan.EachEvent {
		return // each event is an instant, and fails alone
	}
	tree := shape.InlineCTEs(s.Tree)
	var uses []*sqltree.Node
	for n := range tree.All() {
		if s.isUse(n) {
			uses = append(uses, n)
		}
	}
	if len(uses) == 0 {
		return
	}
	c := &checker{source: s, item: uses[0], column: func(name string) *sqltree.Node {
		if !s.Shapes(s.scan.Table, name) {
			return nil // its label must not come to matter
		}
		return s.column(name)
	}}
	c.checks = algebra.Checks{Context: s.Context, Own: c.resolve}
	for c.enter(tree) {
		c.visitSelect()
		// What one use of a CTE does with an event is no reason to keep it from another.
		if len(uses) > 1 || !c.ascend(tree) {
			break
		}
	}
	for _, value := range c.checks.Values {
		s.input = algebra.Where(s.Context, s.input, scalar.Check(value))
	}
}

// checker follows a stream's columns up through the SELECTs that pass its events on.
type checker struct {
	*source
	// item is in the FROM of q. column gives each of its columns that is an expression over the scan's, and else nil.
	q, item *sqltree.Node
	column  func(name string) *sqltree.Node
	checks  algebra.Checks
}

// enter finds the SELECT that reads the item. It reports false if leaving an event out could bring other rows to light.
func (c *checker) enter(tree *sqltree.Node) bool {
	for q := range tree.All() {
		if q.Type() == "SELECT_NODE" && slices.Contains(itemsOf(q.Get("from_table")), c.item) {
			c.q = q
			isPlain := slices.Contains(shape.PlainItems(q.Get("from_table")), c.item)
			return len(c.item.Items("column_name_alias")) == 0 && (isPlain || q.Get("where_clause") == nil)
		}
	}
	return false
}

// itemsOf lists a FROM clause's joins, and all that they join.
func itemsOf(from *sqltree.Node) []*sqltree.Node {
	if from.Type() != "JOIN" {
		return []*sqltree.Node{from}
	}
	return slices.Concat([]*sqltree.Node{from}, itemsOf(from.Get("left")), itemsOf(from.Get("right")))
}

func (c *checker) visitSelect() {
	q := c.q
	for _, join := range itemsOf(q.Get("from_table")) {
		c.checks.Visit(sqltree.List(join.Get("function").Args()...), true)
		// An outer join keeps a row that one of its conditions rejects, perhaps before another could fail.
		if terms := sqltree.Conjuncts(join.Get("condition")); len(terms) == 1 || join.Text("join_type") == "INNER" {
			c.checks.Visit(sqltree.List(terms...), true)
		}
	}
	c.checks.Visit(sqltree.List(sqltree.Conjuncts(q.Get("where_clause"))...), true)
	c.checks.Visit(q.Get("group_expressions"), true)
	filters := sqltree.List(q.Get("having"), q.Get("qualify"))
	c.checks.Visit(filters, false)
	c.checks.Visit(sqltree.List(q.Get("select_list"), q.Get("modifiers")), q.Get("having") == nil && q.Get("qualify") == nil)
}

// resolve returns an expression as the sources can work it out, or nil.
func (c *checker) resolve(n *sqltree.Node) *sqltree.Node {
	if value := c.ownOf(c.q, c.item, c.column, n); value != nil && c.scan.Owns(c.Context, value) {
		return value
	}
	return nil
}

// ascend makes the SELECT the item, if it is a derived table that passes on each event by itself.
func (c *checker) ascend(tree *sqltree.Node) bool {
	if !shape.IsLinear(c.Binder, c.q, c.item) {
		return false
	}
	named, below := map[string]*sqltree.Node{}, func(string) *sqltree.Node { return nil }
	for _, selected := range c.q.Items("select_list") {
		name := sqltree.Fold(sqltree.ItemName(selected))
		_, isTaken := named[name]
		switch {
		case sqltree.IsPlainStar(selected) && c.q.Get("from_table") == c.item:
			below = c.column
		case selected.Class() == "STAR":
			return false
		case !isTaken && below(name) == nil:
			named[name] = c.resolve(selected)
		}
	}
	for n := range tree.All() {
		if n.Class() == "" && n.Query() == c.q {
			c.item, c.column = n, func(name string) *sqltree.Node {
				if value, found := named[sqltree.Fold(name)]; found {
					return value
				}
				return below(name)
			}
			return true
		}
	}
	return false
}
