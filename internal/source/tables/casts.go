package tables

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// loss is one way in which DuckDB's cast changes a value without an error.
type loss struct {
	// predicate is said of the column. Any %s in remedy is the key of its type.
	predicate, remedy string
	unusable          bool
	// test returns the condition under which a value that is not nested suffers it, or "" if none can.
	test func(value string, from, to sqltype.Type) string
}

// declaredLosses are those of a cast to a declared type. To round is what an owner may
// want of a DECIMAL or a DATE, so the asker is only told of that.
var declaredLosses = []loss{
	{"has times with an offset or a zone, which its declared type would drop", `set %s = "TIMESTAMPTZ", or "TIMETZ" for times of day`, true, dropsZone},
	{"names a zone by letters that do not tell its offset", `save it with offsets, or set %s = "VARCHAR"`, true, guessesZone},
	{"has values that its declared type would change", "mend them, or change %s", true, changesWhole},
	{"has values that its declared type cannot hold", "mend them, or change %s", true, becomesNull},
	{"has values that its declared type rounds or cuts short", "change %s to one that holds them", false, roundsOff},
}

// The losses of giving one type to a column that has several in its files.
var (
	unitedKinds    = loss{"has other types in some files, which cannot be compared", "save them alike, or set %s if some are text", true, changesKind}
	unitedRounding = loss{"has values that are rounded to suit the type of other files", "save them alike", false, roundsOff}
)

// castCheck is a condition on a row, and the doubt that any row which meets it raises.
type castCheck struct {
	tabular.Warning
	condition string
}

// castChecks returns the checks of the losses that a column's cast can have.
func castChecks(losses []loss, column, value, from, to string) (checks []castCheck) {
	for _, l := range losses {
		if condition := l.within(value, sqltype.Of(from), sqltype.Of(to)); condition != "" {
			checks = append(checks, castCheck{tabular.ColumnWarning(column, l.predicate, l.remedy, l.unusable), condition})
		}
	}
	return checks
}

// note returns the check's doubt for the owner, after the place of a row that met it.
func (c castCheck) note(place string) tabular.Note {
	return tabular.Note{Warning: c.Warning, Detail: place + c.Cause + "; " + c.Remedy}
}

// within returns the condition under which any part of a value suffers the loss, or "" if none can.
func (l loss) within(value string, from, to sqltype.Type) string {
	if from.String() == to.String() {
		return ""
	}
	if !to.Nested() {
		return l.test(value, from, to)
	}
	if from.Kind != to.Kind {
		from = ofTexts(to)
		value = fmt.Sprintf("TRY_CAST(%s AS %s)", value, from)
	}
	var conditions []string
	each := func(list string, member int) {
		if condition := l.within("item", from.Members[member].Type, to.Members[member].Type); condition != "" {
			conditions = append(conditions, fmt.Sprintf("list_contains(list_transform(%s, lambda item: %s), true)", list, condition))
		}
	}
	switch to.Kind {
	case sqltype.List, sqltype.Array:
		each(value, 0)
	case sqltype.Map:
		each("map_keys("+value+")", 0)
		each("map_values("+value+")", 1)
	case sqltype.Struct:
		for _, m := range from.Members {
			if i := slices.IndexFunc(to.Members, func(o sqltype.Member) bool { return sqltree.Same(o.Name, m.Name) }); i >= 0 {
				conditions = append(conditions, l.within(fmt.Sprintf("struct_extract(%s, %s)", value, sqltree.Literal(m.Name)), m.Type, to.Members[i].Type))
			}
		}
	}
	return strings.Join(slices.DeleteFunc(conditions, func(c string) bool { return c == "" }), " OR ")
}

// ofTexts returns a type of the same structure that holds only text.
func ofTexts(t sqltype.Type) sqltype.Type {
	if !t.Nested() {
		return sqltype.Of("VARCHAR")
	}
	t.Members = slices.Clone(t.Members)
	for i, m := range t.Members {
		t.Members[i].Type = ofTexts(m.Type)
	}
	return t
}

const (
	zonedTimestamp = "TIMESTAMP WITH TIME ZONE"
	zonedTime      = "TIME WITH TIME ZONE"
	// clockEnd matches the last of a time's digits, which its zone follows.
	clockEnd = `:\d\d(\.\d+)?\s*`
)

var (
	wholeKinds    = []string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT", "BIGNUM"}
	zonelessKinds = []string{"DATE", "TIME", "TIME_NS", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"}
	// secondPlaces is how many digits of a second's fraction each type keeps.
	secondPlaces = map[string]int{"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP": 6, zonedTimestamp: 6, "TIME": 6, zonedTime: 6, "TIMESTAMP_NS": 9, "TIME_NS": 9}
)

// spelled returns the condition that a value's text matches a pattern.
func spelled(value, pattern string) string {
	return fmt.Sprintf("regexp_matches(CAST(%s AS VARCHAR), %s)", value, sqltree.Literal(pattern))
}

// hasPoint is far quicker than a pattern, which it spares most values.
func hasPoint(value string) string { return fmt.Sprintf("contains(CAST(%s AS VARCHAR), '.')", value) }

func notUTC(value string) string { return " AND NOT " + spelled(value, `(?i)\d\s*(Z|UTC|GMT)\s*$`) }

func dropsZone(value string, from, to sqltype.Type) string {
	switch {
	case !to.Is(zonelessKinds...) || from.Is(zonelessKinds...):
		return ""
	// Such a cast gives the time on the clock of whoever asks.
	case from.Is(zonedTimestamp):
		return value + " IS NOT NULL"
	}
	return spelled(value, clockEnd+`([-+][0:]*[1-9]|[A-Za-z])`) + notUTC(value)
}

func guessesZone(value string, from, to sqltype.Type) string {
	if !to.Is(zonedTimestamp, zonedTime) || !from.Is("VARCHAR") {
		return ""
	}
	return spelled(value, clockEnd+`[A-Za-z]{2,5}\s*$`) + notUTC(value)
}

func changesWhole(value string, from, to sqltype.Type) string {
	switch {
	case to.Is("BOOLEAN"):
		return fmt.Sprintf("TRY_CAST(%s AS DOUBLE) NOT IN (0, 1)", value)
	case to.Is(wholeKinds...) && !from.Is(wholeKinds...):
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
	case to.Is(sqltype.Decimal) && !from.Is(wholeKinds...):
		return hasMorePlaces(value, to)
	case to.Is("FLOAT"):
		return fmt.Sprintf("%s AND CAST(TRY_CAST(%s AS FLOAT) AS DOUBLE) <> TRY_CAST(%[2]s AS DOUBLE)", printsOtherwise(value, to), value)
	case to.Is("DOUBLE"):
		return fmt.Sprintf("CASE WHEN %s THEN TRY_CAST(TRY_CAST(%s AS DOUBLE) AS HUGEINT) <> TRY_CAST(%[2]s AS HUGEINT) END", spelled(value, `^[-+]?\d{16,}$`), value)
	case from.Is("DATE") && !to.Is("TIME", "TIME_NS", zonedTime):
		return ""
	case to.Is("DATE"):
		return spelled(value, `\d[ T][0:.]*[1-9]`)
	case to.Is("TIME", "TIME_NS", zonedTime):
		return spelled(value, finer+`|^\s*\d+[-/]`)
	case hasSeconds:
		return fmt.Sprintf("CASE WHEN %s THEN %s END", hasPoint(value), spelled(value, finer))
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
