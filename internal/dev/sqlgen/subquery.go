package sqlgen

import "slices"

// mostPairs bounds the rows that a correlated subquery may have to compare.
const mostPairs = 500_000

// correlated returns the FROM and WHERE of a subquery that reads the outer row, and its own columns.
func (w *queryWriter) correlated(outer relation) (*phrase, scope) {
	// An unqualified name might mean one of the subquery's own columns.
	visible := keep(outer.columns, func(v value) bool { return !isUnqualified(v) })
	if w.chance(w.odds.chain) {
		visible = scope(visible).last()
	}
	from, where := w.source()
	for n := 0; len(visible) > 0 && (n == 0 || w.chance(20)); n++ {
		link, oneIn := w.exprs.link(visible, from.columns)
		if outer.rows/oneIn > mostPairs/max(from.rows, 1) {
			break
		}
		where = append(where, link)
		if w.chance(10) {
			where = append(where, w.exprs.filter(visible))
		}
	}
	return sql("FROM @@", from.phrase, w.serials.all(" WHERE ", shuffled(w.dice, where)...)), from.columns
}

// scalar returns a subquery of one value.
func (w *queryWriter) scalar(outer relation, k kind) value {
	var rest *phrase
	var columns scope
	if w.chance(60) {
		rest, columns = w.correlated(outer)
	} else {
		from, where := w.source()
		rest, columns = sql("FROM @@", from.phrase, w.serials.all(" WHERE ", where...)), from.columns
	}
	v := w.exprs.aggregate(columns, k)
	if w.chance(10) {
		v = w.exprs.column(columns, k)
		rest = sql("@ ORDER BY 1"+w.exprs.direction()+" LIMIT 1", rest)
	}
	return value{phrase: sql("(SELECT @ @)", v.phrase, rest), kind: v.kind, domain: v.domain}
}

// subquery returns a condition with a subquery.
func (w *queryWriter) subquery(outer relation) *phrase {
	v := w.exprs.expr(outer.columns, anyKind)
	var term *phrase
	switch w.below(8) {
	case 0, 1, 2:
		rest, columns := w.correlated(outer)
		item := pick(w.dice, sql("1"), sql("1"), sql("*"), w.exprs.column(columns, anyKind).phrase, w.exprs.column(columns, anyKind).phrase)
		if w.chance(12) {
			item, rest = sql("count(*)"), sql("@@", rest, w.serials.optional(sql(pick(w.dice, "", " HAVING count(*) > 1"))))
		}
		term = sql(pick(w.dice, "", "", "NOT ")+"EXISTS (SELECT @ @)", item, rest)
	case 3, 4, 5:
		test := pick(w.dice, "IN", "IN", "IN", "IN", "NOT IN", "NOT IN", "> ANY", "<= ALL", "<> ANY")
		term = sql("@ "+test+" (@)", v.phrase, w.members(outer, v))
	default:
		term = sql("@ "+w.exprs.comparison()+" @", v.phrase, w.scalar(outer, v.kind).phrase)
	}
	if !w.chance(w.odds.tangled) {
		return term
	}
	other := w.exprs.filter(outer.columns)
	return sql(pick(w.dice, "(@ OR @)", "NOT (@ AND @)", "(@) IS NOT TRUE", "(@) IS NOT FALSE"), term, other).or(term)
}

// members returns a query of one column, among which to look for v.
func (w *queryWriter) members(outer relation, v value) *phrase {
	if w.chance(60) {
		q := w.query([]slot{{kind: v.kind, like: v.name}})
		w.closed = append(w.closed, q.phrase)
		return q.phrase
	}
	rest, columns := w.correlated(outer)
	item := w.exprs.like(columns, slot{kind: v.kind, like: v.name})
	if w.chance(10) {
		item = w.exprs.aggregate(columns, v.kind)
	} else if w.chance(10) {
		item = w.exprs.expr(slices.Concat(columns, keep(outer.columns, func(v value) bool { return !isUnqualified(v) })), v.kind)
	}
	return sql("SELECT @ @", item.phrase, rest)
}
