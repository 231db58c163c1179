package sqlsplit

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sqltree"
)

// overBlocks runs a query whole, over its tables and the results of its closed subqueries.
func (s *splitter) overBlocks(q *sqltree.Node) *draft { return s.runWhole(q, true) }

// overScans runs a query whole, over its tables alone. It suits any query.
func (s *splitter) overScans(q *sqltree.Node) *draft { return s.runWhole(q, false) }

func (s *splitter) runWhole(q *sqltree.Node, blocks bool) *draft {
	lift := lifter{splitter: s, draft: &draft{}, blocks: blocks}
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
}

func (l lifter) node(n *sqltree.Node) *sqltree.Node {
	switch {
	case !n.Contains(isStored):
		return n
	case isStored(n):
		scan := l.scans[n]
		if scan == nil {
			scan = l.tableLeaf(n)
			scan.outputAll()
		}
		return n.Renamed(l.input(scan)).With("column_name_alias", sqltree.List())
	case n.Text("show_type") == "DESCRIBE" && l.closed(n.Get("query")) != nil:
		return n.With("query", l.described(n.Get("query")))
	case n.IsQuery() && l.blocks && (!l.repeated || !l.calls(n, sqltree.Volatile)):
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

// described returns a query with the columns of q and no data: schemas are public.
func (l lifter) described(q *sqltree.Node) *sqltree.Node {
	var columns []*column
	for _, c := range l.closed(q) {
		columns = append(columns, &column{Column: c, id: c.Name})
	}
	hole := l.unique("schema")
	l.draft.constants = append(l.draft.constants, sqltree.Ident(hole), fmt.Sprintf("(%s)", stub(columns)))
	return sqltree.Select(sqltree.Table(hole), sqltree.Star())
}

func (l *leaf) outputAll() {
	for _, c := range l.columns {
		c.output = true
	}
}

// pushed is a condition on its way down a FROM clause.
type pushed struct {
	term *sqltree.Node
	// padded says that it has passed to the padded side of an outer join.
	padded bool
}

// narrowScans makes a leaf for each table in the FROM of a SELECT that runs
// whole, with only the columns that it may read and the rows that may matter.
// The SELECT keeps all its conditions; the leaves take copies.
func (s *splitter) narrowScans(q *sqltree.Node) map[*sqltree.Node]*leaf {
	scans := map[*sqltree.Node]*leaf{}
	names, all := namesIn(q.WithCTEs()), readsAllColumns(q)
	merged, natural := mergedNames(q.Get("from_table"))
	var descend func(item *sqltree.Node, conditions []pushed)
	descend = func(item *sqltree.Node, conditions []pushed) {
		if item.Get("sample") != nil {
			conditions = nil
		}
		if item.Type() == "JOIN" {
			left, right := pushThrough(item, conditions)
			descend(item.Get("left"), left)
			descend(item.Get("right"), right)
		}
		if !isStored(item) {
			return
		}
		l := s.tableLeaf(item)
		scans[item] = l
		wholeRow := q.Contains(func(n *sqltree.Node) bool { return len(n.Names()) == 1 && sqltree.Same(n.Names()[0], item.Alias()) })
		for _, c := range l.columns {
			c.output = all || natural || wholeRow || names[sqltree.Fold(c.Name)]
		}
		sc := scopeOf(item.Alias(), fieldsOf(l))
		sc.star = slices.DeleteFunc(slices.Clone(sc.star), func(f *field) bool { return natural || containsName(merged, f.name) })
		for _, c := range conditions {
			if term := s.resolve(c.term, sc, 0); term != nil && len(s.columnsIn(term)) > 0 && (!c.padded || rejectsNull(term)) {
				l.filters = append(l.filters, term)
			}
		}
	}
	var where []pushed
	// USING SAMPLE runs before WHERE, and takes its rows from all that FROM gives.
	if q.Get("sample") == nil {
		where = conditionsOf(q.Get("where_clause"))
	}
	descend(q.Get("from_table"), where)
	return scans
}

func conditionsOf(clause *sqltree.Node) (conditions []pushed) {
	for _, term := range sqltree.Conjuncts(clause) {
		conditions = append(conditions, pushed{term: term})
	}
	return conditions
}

// pushThrough returns the conditions that may filter each side of a join, given
// those on its result.
func pushThrough(item *sqltree.Node, above []pushed) (left, right []pushed) {
	kind, on := item.Text("join_type"), conditionsOf(item.Get("condition"))
	var padded []pushed
	for _, c := range above {
		padded = append(padded, pushed{c.term, true})
	}
	switch form := item.Text("ref_type"); {
	case form == "ASOF" && (kind == "INNER" || kind == "LEFT"):
		// To take a row from the right would make another the nearest.
		return above, nil
	case form != "REGULAR" && form != "CROSS" && form != "NATURAL":
		return nil, nil
	}
	switch kind {
	case "INNER":
		return slices.Concat(above, on), slices.Concat(above, on)
	case "LEFT":
		return above, slices.Concat(padded, on)
	case "RIGHT":
		return slices.Concat(padded, on), above
	case "FULL":
		return padded, padded
	case "SEMI", "ANTI":
		return above, on
	}
	return nil, nil
}

// mergedNames returns the USING columns of a FROM clause, and whether it has a NATURAL JOIN.
func mergedNames(from *sqltree.Node) (names []string, natural bool) {
	from.Walk(func(item *sqltree.Node) bool {
		names, natural = append(names, item.Texts("using_columns")...), natural || item.Text("ref_type") == "NATURAL"
		return item.Type() == "JOIN"
	})
	return names, natural
}

// readsAllColumns reports whether a SELECT may read its tables' columns without naming them.
func readsAllColumns(q *sqltree.Node) (all bool) {
	for n := range q.WithCTEs().All() {
		// A subquery's t.* may be the outer t's.
		all = all || n.Class() == "STAR" && n.Text("relation_name") != ""
	}
	q.WithCTEs().Walk(func(n *sqltree.Node) bool {
		all = all || n.Class() == "STAR" || n.Class() == "POSITIONAL_REFERENCE"
		return (!n.IsQuery() || n.Get("select_list") == q.Get("select_list")) && !ordersByAll(n)
	})
	return all
}
