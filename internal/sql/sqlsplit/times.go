package sqlsplit

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// A stream's log can skip the events outside a range of time. So each filter of a stream's leaf
// that compares a time with constants gives the SQL of such a range, which the site works
// out at each run, by that run's clock. The filter still runs, so a range may be too wide.

// dateMargin widens a bound that holds only to the day, or in an unknown zone. It covers a day and two zones' offsets.
const dateMargin = 3 * 24 * time.Hour

var timeTypes = []string{"DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"}

// timeRange holds every value of a column for which a filter is true.
type timeRange struct {
	// column is the table's name for it.
	column string
	// since and until are BIGINT expressions of microseconds, never NULL, and until is outside the range.
	since, until string
}

// timesSQL returns the value of [Scan.Times] for the ranges that all hold of a shard's events.
func timesSQL(ranges []timeRange) string {
	if len(ranges) == 0 {
		return ""
	}
	var since, until []string
	for _, r := range ranges {
		since, until = append(since, r.since), append(until, r.until)
	}
	return fmt.Sprintf("SELECT greatest(%s), least(%s)", strings.Join(since, ", "), strings.Join(until, ", "))
}

// noteTimes finds the ranges of each of a leaf's filters, and has them printed.
func (a *assembler) noteTimes(l *leaf, out *dialect.Printer) {
	l.times = make([][]timeRange, len(l.filters))
	if l.table == nil || !l.table.IsStream() {
		return
	}
	for i, f := range l.filters {
		var found []timeBounds
		for _, c := range a.columns.in(f) {
			declared, ok := c.declared()
			if !ok || !isEventTime(l.table, declared.Name) {
				continue
			}
			if b := (&bounder{a.binder, a.columns, c}).of(f); b != (timeBounds{}) {
				found = append(found, b)
				l.times[i] = append(l.times[i], timeRange{column: declared.Name})
			}
		}
		for j, b := range found {
			out.Expr(orElse(b.since, math.MinInt64), &l.times[i][j].since)
			out.Expr(orElse(b.until, math.MaxInt64), &l.times[i][j].until)
		}
	}
}

// isEventTime reports whether a column has the time of some shard's events.
func isEventTime(t *catalog.Table, column string) bool {
	return slices.ContainsFunc(t.Parts, func(p *catalog.Part) bool { return t.IsTimeAt(p.Copies[0].Shard, column) })
}

// timeBounds are those of a timeRange as trees. A nil one is open.
type timeBounds struct{ since, until *sqltree.Node }

// bounder finds the bounds that conditions put on one column.
type bounder struct {
	binder  *dialect.Binder
	columns *columnIndex
	column  *column
}

func (b *bounder) of(term *sqltree.Node) timeBounds {
	switch term.Class() {
	case "CONJUNCTION":
		var since, until []*sqltree.Node
		for _, child := range term.Items("children") {
			inner := b.of(child)
			since, until = append(since, inner.since), append(until, inner.until)
		}
		if term.Type() == "CONJUNCTION_AND" {
			return timeBounds{tightest("greatest", since), tightest("least", until)}
		}
		return timeBounds{loosest("least", since), loosest("greatest", until)}
	case "BETWEEN":
		input, lower, upper := term.Get("input"), term.Get("lower"), term.Get("upper")
		if c := b.comparison(input, lower, upper); c != nil && term.Type() == "COMPARE_BETWEEN" {
			return timeBounds{c.since(lower, 0), c.until(upper, 1)}
		}
	case "COMPARISON":
		left, right := term.Get("left"), term.Get("right")
		if c := b.comparison(left, right); c != nil {
			return c.bounds(term.Type(), right)
		}
		if c := b.comparison(right, left); c != nil {
			return c.bounds(mirrored[term.Type()], left)
		}
	}
	return timeBounds{}
}

// mirrored has the comparison that holds when the sides change places.
var mirrored = map[string]string{
	"COMPARE_EQUAL":    "COMPARE_EQUAL",
	"COMPARE_LESSTHAN": "COMPARE_GREATERTHAN", "COMPARE_LESSTHANOREQUALTO": "COMPARE_GREATERTHANOREQUALTO",
	"COMPARE_GREATERTHAN": "COMPARE_LESSTHAN", "COMPARE_GREATERTHANOREQUALTO": "COMPARE_LESSTHANOREQUALTO",
}

