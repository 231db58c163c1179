package castloss

import (
	"fmt"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// Each test here returns the SQL condition under which a value suffers one loss, or "" if none of its type can.

const (
	zonedTimestamp = "TIMESTAMP WITH TIME ZONE"
	zonedTime      = "TIME WITH TIME ZONE"
	// clockEnd matches the last of a time's digits, which its zone follows.
	clockEnd = `:\d\d(\.\d+)?\s*`
)

var (
	integerKinds  = []string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT", "BIGNUM"}
	zonelessKinds = []string{"DATE", "TIME", "TIME_NS", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"}
	// secondPlaces is how many digits of a second's fraction each type keeps.
	secondPlaces = map[string]int{"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP": 6, zonedTimestamp: 6, "TIME": 6, zonedTime: 6, "TIMESTAMP_NS": 9, "TIME_NS": 9}
)

// matches returns the condition that a value's text matches a pattern.
func matches(value, pattern string) string {
	return fmt.Sprintf("regexp_matches(CAST(%s AS VARCHAR), %s)", value, sqltree.Literal(pattern))
}

// hasPoint is far quicker than a pattern, which it spares most values.
func hasPoint(value string) string { return fmt.Sprintf("contains(CAST(%s AS VARCHAR), '.')", value) }

func notUTC(value string) string { return " AND NOT " + matches(value, `(?i)\d\s*(Z|UTC|GMT)\s*$`) }

func dropsZone(value string, from, to sqltype.Type) string {
	switch {
	case !to.Is(zonelessKinds...) || from.Is(zonelessKinds...):
		return ""
	// Such a cast gives the time on the clock of whoever asks.
	case from.Is(zonedTimestamp):
		return value + " IS NOT NULL"
	}
	return matches(value, clockEnd+`([-+][0:]*[1-9]|[A-Za-z])`) + notUTC(value)
}

func guessesZone(value string, from, to sqltype.Type) string {
	if !to.Is(zonedTimestamp, zonedTime) || !from.Is("VARCHAR") {
		return ""
	}
	return matches(value, clockEnd+`[A-Za-z]{2,5}\s*$`) + notUTC(value)
}

func changesInteger(value string, from, to sqltype.Type) string {
	switch {
	case to.Is("BOOLEAN"):
		return fmt.Sprintf("TRY_CAST(%s AS DOUBLE) NOT IN (0, 1)", value)
	case to.Is(integerKinds...) && !from.Is(integerKinds...):
		return hasMorePlaces(value, to)
	}
	return ""
}

// becomesNull is for the parts of a nested value, since TRY_CAST makes only those NULL that fail.
func becomesNull(value string, from, to sqltype.Type) string {
	if !from.Is("VARCHAR") || to.Is("JSON", "BLOB", "VARIANT") {
		return ""
	}
	return fmt.Sprintf("%s IS NOT NULL AND TRY_CAST(%[1]s AS %s) IS NULL", value, to)
}

func roundsOff(value string, from, to sqltype.Type) string {
	places, hasSeconds := secondPlaces[to.Kind]
	finer := fmt.Sprintf(`:\d\d\.\d{%d}\d*[1-9]`, places)
	switch {
	case to.Is(sqltype.Decimal) && !from.Is(integerKinds...):
		return hasMorePlaces(value, to)
	case to.Is("FLOAT"):
		return fmt.Sprintf("%s AND CAST(TRY_CAST(%s AS FLOAT) AS DOUBLE) <> TRY_CAST(%[2]s AS DOUBLE)", printsOtherwise(value, to), value)
	case to.Is("DOUBLE"):
		return fmt.Sprintf("CASE WHEN %s THEN TRY_CAST(TRY_CAST(%s AS DOUBLE) AS HUGEINT) <> TRY_CAST(%[2]s AS HUGEINT) END", matches(value, `^[-+]?\d{16,}$`), value)
	case from.Is("DATE") && !to.Is("TIME", "TIME_NS", zonedTime):
		return ""
	case to.Is("DATE"):
		return matches(value, `\d[ T][0:.]*[1-9]`)
	case to.Is("TIME", "TIME_NS", zonedTime):
		return matches(value, finer+`|^\s*\d+[-/]`)
	case hasSeconds:
		return fmt.Sprintf("CASE WHEN %s THEN %s END", hasPoint(value), matches(value, finer))
	}
	return ""
}

// hasMorePlaces returns the condition that a number has digits past those of an exact type.
func hasMorePlaces(value string, to sqltype.Type) string {
	text := fmt.Sprintf("CAST(%s AS VARCHAR)", value)
	return fmt.Sprintf("CASE WHEN contains(%s, 'e') OR contains(%[1]s, 'E') THEN %s WHEN %s THEN strlen(rtrim(%[1]s, '0 ')) - instr(%[1]s, '.') > %[4]d END",
		text, printsOtherwise(value, to), hasPoint(value), to.Scale)
}

// printsOtherwise returns the condition that a number reads as another once it is cast.
func printsOtherwise(value string, to sqltype.Type) string {
	return fmt.Sprintf("TRY_CAST(CAST(TRY_CAST(%s AS %s) AS VARCHAR) AS DOUBLE) <> TRY_CAST(%[1]s AS DOUBLE)", value, to)
}

func changesKind(value string, from, to sqltype.Type) string {
	texts := []string{"VARCHAR", "BLOB", "JSON"}
	if to.Is(texts...) && !from.Is(texts...) || to.Is(zonedTimestamp, zonedTime) {
		return value + " IS NOT NULL"
	}
	return ""
}
