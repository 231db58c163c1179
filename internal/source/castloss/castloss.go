// Package castloss writes the SQL that finds values which a cast would change.
//
// DuckDB rounds, drops zones and makes parts NULL with no error. A table's owner may not
// mean that, so a load checks each cast, and queries of the column are warned or refused.
package castloss

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// Loss is one way in which DuckDB's cast changes a value without an error.
type Loss struct {
	// predicate is said of the column. Any %s in remedy is the key of its type.
	predicate, remedy string
	unusable          bool
	// test returns the condition under which a value that is not nested suffers it, or "" if none can.
	test func(value string, from, to sqltype.Type) string
}

// Declared are the losses of a cast to a declared type. To round is what an owner may
// want of a DECIMAL or a DATE, so the asker is only told of that.
var Declared = []Loss{
	{"has times with an offset or a zone, which its declared type would drop", `set %s = "TIMESTAMPTZ", or "TIMETZ" for times of day`, true, dropsZone},
	{"names a zone by letters that do not tell its offset", `save it with offsets, or set %s = "VARCHAR"`, true, guessesZone},
	{"has values that its declared type would change", "mend them, or change %s", true, changesInteger},
	{"has values that its declared type cannot hold", "mend them, or change %s", true, becomesNull},
	{"has values that its declared type rounds or cuts short", "change %s to one that holds them", false, roundsOff},
}

// The losses of giving one type to a column that has several in its files.
var (
	UnitedKinds    = Loss{"has other types in some files, which cannot be compared", "save them alike, or set %s if some are text", true, changesKind}
	UnitedRounding = Loss{"has values that are rounded to suit the type of other files", "save them alike", false, roundsOff}
)

// Check is a condition on a row, and the warning that any row which meets it raises.
type Check struct {
	tabular.Warning
	Condition string
}

// Checks returns the checks of the losses that a column's cast can have. value is the SQL for the column.
func Checks(losses []Loss, column, value, from, to string) (checks []Check) {
	for _, l := range losses {
		if condition := l.within(value, sqltype.Of(from), sqltype.Of(to)); condition != "" {
			checks = append(checks, Check{tabular.ColumnWarning(column, l.predicate, l.remedy, l.unusable), condition})
		}
	}
	return checks
}

// Note returns the check's warning for the owner, after the place of a row that met it.
func (c Check) Note(place string) tabular.Note {
	return tabular.Note{Warning: c.Warning, Detail: place + c.Cause + "; " + c.Remedy}
}

// within returns the condition under which any part of a value suffers the loss, or "" if none can.
func (l Loss) within(value string, from, to sqltype.Type) string {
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

// HasZone reports whether any part of a type is a time with a zone.
func HasZone(typ string) bool { return sqltype.Of(typ).Has(zonedTimestamp, zonedTime) }
