package release

import "regexp"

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
