package release

import (
	"fmt"

	"github.com/edged/edged/internal/sql/sqltype"
)

// Name returns the name of a measure's column among the cells.
func (a Aggregate) Name() string { return a.String() + " of the cell" }

// Type returns the type of a measure of a column with the given type, as DuckDB has
// it. It reports false for the sum of what is no number.
func (a Aggregate) Type(column string) (string, bool) {
	switch t := sqltype.Of(column); {
	case a.Function == "count":
		return "BIGINT", true
	case a.Function != "sum":
		return column, true
	case fitsHugeint(t) || t.Is("BOOLEAN"):
		return "HUGEINT", true
	case t.Is(sqltype.Decimal):
		return fmt.Sprintf("DECIMAL(38,%d)", t.Scale), true
	}
	return "DOUBLE", column == "DOUBLE" || column == "FLOAT"
}

func fitsHugeint(t sqltype.Type) bool { return t.IsInteger() && !t.Is("UHUGEINT") }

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