// tightest combines bounds that all hold.
func tightest(function string, all []*sqltree.Node) *sqltree.Node {
	all = slices.DeleteFunc(all, func(n *sqltree.Node) bool { return n == nil })
	if len(all) == 0 {
		return nil
	}
	return loosest(function, all)
}

// loosest combines bounds of which one holds.
func loosest(function string, all []*sqltree.Node) *sqltree.Node {
	if slices.Contains(all, nil) {
		return nil
	}
	if len(all) == 1 {
		return all[0]
	}
	return sqltree.Call(function, all...)
}

// comparison is how DuckDB compares the column with some constants.
type comparison struct {
	// typ is the one that all are cast to.
	typ string
	// margin is how far, in microseconds, an event's time may be from the value that is compared.
	margin int64
}

// comparison returns nil unless the value is the column, its instant in UTC or its date, and the others are constant.
func (b *bounder) comparison(value *sqltree.Node, constants ...*sqltree.Node) *comparison {
	inner, isDate := value, value.Class() == "CAST" && sqltree.Same(value.Text("type_expr", "type_name"), "DATE")
	if isDate {
		inner = value.Get("child")
	} else if utc := resolve.FromUTC(value); utc != nil {
		inner = utc
	}
	all := sqltree.List(constants...)
	if b.columns.of(inner) != b.column || len(b.columns.in(all)) > 0 || b.binder.Calls(all, ^sqltree.Clock) ||
		all.Contains(func(n *sqltree.Node) bool { return n.Class() == "SUBQUERY" }) || !slices.Contains(timeTypes, b.column.Type) {
		return nil
	}
	value = sqltree.Replace(value, inner, sqltree.Cast(sqltree.Null(), b.column.Type))
	types := b.binder.Columns(sqltree.Select(nil, value.As("own"), sqltree.Coalesce(append([]*sqltree.Node{value}, constants...)...).As("common")))
	if types == nil || !slices.Contains(timeTypes, types[1].Type) {
		return nil
	}
	c := &comparison{typ: types[1].Type}
	if isDate || b.column.Type == "DATE" || c.typ != types[0].Type {
		c.margin = dateMargin.Microseconds()
	}
	return c
}

func (c *comparison) bounds(operator string, constant *sqltree.Node) timeBounds {
	switch operator {
	case "COMPARE_EQUAL":
		return timeBounds{c.since(constant, 0), c.until(constant, 1)}
	case "COMPARE_GREATERTHAN":
		return timeBounds{since: c.since(constant, 1)}
	case "COMPARE_GREATERTHANOREQUALTO":
		return timeBounds{since: c.since(constant, 0)}
	case "COMPARE_LESSTHAN":
		return timeBounds{until: c.until(constant, 0)}
	case "COMPARE_LESSTHANOREQUALTO":
		return timeBounds{until: c.until(constant, 1)}
	}
	return timeBounds{}
}

func (c *comparison) since(constant *sqltree.Node, plus int64) *sqltree.Node {
	return c.micros(constant, plus-c.margin, math.MinInt64)
}

func (c *comparison) until(constant *sqltree.Node, plus int64) *sqltree.Node {
	return c.micros(constant, plus+c.margin, math.MaxInt64)
}

// micros returns a constant's microseconds, and some more. One that is NULL or infinite, or that fails, leaves the range open.
func (c *comparison) micros(constant *sqltree.Node, plus, open int64) *sqltree.Node {
	value := sqltree.Call("epoch_us", sqltree.Cast(constant.As(""), c.typ))
	if plus != 0 {
		value = sqltree.Call("add", value, bigint(plus))
	}
	return sqltree.Coalesce(sqltree.Try(value), bigint(open))
}

func orElse(bound *sqltree.Node, open int64) *sqltree.Node {
	if bound == nil {
		return bigint(open)
	}
	return bound
}

func bigint(n int64) *sqltree.Node {
	return sqltree.Cast(sqltree.Text(strconv.FormatInt(n, 10)), "BIGINT")
}
