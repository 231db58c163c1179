package sqlgen

import (
	"slices"
	"strconv"
)

// queryWriter writes one query: its SELECTs, their FROM clauses and their subqueries.
type queryWriter struct {
	*dice
	world   *World
	odds    odds
	exprs   *exprWriter
	serials *serials
	// node says that the query may name _node, and so has no star.
	node bool

	// spent counts what has been taken from the budget, and items the items of FROM so far.
	spent, items int
	lastTable    string
	ctes         []relation
	// closed holds the nested queries that could stand alone.
	closed []*phrase
}

// spend takes one join or nested query from the budget, and reports whether there was one.
func (w *queryWriter) spend() bool {
	w.spent++
	return w.spent <= w.odds.budget
}

func newQuery(d *dice, world *World) Query {
	w := &queryWriter{dice: d, world: world, odds: drawOdds(d), serials: &serials{}, node: d.chance(12)}
	w.exprs = &exprWriter{dice: d, odds: w.odds, key: world.key, serials: w.serials}
	if w.chance(5) {
		return Query{w.lookup()}
	}
	with := list("WITH ", ", ")
	for len(w.ctes) < 2 && w.chance(15) && w.spend() {
		name, body := w.serials.fresh("w"), w.query(w.shape())
		with.parts = append(with.parts, w.serials.optional(sql(name+" AS "+pick(d, "", "", "MATERIALIZED ")+"(@)", body.phrase)))
		w.closed = append(w.closed, body.phrase)
		body.phrase = sql(name)
		w.ctes = append(w.ctes, body)
	}
	body := w.query(w.shape())
	return Query{list("", " ", with, body.or(w.closed...))}
}

// slot is a column that a query must yield.
type slot struct {
	kind kind
	// like names a column that would suit, and tag is shared by all that must go if the slot does.
	like string
	tag  int
}

// shape returns slots that leave a query free.
func (w *queryWriter) shape() []slot {
	slots := make([]slot, 1+w.below(4))
	for i := range slots {
		slots[i].tag = w.serials.next()
	}
	if w.chance(w.odds.key * 9 / 10) {
		slots[0].like = w.world.key
	}
	return slots
}

// query returns a query that reads no outer column. Its columns' phrases are what ORDER BY can call them.
func (w *queryWriter) query(slots []slot) relation {
	q, leading := w.selection(slots)
	if len(q.columns) == len(slots) && q.star == nil && w.chance(w.odds.combine) && w.spend() {
		q, leading = w.combined(q, slots), nil
	}
	if !w.chance(w.odds.limit) {
		return q
	}
	// Rows that tie on every column are the same, so the order is total.
	order := list(" ORDER BY ", ", ")
	if len(leading) > 0 && w.chance(50) {
		order.parts = append(order.parts, w.serials.optional(sql("@"+w.exprs.direction(), w.exprs.expr(leading, anyKind).phrase)))
	}
	for _, c := range shuffled(w.dice, q.columns) {
		order.parts = append(order.parts, sql("@"+w.exprs.direction(), c.phrase).tagged(c.tag))
	}
	if q.star != nil || w.chance(15) {
		order = sql(" ORDER BY ALL" + w.exprs.direction())
	}
	q.phrase = sql("@@", q.phrase, w.serials.optional(sql("@@", order, w.limit())))
	return q
}

func (w *queryWriter) limit() *phrase {
	limit := sql(" LIMIT " + strconv.Itoa(pick(w.dice, 1, 2, 3, 5, 5, 10, 10, 40)))
	if w.chance(10) {
		limit = sql(pick(w.dice, "", "", "", " LIMIT 0"))
	}
	if w.chance(30) {
		limit = sql("@@", limit, w.serials.optional(sql(" OFFSET "+strconv.Itoa(1+w.below(3)))))
	}
	return w.serials.optional(limit)
}

// combined returns a set operation whose first branch is q.
func (w *queryWriter) combined(q relation, slots []slot) relation {
	slots = slices.Clone(slots)
	for i, c := range q.columns {
		slots[i].kind, slots[i].like = c.kind, c.name
		q.columns[i].phrase = sql(c.name).tagged(c.tag)
	}
	other := w.query(slots)
	operator := pick(w.dice, "UNION ALL", "UNION ALL", "UNION", "UNION", "EXCEPT", "EXCEPT ALL", "INTERSECT", "INTERSECT ALL")
	q.phrase = sql("(@) "+operator+" (@)", q.phrase, other.phrase).or(q.phrase)
	q.rows += other.rows
	return q
}

// selection returns one SELECT, and the values by which it can be sorted though it does not yield them.
func (w *queryWriter) selection(slots []slot) (q relation, leading scope) {
	// A wrapper mostly shows its derived table's rows as they are, where grouping could hide a wrong one.
	wrapper := w.odds.wrapped && w.items == 0 && w.chance(70)
	from, where := w.source()
	grouped, distinct := !wrapper && w.chance(w.odds.group), !wrapper && w.chance(w.odds.distinct)
	var items []value
	var rest *phrase
	switch {
	case grouped:
		items, rest = w.grouping(from, slots)
	case slots[0].kind == anyKind && !w.node && w.chance(12):
		return w.star(from, where), nil
	default:
		items, rest = w.projection(from, slots)
		if !distinct {
			leading = from.columns
		}
	}
	q.rows = from.rows
	selected := list("", ", ")
	for i, item := range items {
		selected.parts = append(selected.parts, w.yield(&q, item, slots[i].tag))
	}
	head := sql("SELECT ")
	if distinct {
		head = sql("SELECT @", w.serials.optional(sql("DISTINCT ")))
	}
	q.phrase = sql("@@ FROM @@@", head, selected, from.phrase, w.serials.all(" WHERE ", where...), rest)
	return q, leading
}

