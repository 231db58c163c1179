package sqlsplit

import (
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
	merged, natural := sqltree.MergedNames(q.Get("from_table"))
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
			sc := scopeOf(sqltree.FromName(item), fields)
			// A dotted name that starts with another item's alias is not a path into a struct of this one.
			for other := range q.Get("from_table").All() {
				if alias := sqltree.FromName(other); alias != "" && other.Class() == "" && other != item {
					sc.sources = append(sc.sources, &source{alias: alias})
				}
			}
			sc.star = slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return natural || sqltree.ContainsName(merged, f.name) })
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

// pushDown copies each SELECT's conditions into the derived tables that group or
// unite, and so cannot simply be merged into it.
func (s *splitter) pushDown(n *sqltree.Node) *sqltree.Node {
	if n.Type() == "SELECT_NODE" {
		s.eachItem(n, func(item *sqltree.Node, filters func([]*field) []*sqltree.Node) {
			q := item.Query()
			if item.Type() != "SUBQUERY" || sqltree.IsFlat(q) || n.Get("where_clause") == nil || !q.Contains(sqltree.IsStored) {
				return
			}
			l := &leaf{}
			for i, c := range s.binder.Columns(sqltree.Select(item, sqltree.Star())) {
				s.addColumn(l, c, i)
			}
			into := q
			for _, term := range filters(fieldsOf(l)) {
				if cannotFail(term) && !slices.ContainsFunc(s.columnsIn(term), func(c *column) bool { return !portable(c.Column) }) {
					into = s.pushInto(into, term)
				}
			}
			if into != q && s.binder.Columns(into) != nil {
				n = sqltree.Replace(n, item, item.WithQuery(into))
			}
		})
	}
	return n.Map(s.pushDown)
}

// pushInto returns a query with a condition on its output copied to its input,
// where that is sure to drop only rows that the condition would.
func (s *splitter) pushInto(q, term *sqltree.Node) *sqltree.Node {
	if slices.ContainsFunc(q.Items("modifiers"), func(m *sqltree.Node) bool { return !sqltree.IsPlainDistinct(m) && m.Type() != "ORDER_MODIFIER" }) || len(q.CTEs()) > 0 {
		return q
	}
	if q.Type() == "SET_OPERATION_NODE" && q.Text("setop_type") != "UNION_BY_NAME" {
		return q.With("children", q.Get("children").Map(func(branch *sqltree.Node) *sqltree.Node { return s.pushInto(branch, term) }))
	}
	list, types := q.Items("select_list"), s.binder.Columns(q)
	if q.Type() != "SELECT_NODE" || len(types) != len(list) || q.Get("sample") != nil || len(q.Items("group_sets")) > 1 || !s.mayEnter(q, term) ||
		s.binder.Calls(q, sqltree.Window|sqltree.Volatile) || q.Get("select_list").Contains(func(n *sqltree.Node) bool { return n.Class() == "STAR" }) {
		return q
	}
	possible := true
	term = sqltree.Rewrite(term, func(n *sqltree.Node) *sqltree.Node {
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
