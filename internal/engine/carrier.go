package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// A value that Parquet would change travels in another type, its carrier. Only the
// parts at fault are replaced, since the text of a nested value does not always read back.
//
// Unless a type has a union, a variant or a tuple, a plain cast restores it. Standing queries'
// checkpoints rely on that: some hold such values whole as text, which the same cast reads.

var varchar = sqltype.Type{Kind: "VARCHAR"}

// travelsAsText reports whether Parquet would round a type or cannot hold it, while its text is exact.
func travelsAsText(t sqltype.Type) bool {
	return t.Is("HUGEINT", "UHUGEINT", "INTERVAL", "TIME WITH TIME ZONE") || t.Is(sqltype.Struct) && len(t.Members) == 0
}

// needsRebuilding reports whether a cast cannot restore a type, so that it travels part by part.
func needsRebuilding(t sqltype.Type) bool {
	return t.Has(sqltype.Union, sqltype.Variant, sqltype.Tuple)
}

// carry returns the SQL for a value in its carrier.
func carry(value string, t sqltype.Type) string {
	switch {
	case !needsRebuilding(t):
		if !t.Contains(travelsAsText) {
			return value
		}
		return cast(value, t.Replaced(func(part sqltype.Type) (sqltype.Type, bool) { return varchar, travelsAsText(part) }))
	case t.Is(sqltype.Variant):
		return carryVariant(value)
	case t.Is(sqltype.Map):
		return carry("map_entries("+value+")", entriesOf(t))
	case t.Is(sqltype.List, sqltype.Array):
		return eachElement(value, t, carry)
	}
	var parts []string
	for i, m := range t.Members {
		part := fieldOf(value, i)
		if t.Is(sqltype.Union) {
			part = fmt.Sprintf("union_extract(%s, %s)", value, sqltree.Literal(m.Name))
		}
		parts = append(parts, carry(part, m.Type))
	}
	if t.Is(sqltype.Union) {
		parts = append(parts, "enum_code(union_tag("+value+"))")
	}
	return record(value, parts)
}

// restore is the reverse of carry, for a value that was read from Parquet.
func restore(value string, t sqltype.Type) string {
	switch {
	case !needsRebuilding(t):
		return cast(value, t)
	case t.Is(sqltype.Variant):
		return restoreVariant(value)
	case t.Is(sqltype.Map):
		return "map_from_entries(" + restore(value, entriesOf(t)) + ")"
	case t.Is(sqltype.List, sqltype.Array):
		return cast(eachElement(value, t, restore), t)
	}
	var parts []string
	for i, m := range t.Members {
		part := restore(fieldOf(value, i), m.Type)
		if t.Is(sqltype.Union) {
			part = cast(fmt.Sprintf("union_value(%s := %s)", sqltree.Ident(m.Name), part), t)
		}
		parts = append(parts, part)
	}
	if t.Is(sqltype.Union) {
		return choose(value, len(t.Members), parts)
	}
	return cast(record(value, parts), t)
}

// exported returns the SQL for a column's value as other programs get it: as DuckDB would
// write it, but for the parts that it would round or refuse.
func exported(value string, column catalog.Column) string {
	t := sqltype.Of(column.Type)
	written := t.Replaced(func(part sqltype.Type) (sqltype.Type, bool) {
		if part.Is("HUGEINT", "UHUGEINT") {
			return sqltype.Type{Kind: sqltype.Decimal, Size: 38}, true
		}
		return varchar, travelsAsText(part) || part.Is(sqltype.Variant) && t.Nested()
	})
	return sqltype.Convert(value, t, written, "column "+column.Name+" has an integer of 39 digits, and Parquet holds 38; cast it to VARCHAR")
}

func cast(value string, t sqltype.Type) string { return fmt.Sprintf("CAST(%s AS %s)", value, t) }

func fieldOf(value string, i int) string { return fmt.Sprintf("struct_extract_at(%s, %d)", value, i+1) }

// record returns a tuple of the parts, or NULL if the value is.
func record(value string, parts []string) string {
	return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN row(%s) END", value, strings.Join(parts, ", "))
}

// choose returns the option that a field of a record numbers, from 0.
func choose(value string, field int, options []string) string {
	// If only fields were read, DuckDB would hand their casts to its Parquet reader, which fails on arrays.
	text := "CASE WHEN " + value + " IS NULL THEN NULL"
	for i, option := range options {
		text += fmt.Sprintf(" WHEN %s = %d THEN %s", fieldOf(value, field), i, option)
	}
	return text + " END"
}

// eachElement converts those of a list. An inner lambda hides the outer's parameter, which it never needs.
func eachElement(list string, t sqltype.Type, convert func(string, sqltype.Type) string) string {
	return fmt.Sprintf("list_transform(%s, lambda element: %s)", list, convert("element", t.Members[0].Type))
}

// entriesOf returns the type of a map's list of keys and values.
func entriesOf(t sqltype.Type) sqltype.Type {
	entry := sqltype.Type{Kind: sqltype.Struct, Members: slices.Clone(t.Members)}
	entry.Members[0].Name, entry.Members[1].Name = "key", "value"
	return sqltype.Type{Kind: sqltype.List, Members: []sqltype.Member{{Type: entry}}}
}
