package sqlsplit

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// Adverts have only rounded counts, so estimates start from those and from the
// customary guesses for each form of condition.
const (
	// unblur turns a count that was rounded up to a power of two into the middle of its range.
	unblur = 0.75

	rangeShare   = 1.0 / 3
	betweenShare = 0.1
	likeShare    = 0.1
	nullShare    = 0.05
	havingShare  = 0.25
	unknownShare = 0.5
	// unknownRows is for a query of no table, and unknownValues for a computed key.
	unknownRows   = 100
	unknownValues = 200
	// stateWidth and integerWidth are the bytes on the wire of an aggregate's state, and of an integer or a date.
	stateWidth   = 8
	integerWidth = 2.5
	repeatedRows = 1000
	// mostRows keeps a product of many estimates in range.
	mostRows = 1e30
)

// total returns the rows of a leaf before its filters.
func (l *leaf) total() (rows float64) {
	if l.block != nil {
		return l.block.rows
	}
	for _, part := range l.parts {
		rows += float64(part.Rows()) * unblur
	}
	return max(rows, 1)
}

func (l *leaf) rows() float64 { return max(l.total()*l.selectivity, 1) }

// values returns the distinct values of a column before any filter.
func (c *column) values() float64 {
	if c.Distinct == 0 {
		return c.leaf.total()
	}
	return max(float64(c.Distinct)*unblur, 1)
}

// width returns the bytes of one value on the wire, once it is encoded and compressed.
func width(c catalog.Column, rows float64) float64 {
	plain := 6.0
	switch t := sqltype.Of(c.Type); {
	case t.Is("BOOLEAN"):
		plain = 0.2
	case t.Is("DATE") || t.IsInteger():
		plain = integerWidth
	case t.Is("VARCHAR", "BLOB", "JSON", "UUID"):
		plain = 16
	case t.Nested():
		plain = 32
	}
	values := float64(c.Distinct)
	if values == 0 {
		return plain
	}
	// A dictionary, and an index into it for each row. A small table's values
	// weigh only once a join has repeated them.
	return min(plain, math.Log2(values+1)/8+plain*values/max(rows, repeatedRows))
}

func (c *column) width() float64 { return width(c.Column, c.leaf.rows()) }

// distinct returns the values of a resolved expression before any filter.
func (s *splitter) distinct(expr *sqltree.Node) float64 {
	values := 1.0
	for _, c := range s.columnsIn(expr) {
		values = min(values*c.values(), mostRows)
	}
	return min(values, spread(expr))
}

// dateParts are the values that each part of a date takes. Data seldom spans more years.
var dateParts = map[string]float64{
	"year": 8, "quarter": 4, "month": 12, "monthname": 12, "week": 53, "day": 31,
	"dayofweek": 7, "dayname": 7, "dow": 7, "isodow": 7, "hour": 24, "minute": 60,
}

// dateSpans are the values of a date that is cut back to each part, over a few years.
var dateSpans = map[string]float64{"year": 4, "quarter": 12, "month": 36, "week": 150, "day": 1000}

// spread bounds the values of an expression by its form alone.
func spread(expr *sqltree.Node) float64 {
	name, args := expr.Function(), expr.Args()
	switch {
	case expr.Class() == "COMPARISON" || expr.Class() == "BETWEEN" || expr.Class() == "CONJUNCTION":
		return 2
	case expr.Class() == "CASE" && !slices.ContainsFunc(expr.Items("case_checks"), func(c *sqltree.Node) bool { return c.Get("then_expr").Class() != "CONSTANT" }):
		return float64(len(expr.Items("case_checks")) + 1)
	case slices.ContainsFunc(args, isSecret):
	case name == "%" && len(args) == 2:
		if n, ok := args[1].Integer(); ok && n > 0 {
			return float64(n)
		}
	case name == "date_trunc" && len(args) == 2:
		return cmp.Or(dateSpans[sqltree.Fold(args[0].Text("literal", "text"))], mostRows)
	case name == "date_part" && len(args) == 2:
		name = sqltree.Fold(args[0].Text("literal", "text"))
	}
	return cmp.Or(dateParts[name], mostRows)
}

func (s *splitter) keyWidth(expr *sqltree.Node) (bytes float64) {
	for _, c := range s.columnsIn(expr) {
		// Sorted integers travel as the gaps between them.
		if one := width(catalog.Column{Type: c.Type}, 0); one == integerWidth {
			bytes += integerWidth / 2
		} else {
			bytes += one
		}
	}
	return bytes
}

