package sqlsplit

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// estimator guesses the sizes of resolved expressions, leaves and blocks. Adverts have
// only rounded counts, so it starts from those and from the customary guess for each
// form of condition. No guess looks at the value of a secret.
type estimator struct {
	binder  *dialect.Binder
	columns *columnIndex
}

const (
	// unblur turns a count that was rounded up to a power of two into the middle of its range.
	unblur = 0.75

	// These are the shares of rows that pass each form of condition.
	rangeShare   = 1.0 / 3
	betweenShare = 0.1
	likeShare    = 0.1
	nullShare    = 0.05
	havingShare  = 0.25
	unknownShare = 0.5
	// unknownRows is for a query of no table, and unknownValues for a computed key.
	unknownRows   = 100
	unknownValues = 200
	// integerWidth is the bytes on the wire of an integer or a date.
	integerWidth = 2.5
	// repeatedRows is the fewest rows over which a dictionary is spread.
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

// rows returns the rows of an assembled leaf after its filters.
func (l *leaf) rows() float64 { return max(l.total()*l.selectivity, 1) }

// filteredRows returns the rows of a draft's leaf after the filters that it has so far.
func (e *estimator) filteredRows(l *leaf) float64 { return l.total() * e.selectivityOfAll(l.filters) }

// shardGroups returns the rows that a leaf yields if each shard groups by some columns, and has every value of each.
func (l *leaf) shardGroups(columns []*column) float64 {
	groups := float64(len(l.shards()))
	for _, c := range columns {
		groups = min(groups*c.values(), mostRows)
	}
	return groups
}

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
func (e *estimator) distinct(expr *sqltree.Node) float64 {
	values := 1.0
	for _, c := range e.columns.in(expr) {
		values = min(values*c.values(), mostRows)
	}
	return min(values, valuesByForm(expr))
}

// dateParts are the values that each part of a date takes. Data seldom spans more years.
var dateParts = map[string]float64{
	"year": 8, "quarter": 4, "month": 12, "monthname": 12, "week": 53, "day": 31,
	"dayofweek": 7, "dayname": 7, "dow": 7, "isodow": 7, "hour": 24, "minute": 60,
}

// dateSpans are the values of a date that is truncated to each part, over a few years.
var dateSpans = map[string]float64{"year": 4, "quarter": 12, "month": 36, "week": 150, "day": 1000}

// valuesByForm bounds the values of an expression by its form alone.
func valuesByForm(expr *sqltree.Node) float64 {
	name, args := expr.Function(), expr.Args()
	switch {
	case expr.Class() == "COMPARISON" || expr.Class() == "BETWEEN" || expr.Class() == "CONJUNCTION":
		return 2
	case expr.Class() == "CASE" && !slices.ContainsFunc(expr.Items("case_checks"), func(c *sqltree.Node) bool { return c.Get("then_expr").Class() != "CONSTANT" }):
		return float64(len(expr.Items("case_checks")) + 1)
	case slices.ContainsFunc(args, secret.Is): // Its value must not shape the plan.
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

// keyWidth returns the bytes of one value of an expression in a key filter.
func (e *estimator) keyWidth(expr *sqltree.Node) (bytes float64) {
	for _, c := range e.columns.in(expr) {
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
func (e *estimator) selectivity(term *sqltree.Node) float64 {
	children := term.Items("children")
	oneOf := func(expr *sqltree.Node) float64 {
		if e.columns.of(expr) == nil && len(e.columns.in(expr)) > 0 {
			return 1 / min(e.distinct(expr), unknownValues/10)
		}
		return 1 / e.distinct(expr)
	}
	switch term.Type() {
	case "CONJUNCTION_AND":
		return e.selectivityOfAll(children)
	case "CONJUNCTION_OR":
		miss := 1.0
		for _, child := range children {
			miss *= 1 - e.selectivity(child)
		}
		return 1 - miss
	case "OPERATOR_COALESCE", "OPERATOR_TRY":
		return e.selectivity(children[0])
	case "OPERATOR_NOT":
		return max(1-e.selectivity(children[0]), nullShare)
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

// bounds are the comparisons of which two make a range.
var bounds = []string{"COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO", "COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO"}

// selectivityOfAll returns the share of rows for which all the terms hold.
func (e *estimator) selectivityOfAll(terms []*sqltree.Node) float64 {
	share := 1.0
	var bounded []*column
	for _, term := range terms {
		columns := e.columns.in(term)
		isBound := len(columns) == 1 && slices.Contains(bounds, term.Type())
		switch {
		case e.columns.onlyNode(term): // it has already taken its shards away
		case isBound && slices.Contains(bounded, columns[0]):
			share *= betweenShare / rangeShare
		case isBound:
			share *= rangeShare
			bounded = append(bounded, columns[0])
		default:
			share *= e.selectivity(term)
		}
	}
	return share
}

// referenceSlack is by how much rounding and sharding can inflate a count of values.
const referenceSlack = 8

// matched returns the values on the two sides of an equality. One side that is
// its table's key most likely holds every value of the other.
func (e *estimator) matched(a, b *sqltree.Node) (float64, float64) {
	sides, values := [2]*column{e.columns.of(a), e.columns.of(b)}, [2]float64{e.distinct(a), e.distinct(b)}
	keyed := math.Inf(1)
	for i, c := range sides {
		if c != nil && 2*values[i] >= c.baseRows && values[1-i] <= referenceSlack*c.baseRows {
			values[i], keyed = c.baseRows, min(keyed, c.baseRows)
		}
	}
	return min(values[0], keyed), min(values[1], keyed)
}

// domain returns the values from which both sides of a key draw.
func (k *keyFilter) domain() float64 {
	from, to, widest, base := 1.0, 1.0, 1.0, mostRows
	for _, t := range k.terms {
		from *= t.fromDistinct
		to *= t.toDistinct
		widest = max(widest, t.fromDistinct, t.toDistinct)
		base = min(base, t.baseRows)
	}
	// Several columns together are mostly the smaller table's key.
	return max(widest, min(max(from, to), base))
}

// present returns how many values of a key are in some of the rows of its source.
func (k *keyFilter) present(rows float64) float64 {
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
