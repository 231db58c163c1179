package sqltype

import (
	"fmt"
	"slices"
	"strings"
)

// doubleDigits is how many decimal digits always survive a DOUBLE.
const doubleDigits = 15

// Unites reports whether values of one type keep their meaning in another, which DuckDB
// has found common to it and some other. A time with no zone does not in a type that has one.
func Unites(from, to Type) bool {
	switch {
	case holdsAny(from, to):
		return true
	case to.Is(Union) && !from.Is(Union):
		return slices.ContainsFunc(to.Members, func(m Member) bool { return m.String() == from.String() })
	case !from.Nested():
		return !to.zoned() || from.zoned()
	}
	for i, m := range from.Members {
		if other, ok := counterpart(from, to, i); !ok || !Unites(m.Type, other) {
			return false
		}
	}
	return true
}

// Convert returns the SQL for a value in a type with which its own unites.
// It fails with the message on any value that this would change.
func Convert(value string, from, to Type, message string) string {
	if from.String() == to.String() {
		return value
	}
	converted := cast("CAST", value, from, to)
	if condition := changes(value, from, to); condition != "" {
		return fmt.Sprintf("CASE WHEN %s THEN error(%s) ELSE %s END", condition, quote(message, "'"), converted)
	}
	return converted
}

func (t Type) zoned() bool {
	return t.Is("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS", "TIME WITH TIME ZONE")
}

// holdsAny reports whether to has room for any value at all, or from has none.
func holdsAny(from, to Type) bool { return from.Is(Null) || to.Is("JSON", "VARCHAR", Variant) }

// counterpart returns the member of to that a cast fills from a member of from.
func counterpart(from, to Type, i int) (Type, bool) {
	alike := from.Kind == to.Kind || from.Is(Array) && to.Is(List)
	if !alike {
		return Type{}, false
	}
	if from.Is(Struct, Union) {
		name := from.Members[i].Name
		i = slices.IndexFunc(to.Members, func(m Member) bool { return m.Name == name })
		if i < 0 {
			i = slices.IndexFunc(to.Members, func(m Member) bool { return strings.EqualFold(m.Name, name) })
		}
	}
	if i < 0 || i >= len(to.Members) {
		return Type{}, false
	}
	return to.Members[i].Type, true
}

// cast writes a CAST or a TRY_CAST, in two steps where one would go wrong.
func cast(verb, value string, from, to Type) string {
	if between := via(from, to); between.String() != from.String() {
		value = fmt.Sprintf("CAST(%s AS %s)", value, between)
	}
	return fmt.Sprintf("%s(%s AS %s)", verb, value, to)
}

// via returns the type through which to cast.
func via(from, to Type) Type {
	switch {
	case from.Is("VARCHAR") && to.Is("JSON"):
		// A plain cast would parse the text, where we want it as a JSON string.
		return Type{Kind: Variant}
	case from.Is(Decimal) && from.Size > doubleDigits && to.Is("DOUBLE"):
		// A plain cast may miss the nearest DOUBLE.
		return Type{Kind: "VARCHAR"}
	}
	between := from
	between.Members = slices.Clone(from.Members)
	for i, m := range from.Members {
		if other, ok := counterpart(from, to, i); ok {
			between.Members[i].Type = via(m.Type, other)
		}
	}
	return between
}

// changes returns the condition under which a cast changes a value, or "" if it never does.
func changes(value string, from, to Type) string {
	switch {
	case from.String() == to.String(), holdsAny(from, to), to.Is(Union) && !from.Is(Union),
		from.IsInteger() && to.IsInteger(), to.Is("DOUBLE") && (from.Is("FLOAT") || from.Is(Decimal) && from.Size <= doubleDigits):
		return ""
	case from.Nested():
		return membersChange(value, from, to)
	}
	there := cast("TRY_CAST", value, from, to)
	if from.Is(Decimal) && to.Is("FLOAT", "DOUBLE") {
		// No float is exactly 0.1, so a decimal counts as kept if the float prints as it.
		there = "CAST(" + there + " AS VARCHAR)"
	}
	return fmt.Sprintf("(TRY_CAST(%s AS %s) IS DISTINCT FROM %s)", there, from, value)
}

func membersChange(value string, from, to Type) string {
	var conditions []string
	for i, m := range from.Members {
		other, _ := counterpart(from, to, i)
		var condition string
		switch from.Kind {
		case Union:
			condition = changes(fmt.Sprintf("union_extract(%s, %s)", value, quote(m.Name, "'")), m.Type, other)
		case Struct, Tuple:
			condition = changes(fmt.Sprintf("struct_extract_at(%s, %d)", value, i+1), m.Type, other)
		case Map:
			condition = anyChanges([]string{"map_keys", "map_values"}[i]+"("+value+")", m.Type, other)
		default:
			condition = anyChanges(value, m.Type, other)
		}
		if condition != "" {
			conditions = append(conditions, condition)
		}
	}
	return strings.Join(conditions, " OR ")
}

// anyChanges is changes for the elements of a list.
func anyChanges(list string, from, to Type) string {
	condition := changes("element", from, to)
	if condition == "" {
		return ""
	}
	return fmt.Sprintf("list_contains(list_transform(%s, lambda element: %s), true)", list, condition)
}