// selectivity returns the share of rows for which a resolved condition holds.
func (s *splitter) selectivity(term *sqltree.Node) float64 {
	children := term.Items("children")
	oneOf := func(expr *sqltree.Node) float64 {
		if s.columnOf(expr) == nil && len(s.columnsIn(expr)) > 0 {
			return 1 / min(s.distinct(expr), unknownValues/10)
		}
		return 1 / s.distinct(expr)
	}
	switch term.Type() {
	case "CONJUNCTION_AND":
		return s.selectivityOfAll(children)
	case "CONJUNCTION_OR":
		miss := 1.0
		for _, child := range children {
			miss *= 1 - s.selectivity(child)
		}
		return 1 - miss
	case "OPERATOR_COALESCE", "OPERATOR_TRY":
		return s.selectivity(children[0])
	case "OPERATOR_NOT":
		return max(1-s.selectivity(children[0]), nullShare)
	case "COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM":
		return min(oneOf(term.Get("left")), oneOf(term.Get("right")))
	case "COMPARE_IN":
		return min(float64(len(children)-1)*oneOf(children[0]), 0.9)
	case "COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_IN", "OPERATOR_IS_NOT_NULL":
		return 1 - nullShare
	case "OPERATOR_IS_NULL":
		return nullShare
	case "COMPARE_BETWEEN":
		return betweenShare
	}
	switch {
	case term.Class() == "COMPARISON":
		return rangeShare
	case strings.HasPrefix(term.Function(), "~~"):
		return likeShare
	case strings.HasPrefix(term.Function(), "!~~"):
		return 1 - likeShare
	}
	return unknownShare
}

func (s *splitter) selectivityOfAll(terms []*sqltree.Node) float64 {
	share := 1.0
	var bounded []*column
	for _, term := range terms {
		columns := s.columnsIn(term)
		isBound := len(columns) == 1 && strings.Contains(term.Type(), "THAN")
		switch {
		case s.onlyNode(term): // it has already taken its shards away
		case isBound && slices.Contains(bounded, columns[0]):
			share *= betweenShare / rangeShare
		case isBound:
			share, bounded = share*rangeShare, append(bounded, columns[0])
		default:
			share *= s.selectivity(term)
		}
	}
	return share
}

// referenceSlack is by how much rounding and sharding can inflate a count of values.
const referenceSlack = 8

// matched returns the values on the two sides of an equality. One side that is
// its table's key most likely holds every value of the other.
func (s *splitter) matched(a, b *sqltree.Node) (float64, float64) {
	sides, values := [2]*column{s.columnOf(a), s.columnOf(b)}, [2]float64{s.distinct(a), s.distinct(b)}
	keyed := math.Inf(1)
	for i, c := range sides {
		if c != nil && 2*values[i] >= c.base && values[1-i] <= referenceSlack*c.base {
			values[i], keyed = c.base, min(keyed, c.base)
		}
	}
	return min(values[0], keyed), min(values[1], keyed)
}

// domain returns the values from which both sides of a key draw.
func (k *key) domain() float64 {
	from, to, widest, base := 1.0, 1.0, 1.0, mostRows
	for _, t := range k.terms {
		from, to, widest, base = from*t.fromDistinct, to*t.toDistinct, max(widest, t.fromDistinct, t.toDistinct), min(base, t.base)
	}
	// Several columns together are mostly the smaller table's key.
	return max(widest, min(max(from, to), base))
}

// present returns how many values of a key are in some of the rows of its source.
func (k *key) present(rows float64) float64 {
	values := 1.0
	for _, t := range k.terms {
		values = min(values*t.fromDistinct, k.domain())
	}
	if k.from.table == nil {
		return max(min(values, rows), 1)
	}
	// A value is left if any of its rows is.
	all := k.from.total()
	return max(values*(1-math.Pow(1-min(rows/all, 1), max(all/values, 1))), 1)
}

