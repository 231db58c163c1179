package sqlsplit

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// overBlocks runs a query whole, over its tables and the results of its closed subqueries.
func (s *splitter) overBlocks(q *sqltree.Node) *draft { return s.runWhole(q, true) }

// overScans runs a query whole, over its tables alone. It suits any query.
func (s *splitter) overScans(q *sqltree.Node) *draft { return s.runWhole(q, false) }

func (s *splitter) runWhole(q *sqltree.Node, blocks bool) *draft {
	lift := s.newLifter(&draft{}, blocks)
	lift.draft.tree = lift.children(q)
	return lift.draft
}

// lifter replaces what a top reads with holes, and makes each an input of the draft.
type lifter struct {
	*splitter
	draft *draft
	// blocks says that closed subqueries are inputs too.
	blocks bool
	// repeated says that the tree runs once for each step of a recursion.
	repeated bool
	// scans holds the leaves made for the tables of the enclosing SELECTs.
	scans map[*sqltree.Node]*leaf
	// lifted holds subqueries by their shape. One that is written twice must get
	// the same holes, or GROUP BY would not know it in the select list.
	lifted map[string]*sqltree.Node
}

func (s *splitter) newLifter(d *draft, blocks bool) lifter {
	return lifter{splitter: s, draft: d, blocks: blocks, lifted: map[string]*sqltree.Node{}}
}

func (l lifter) node(n *sqltree.Node) *sqltree.Node {
	switch {
	case !n.Contains(sqltree.IsStored):
		return n
	case n.Class() == "SUBQUERY" && !l.binder.Calls(n, sqltree.Volatile):
		shape := publicShape(n)
		if l.lifted[shape] == nil {
			l.lifted[shape] = l.children(n)
		}
		return l.lifted[shape].As(n.Alias())
	case sqltree.IsStored(n):
		scan := l.scans[n]
		if scan == nil {
			scan = l.tableLeaf(n)
			scan.outputAll()
		}
		return sqltree.RenameTable(n, l.input(scan)).With("column_name_alias", sqltree.List())
	case n.Text("show_type") == "DESCRIBE" && l.binder.Columns(n.Get("query")) != nil:
		return n.With("query", l.described(n.Get("query")))
	case n.IsQuery() && l.blocks && (!l.repeated || !l.binder.Calls(n, sqltree.Volatile)):
		if nested := l.blockLeaf("subquery", n); nested != nil {
			nested.outputAll()
			return sqltree.Select(sqltree.Table(l.input(nested)), sqltree.Star())
		}
	}
	return l.children(n)
}

func (l lifter) children(n *sqltree.Node) *sqltree.Node {
	l.repeated = l.repeated || n.Type() == "RECURSIVE_CTE_NODE"
	if n.Type() == "SELECT_NODE" {
		l.scans = l.narrowScans(n)
	}
	return n.Map(l.node)
}

func (l lifter) input(in *leaf) string {
	in.hole = l.unique(in.name)
	l.draft.inputs = append(l.draft.inputs, in)
	return in.hole
}

// described returns a query with the columns of q and no data.
func (l lifter) described(q *sqltree.Node) *sqltree.Node {
	var list []*sqltree.Node
	for _, c := range l.binder.Columns(q) {
		hole := l.unique("schema")
		l.draft.constants = append(l.draft.constants, sqltree.Ident(hole), fmt.Sprintf("CAST(NULL AS %s)", c.Type))
		list = append(list, sqltree.Column(hole).As(c.Name))
	}
	return sqltree.Select(nil, list...)
}

func (l *leaf) outputAll() {
	for _, c := range l.columns {
		c.output = true
	}
}

// narrowScans makes a leaf for each table in the FROM of a SELECT that runs
// whole, with only the columns that it may read and the rows that may matter.
// The SELECT keeps all its conditions; the leaves take copies.
func (s *splitter) narrowScans(q *sqltree.Node) map[*sqltree.Node]*leaf {
	scans := map[*sqltree.Node]*leaf{}
	names, all := namesIn(q.WithCTEs()), sqltree.ReadsAllColumns(q)
	_, natural := sqltree.MergedNames(q.Get("from_table"))
	s.eachItem(q, func(item *sqltree.Node, filters func([]*field) []*sqltree.Node) {
		if !sqltree.IsStored(item) {
			return
		}
		l := s.tableLeaf(item)
		wholeRow := q.Contains(func(n *sqltree.Node) bool { return len(n.Names()) == 1 && sqltree.Same(n.Names()[0], item.Alias()) })
		for _, c := range l.columns {
			c.output = all || natural || wholeRow || names[sqltree.Fold(c.Name)]
		}
		scans[item] = l
		l.filters = slices.DeleteFunc(filters(fieldsOf(l)), func(term *sqltree.Node) bool { return !s.worthCopying(l, term) })
	})
	return scans
}
