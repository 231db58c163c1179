package sqlsplit

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// pushed is a condition on its way down a FROM clause.
type pushed struct {
	term *sqltree.Node
	// padded says that it has passed to the padded side of an outer join.
	padded bool
}

// eachItem calls visit on every table and derived table in a SELECT's FROM. It
// passes a function that, given the item's fields, returns the conditions by
// which the item may be filtered first. The SELECT must still keep them all.
func (s *splitter) eachItem(q *sqltree.Node, visit func(item *sqltree.Node, filters func([]*field) []*sqltree.Node)) {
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
			return
		}
		visit(item, func(fields []*field) (filters []*sqltree.Node) {
			sc := scopeOf(aliasOf(item), fields)
			// A dotted name that starts with another item's alias is not a path into a struct of this one.
			for other := range q.Get("from_table").All() {
				if alias := aliasOf(other); alias != "" && other.Class() == "" && other != item {
					sc.sources = append(sc.sources, &source{alias: alias})
				}
			}
			sc.star = slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return natural || containsName(merged, f.name) })
			for _, c := range conditions {
				if term := s.resolve(c.term, sc, 0); term != nil && len(s.columnsIn(term)) > 0 && (!c.padded || rejectsNull(term)) {
					if isRisky(term) {
						term = tolerant(term)
					}
					filters = append(filters, term)
				}
			}
			return filters
		})
	}
	var where []pushed
	// USING SAMPLE runs before WHERE, and takes its rows from all that FROM gives.
	if q.Get("sample") == nil {
		where = conditionsOf(q.Get("where_clause"))
	}
	descend(q.Get("from_table"), where)
}

// aliasOf returns the name by which an item of FROM is known, or "".
func aliasOf(item *sqltree.Node) string { return cmp.Or(item.Alias(), item.Get("function").Function()) }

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

// pushDown copies each SELECT's conditions into the derived tables that group or
// unite, and so cannot simply be merged into it.
func (s *splitter) pushDown(n *sqltree.Node) *sqltree.Node {
	if n.Type() == "SELECT_NODE" {
		s.eachItem(n, func(item *sqltree.Node, filters func([]*field) []*sqltree.Node) {
			q := item.Query()
			if item.Type() != "SUBQUERY" || isFlat(q) || n.Get("where_clause") == nil || !q.Contains(isStored) {
				return
			}
			l := &leaf{}
			for i, c := range s.closed(sqltree.Select(item, sqltree.Star())) {
				s.addColumn(l, c, i)
			}
			into := q
			for _, term := range filters(fieldsOf(l)) {
				if cannotFail(term) && !slices.ContainsFunc(s.columnsIn(term), func(c *column) bool { return !portable(c.Column) }) {
					into = s.pushInto(into, term)
				}
			}
			if into != q && s.closed(into) != nil {
				n = swap(n, item, item.WithQuery(into))
			}
		})
	}
	return n.Map(s.pushDown)
}

// pushInto returns a query with a condition on its output copied to its input,
// where that is sure to drop only rows that the condition would.
func (s *splitter) pushInto(q, term *sqltree.Node) *sqltree.Node {
	if slices.ContainsFunc(q.Items("modifiers"), func(m *sqltree.Node) bool { return !isPlainDistinct(m) && m.Type() != "ORDER_MODIFIER" }) || len(q.CTEs()) > 0 {
		return q
	}
	if q.Type() == "SET_OPERATION_NODE" && q.Text("setop_type") != "UNION_BY_NAME" {
		return q.With("children", q.Get("children").Map(func(branch *sqltree.Node) *sqltree.Node { return s.pushInto(branch, term) }))
	}
	list, types := q.Items("select_list"), s.closed(q)
	if q.Type() != "SELECT_NODE" || len(types) != len(list) || q.Get("sample") != nil || len(q.Items("group_sets")) > 1 || !s.mayEnter(q, term) ||
		s.calls(q, sqltree.Window|sqltree.Volatile) || q.Get("select_list").Contains(func(n *sqltree.Node) bool { return n.Class() == "STAR" }) {
		return q
	}
	possible := true
	term = rewrite(term, func(n *sqltree.Node) *sqltree.Node {
		if !n.IsColumn() || s.columns[n.Names()[0]] == nil {
			return n
		}
		c := s.columns[n.Names()[0]]
		item := list[c.index]
		// A bare name that is also an alias may mean that alias in the select list, and a column in WHERE.
		aliased := slices.ContainsFunc(list, func(other *sqltree.Node) bool {
			return other != item && item.IsColumn() && sqltree.Same(other.Alias(), item.Names()[0])
		})
		possible = possible && len(n.Names()) == 1 && item.IsColumn() && !aliased && types[c.index].Type == c.Type
		return item.As("")
	})
	if !possible {
		return q
	}
	return q.With("where_clause", sqltree.And(append(sqltree.Conjuncts(q.Get("where_clause")), term)...))
}
