package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// fromItem is a table or a derived table in a SELECT's FROM, with the conditions by
// which it may be filtered before any join. The SELECT must still keep them all.
type fromItem struct {
	// from is the whole clause that node is in.
	node, from *sqltree.Node
	conditions []pushed
}

// pushed is a condition on its way down a FROM clause.
type pushed struct {
	term *sqltree.Node
	// padded says that it has passed to the padded side of an outer join.
	padded bool
}

// fromItems returns the items of a SELECT's FROM, from left to right.
func fromItems(q *sqltree.Node) (items []fromItem) {
	from := q.Get("from_table")
	var descend func(item *sqltree.Node, conditions []pushed)
	descend = func(item *sqltree.Node, conditions []pushed) {
		if item.Get("sample") != nil {
			conditions = nil
		}
		if item.Type() != "JOIN" {
			items = append(items, fromItem{node: item, from: from, conditions: conditions})
			return
		}
		left, right := pushThrough(item, conditions)
		descend(item.Get("left"), left)
		descend(item.Get("right"), right)
	}
	var where []pushed
	// USING SAMPLE runs before WHERE, and takes its rows from all that FROM gives.
	if q.Get("sample") == nil {
		where = conditionsOf(q.Get("where_clause"))
	}
	descend(from, where)
	return items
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
	kind := item.Text("join_type")
	if item.Text("ref_type") == "ASOF" && (kind == "INNER" || kind == "LEFT") {
		// To take a row from the right would make another the nearest.
		return above, nil
	}
	if !sqltree.IsPlainJoin(item) {
		return nil, nil
	}
	on := conditionsOf(item.Get("condition"))
	var padded []pushed
	for _, c := range above {
		padded = append(padded, pushed{c.term, true})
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

// filtersOf returns those of an item's conditions that read only it, over the columns of its leaf.
func (r *resolver) filtersOf(item fromItem, l *leaf) (filters []*sqltree.Node) {
	fields := fieldsOf(l)
	sc := scopeOf(sqltree.FromName(item.node), fields)
	// A dotted name that starts with another item's alias is not a path into a struct of this one.
	for other := range item.from.All() {
		if alias := sqltree.FromName(other); alias != "" && other.Class() == "" && other != item.node {
			sc.sources = append(sc.sources, &source{alias: alias})
		}
	}
	// A name that a join merged may be the other side's.
	merged, natural := sqltree.MergedNames(item.from)
	sc.star = slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return natural || sqltree.ContainsName(merged, f.name) })
	for _, c := range item.conditions {
		term := r.resolve(c.term, sc, 0)
		if term == nil || len(r.columns.in(term)) == 0 || c.padded && !rejectsNull(term) {
			continue
		}
		if isRisky(term) {
			term = tolerant(term)
		}
		filters = append(filters, term)
	}
	return filters
}