// estimate fills in a draft's selectivities and rows.
func (s *splitter) estimate(d *draft) {
	for _, l := range slices.Concat(d.leaves, d.inputs) {
		l.selectivity = s.selectivityOfAll(l.filters)
	}
	rows := 1.0
	for _, p := range d.predicates {
		if p.on == nil && len(p.keys) > 0 {
			p.selectivity = min(max(p.boost, 1)/p.keys[0].domain(), 1)
		} else if p.undoes != nil {
			p.selectivity = 1 / cmp.Or(p.undoes.selectivity, 1)
		}
	}
	for _, l := range d.leaves {
		if l.attach != nil {
			l.attach.fanout = cmp.Or(l.attach.fanout, d.fanout(l))
			rows *= l.attach.fanout
		} else {
			rows *= l.rows()
		}
		for _, p := range d.predicates {
			// Each predicate as soon as its leaves are in, so that the product stays in range.
			if slices.Contains(p.leaves, l) && !slices.ContainsFunc(p.leaves, func(o *leaf) bool { return slices.Index(d.leaves, o) > slices.Index(d.leaves, l) }) {
				rows *= p.selectivity
			}
		}
		rows = min(rows, mostRows)
	}
	if len(d.leaves) == 0 {
		rows = unknownRows
		for _, l := range d.inputs {
			rows += l.rows()
		}
	}
	d.rows, d.finish = s.finishRows(d, max(rows, 1))
	d.rows = cmp.Or(d.known, d.rows)
}

// fanout returns by how much an attached leaf multiplies the rows that it joins.
func (b *block) fanout(l *leaf) float64 {
	matches, found := 1.0, unknownShare
	for _, p := range b.predicates {
		for _, k := range p.keys {
			if p.on == l && k.to == l {
				back := key{from: l, to: k.from}
				for _, t := range k.terms {
					back.terms = append(back.terms, &keyTerm{fromDistinct: t.toDistinct, toDistinct: t.fromDistinct, base: t.base})
				}
				matches, found = l.rows()/k.domain(), min(back.present(l.rows())/k.domain(), 1)
			}
		}
	}
	switch l.attach.join {
	case "LEFT":
		return max(matches, 1)
	case "ANTI":
		return max(1-found, likeShare)
	}
	return found
}

// finishRows returns the rows that a top makes of those it reads, and what it does.
func (s *splitter) finishRows(d *draft, rows float64) (float64, string) {
	q := d.tree
	var does []string
	groups := func(terms []*sqltree.Node) float64 {
		count := 1.0
		for _, term := range terms {
			if !s.binder.Calls(term, sqltree.Aggregate) {
				count = min(count*d.wrap.distinct(selected(q, term, true)), mostRows)
			}
		}
		return min(count, rows)
	}
	if d.wrap != nil {
		rows *= math.Pow(unknownShare, float64(len(sqltree.Conjuncts(q.Get("where_clause")))))
		for i, item := range q.Items("select_list") {
			if c := s.columnOf(d.wrap.value(item)); c != nil && i < len(d.columns) {
				d.columns[i].Distinct = c.Distinct
			}
		}
	} else if len(d.leaves) == 0 {
		does = append(does, "run whole")
	}
	switch {
	case sqltree.GroupsByAll(q):
		rows, does = groups(q.Items("select_list")), append(does, "aggregate")
	case sqltree.IsGrouped(q) || d.merged || s.binder.Calls(q.Get("select_list"), sqltree.Aggregate):
		rows, does = groups(q.Items("group_expressions")), append(does, "aggregate")
	case sqltree.Modifier(q, "DISTINCT_MODIFIER") != nil:
		rows, does = groups(q.Items("select_list")), append(does, "distinct")
	}
	if q.Get("having") != nil || q.Get("qualify") != nil {
		rows *= havingShare
	}
	if s.binder.Calls(q.With("from_table", nil), sqltree.Window) {
		does = append(does, "window")
	}
	if sqltree.Modifier(q, "ORDER_MODIFIER") != nil {
		does = append(does, "sort")
	}
	if limit, ok := limitOf(q); ok {
		rows, does = min(rows, float64(limit)), append(does, "limit")
	}
	return max(rows, 1), strings.Join(does, ", ")
}

// value returns an expression of the top in terms of leaves' columns, as far as
// an estimate needs: a name that means something else is taken for the column.
func (w *wrap) value(expr *sqltree.Node) *sqltree.Node {
	return sqltree.Rewrite(expr, func(n *sqltree.Node) *sqltree.Node {
		for _, f := range w.fields {
			if names := n.Names(); len(names) > 0 && sqltree.Same(names[len(names)-1], w.names[f]) {
				return f.expr
			}
		}
		return n
	})
}

// distinct returns the values of an expression of the top. A top that runs whole has no wrap.
func (w *wrap) distinct(expr *sqltree.Node) float64 {
	if w == nil {
		return unknownValues
	}
	value := w.value(expr)
	if c := w.columnOf(value); c != nil {
		return min(c.values(), c.leaf.rows())
	}
	return min(w.splitter.distinct(value), unknownValues)
}

func (w *wrap) width(expr *sqltree.Node) (bytes float64) {
	for _, c := range w.columnsIn(w.value(expr)) {
		bytes += c.width()
	}
	return bytes
}
