package sqlgen

import "slices"

// mostRows is the estimated size past which a join gives way to a semi join, to keep cases quick.
const mostRows = 20_000

// relation is a FROM clause, or a query.
type relation struct {
	*phrase
	columns scope
	// star holds the names in its *.
	star []string
	rows int
}

// aliased returns the relation as an item of FROM.
func (r relation) aliased(item *phrase, alias string) relation {
	out := relation{phrase: sql("@ "+alias, item), rows: r.rows}
	for _, c := range r.columns {
		c.phrase = sql(alias + "." + c.name)
		out.columns = append(out.columns, c)
		if c.name != "_node" {
			out.star = append(out.star, c.name)
		}
	}
	return out
}

// choose returns a table. It is seldom the last, which has next to no rows, or
// the same as before, since a self join matches every key.
func (w *queryWriter) choose() Table {
	tables := w.world.Tables
	if !w.chance(25) {
		tables = tables[:len(tables)-1]
	}
	if alike := keep(tables, func(t Table) bool { return t.partitioned }); len(alike) > 0 && w.chance(w.odds.partitioned) {
		tables = alike
	}
	if others := keep(tables, func(t Table) bool { return t.Name != w.lastTable }); len(others) > 0 && w.chance(75) {
		tables = others
	}
	t := pick(w.dice, tables...)
	w.lastTable = t.Name
	return t
}

func (w *queryWriter) table() relation {
	t := w.choose()
	r := relation{rows: t.Columns[0].domain}
	for _, c := range t.Columns {
		r.columns = append(r.columns, value{name: c.Name, kind: c.kind, domain: c.domain})
	}
	if w.node {
		r.columns = append(r.columns, value{name: "_node", kind: place, domain: 5})
	}
	return r.aliased(sql(t.Name), w.serials.fresh("a"))
}

func (w *queryWriter) item() relation {
	w.items++
	switch {
	case len(w.ctes) > 0 && w.chance(55):
		cte := pick(w.dice, w.ctes...)
		return cte.aliased(cte.phrase, w.serials.fresh("a"))
	case w.items == 1 && w.odds.wrapped || w.chance(w.odds.derived) && w.spend():
		q := w.query(w.shape())
		item := sql("(@)", q.phrase)
		for _, t := range w.world.Tables {
			item = item.or(sql(t.Name))
		}
		w.closed = append(w.closed, q.phrase)
		return q.aliased(item, w.serials.fresh("a"))
	}
	return w.table()
}

func (w *queryWriter) from() relation {
	r := w.item()
	for n := 0; n < 4 && w.chance(w.odds.join) && w.spend(); n++ {
		right := w.item()
		if w.chance(8) && w.spend() {
			right = w.join(right, w.item())
			right.phrase = sql("(@)", right.phrase)
		}
		r = w.join(r, right)
	}
	// A name that only one item has needs no qualifier.
	for i, c := range r.columns {
		if count(r.star, c.name) == 1 && w.chance(30) && !slices.ContainsFunc(r.columns.named(c.name), func(o value) bool { return o.kind != c.kind }) {
			r.columns[i].phrase = sql(c.name)
		}
	}
	return r
}

func count(names []string, name string) int {
	return len(keep(names, func(other string) bool { return other == name }))
}

func (w *queryWriter) join(left, right relation) relation {
	kind := pick(w.dice, w.odds.joins...)
	out := relation{columns: slices.Concat(left.columns, right.columns), star: slices.Concat(left.star, right.star)}
	near := left.columns
	if w.chance(w.odds.chain) {
		near = near.last()
	}
	link, oneIn := w.exprs.link(near, right.columns)
	terms := []*phrase{link}
	if w.chance(15) {
		second, _ := w.exprs.link(left.columns, right.columns)
		terms = append(terms, second)
	}
	for w.chance(w.odds.filter / 2) {
		terms = append(terms, w.exprs.condition(pick(w.dice, left.columns, right.columns, out.columns)))
	}
	on := sql(" ON @", w.serials.all("", terms...)).or(sql(" ON true"))
	switch l, r := w.exprs.pair(left.columns, right.columns); {
	case kind == "CROSS" && left.rows*right.rows <= mostRows:
		on, oneIn = nil, 1
	case kind == "CROSS":
		kind = "INNER"
	case l.name == r.name && count(left.star, l.name) == 1 && count(right.star, r.name) == 1 && w.chance(w.odds.using):
		on, oneIn = sql(" USING ("+l.name+")"), max(l.domain, r.domain, 1)
		out.star = slices.Concat(left.star, keep(right.star, func(name string) bool { return name != r.name }))
	}
	out.rows = max(left.rows*right.rows/oneIn, left.rows, right.rows)
	if out.rows > mostRows && kind != "ANTI" {
		kind = "SEMI"
	}
	if kind == "SEMI" || kind == "ANTI" {
		out.columns, out.star, out.rows = left.columns, left.star, left.rows
	}
	out.phrase = sql("@ "+kind+" JOIN @@", left.phrase, right.phrase, on).or(left.phrase, right.phrase, sql("@ JOIN @@", left.phrase, right.phrase, on))
	return out
}

// source returns a FROM clause and the terms of its WHERE.
func (w *queryWriter) source() (from relation, where []*phrase) {
	from = w.from()
	if w.chance(w.odds.join/5) && w.spend() {
		other := w.item()
		link, oneIn := w.exprs.link(from.columns, other.columns)
		if rows := from.rows * other.rows / oneIn; rows <= mostRows && !slices.ContainsFunc(from.columns, isUnqualified) {
			from = relation{
				phrase:  sql("@, @", from.phrase, other.phrase).or(from.phrase, other.phrase),
				columns: slices.Concat(from.columns, other.columns), star: slices.Concat(from.star, other.star), rows: max(rows, from.rows),
			}
			where = append(where, link)
		}
	}
	for len(where) < 3 && w.chance(w.odds.filter) {
		where = append(where, w.exprs.condition(from.columns))
	}
	for w.chance(w.odds.subquery) && w.spend() {
		where = append(where, w.subquery(from))
	}
	return from, shuffled(w.dice, where)
}

func isUnqualified(v value) bool { return v.String() == v.name }
