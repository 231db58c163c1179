package release

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sqltree"
)

// Name returns that of a measure's column among the cells.
func (a Aggregate) Name() string { return a.String() + " of the cell" }

var (
	integer = regexp.MustCompile(`^(BOOLEAN|U?(TINYINT|SMALLINT|INTEGER|BIGINT)|HUGEINT)$`)
	decimal = regexp.MustCompile(`^DECIMAL\(\d+,(\d+)\)$`)
)

// Type returns that of a measure of a column with the given type, as DuckDB has
// it. It reports false for the sum of what is no number.
func (a Aggregate) Type(column string) (string, bool) {
	switch {
	case a.Function == "count":
		return "BIGINT", true
	case a.Function != "sum":
		return column, true
	case integer.MatchString(column):
		return "HUGEINT", true
	case decimal.MatchString(column):
		return decimal.ReplaceAllString(column, "DECIMAL(38,$1)"), true
	}
	return "DOUBLE", column == "DOUBLE" || column == "FLOAT"
}

// OfRow returns SQL for the measure of a cell that is one row, in which the column has the value.
func (a Aggregate) OfRow(value string) string {
	switch {
	case a == Rows:
		return "1"
	case a.Function == "count":
		return "(" + value + " IS NOT NULL)"
	}
	return value
}

// Cells returns the query that makes the rule's cells from a table. They come in
// the order of their keys, which the dropped ones cannot sway.
func (r Rule) Cells(table string) string {
	var keys, list, enough []string
	for _, column := range sorted(r.By) {
		keys = append(keys, sqltree.Ident(column))
	}
	for _, m := range r.Measures() {
		argument := "*"
		if m != Rows {
			argument = sqltree.Ident(m.Column)
		}
		list = append(list, fmt.Sprintf("%s(%s) AS %s", m.Function, argument, sqltree.Ident(m.Name())))
		// A large cell may have only one value in a column.
		enough = append(enough, fmt.Sprintf("count(%s) >= %d", argument, r.MinRows))
	}
	return fmt.Sprintf("SELECT %s FROM %s GROUP BY (%s) HAVING %s ORDER BY ALL",
		strings.Join(slices.Concat(keys, list), ", "), sqltree.Ident(table), strings.Join(keys, ", "), strings.Join(enough, " AND "))
}