// yield adds a column to a query, under a name that no other has, and returns its select item.
func (w *queryWriter) yield(q *relation, item value, tag int) *phrase {
	column, selected := item, item.phrase
	if item.name == "" || item.name == "_node" || len(q.columns.named(item.name)) > 0 || w.chance(10) {
		column.name = w.serials.fresh("c")
		// An alias that is also a table's column.
		if name := pick(w.dice, "j", "v"); item.kind == number && len(q.columns.named(name)) == 0 && w.chance(10) {
			column.name = name
		}
		column.phrase, selected = sql(column.name), sql("@ AS "+column.name, item.phrase)
	}
	column.phrase = column.tagged(tag)
	q.columns = append(q.columns, column)
	return selected.tagged(tag)
}

func (w *queryWriter) star(from relation, where []*phrase) relation {
	q := relation{phrase: sql("SELECT * FROM @@", from.phrase, w.serials.all(" WHERE ", where...)), star: from.star, rows: from.rows}
	// Of columns that share a name, the first keeps it.
	for _, c := range from.columns {
		if len(q.columns.named(c.name)) == 0 {
			q.columns = append(q.columns, c)
		}
	}
	return q
}

func (w *queryWriter) projection(from relation, slots []slot) (items []value, qualify *phrase) {
	for _, want := range slots {
		switch {
		case want.like == "" && want.kind <= number && w.chance(w.odds.window):
			items = append(items, w.exprs.window(from.columns))
		case want.like == "" && w.chance(w.odds.subquery/3) && w.spend():
			items = append(items, w.scalar(from, want.kind))
		default:
			items = append(items, w.exprs.like(from.columns, want))
		}
	}
	if w.chance(w.odds.window / 2) {
		qualify = w.serials.optional(sql(" QUALIFY @ <= 3", w.exprs.window(from.columns).phrase))
	}
	return items, qualify
}

func (w *queryWriter) grouping(from relation, slots []slot) (items []value, clauses *phrase) {
	// Shards can aggregate ahead of a join only what reads one table.
	measures := from.columns
	if w.chance(60) {
		measures = pick(w.dice, measures.first(), measures.last())
	}
	keys := list("", ", ")
	for i, want := range slots {
		if i == 0 && (want.like != "" && w.chance(60) || w.chance(65)) || i == 1 && len(slots) > 2 && w.chance(35) {
			items = append(items, w.exprs.like(from.columns, want))
			keys.parts = append(keys.parts, items[i].tagged(want.tag))
		} else {
			items = append(items, w.exprs.aggregate(measures, want.kind))
		}
	}
	if w.chance(15) {
		keys.parts = append(keys.parts, w.serials.optional(w.exprs.column(from.columns, anyKind).phrase))
	}
	group := list(" GROUP BY ", ", ", keys)
	switch form := w.below(20); {
	case form < 3:
		group = sql(" GROUP BY ALL")
	case form < 5 && len(keys.parts) > 0:
		group = sql(" GROUP BY "+pick(w.dice, "ROLLUP", "CUBE")+" (@)", keys).or(group)
	}
	var having []*phrase
	if w.chance(25) {
		having = append(having, w.exprs.filter(scope{w.exprs.aggregate(measures, anyKind)}))
	}
	if w.chance(w.odds.subquery/4) && w.spend() {
		having = append(having, sql("@ "+w.exprs.comparison()+" @", w.exprs.aggregate(measures, number).phrase, w.scalar(relation{}, number).phrase))
	}
	return items, sql("@@", group, w.serials.all(" HAVING ", having...))
}

// lookup returns the first rows of a table, with columns that left joins fetch for them.
func (w *queryWriter) lookup() *phrase {
	kept := w.table()
	id := kept.columns[0]
	from, items := kept.phrase, list("", ", ", id.phrase)
	for i := range 1 + w.below(2) {
		other := w.table()
		on := sql("@ = @", w.exprs.expr(kept.columns, number).phrase, other.columns[0].phrase)
		if link, oneIn := w.exprs.link(kept.columns, other.columns); i == 0 && kept.rows*other.rows/oneIn <= mostRows && w.chance(40) {
			// Its matches tie in the order, so none of their columns can be shown.
			on = link
		} else {
			items.parts = append(items.parts, w.serials.optional(sql("@ AS "+w.serials.fresh("c"), w.exprs.expr(other.columns, anyKind).phrase)))
		}
		if w.chance(20) {
			on = sql("@ AND @", on, w.exprs.filter(other.columns)).or(on)
		}
		from = sql("@@", from, w.serials.optional(sql(" LEFT JOIN @ ON @", other.phrase, on)))
	}
	var where []*phrase
	if w.chance(w.odds.filter) {
		where = append(where, w.exprs.condition(kept.columns))
	}
	order := list("", ", ", w.serials.optional(sql("@"+w.exprs.direction(), w.exprs.expr(kept.columns, anyKind).phrase)), id.phrase)
	return sql("SELECT @ FROM @@ ORDER BY @@", items, from, w.serials.all(" WHERE ", where...), order, w.limit())
}
