// Package sqltype gives the structure of a type that DuckDB has spelled.
//
// A type's text also holds the names of fields, the tags of unions and the values
// of enums, any of which can look like a type. So a question about a type is put
// to its structure, and never to its text.
package sqltype

import (
	"fmt"
	"slices"
	"strings"
)

// The kinds that have a structure of their own.
const (
	List     = "LIST"
	Array    = "ARRAY"
	Map      = "MAP"
	Struct   = "STRUCT"
	Tuple    = "TUPLE"
	Union    = "UNION"
	Enum     = "ENUM"
	Decimal  = "DECIMAL"
	Geometry = "GEOMETRY"
	Variant  = "VARIANT"
	// Null is the type of a NULL that nothing has given a type.
	Null = `"NULL"`
	// Unknown is the kind of text that is not a type as DuckDB spells one.
	Unknown = ""
)

// Type is one of DuckDB's.
type Type struct {
	// Kind is one of the constants, or the whole name of a type such as BIGINT or TIME WITH TIME ZONE.
	Kind string
	// Members are a list's or an array's element, a map's key and value, or the
	// members of a struct, a tuple or a union.
	Members []Member
	// Size is an array's length or a decimal's digits, of which Scale follow the point.
	Size, Scale int
	// Values are an enum's, or a geometry's coordinate system if it has one.
	Values []string
}

// Member is a part of a nested type. Only those of structs and unions have names.
type Member struct {
	Name string
	Type
}

// Is reports whether the type itself is of one of the kinds.
func (t Type) Is(kinds ...string) bool { return slices.Contains(kinds, t.Kind) }

// Nested reports whether the type's values are made of those of other types.
func (t Type) Nested() bool { return t.Is(List, Array, Map, Struct, Tuple, Union) }

// IsInteger reports whether the type is one of the integers of a fixed width.
func (t Type) IsInteger() bool {
	return t.Is("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT")
}

// Contains reports whether the test holds for the type, or for a member at any depth.
func (t Type) Contains(test func(Type) bool) bool {
	return test(t) || slices.ContainsFunc(t.Members, func(m Member) bool { return m.Contains(test) })
}

// Has reports whether the type, or a member at any depth, is of one of the kinds.
func (t Type) Has(kinds ...string) bool {
	return t.Contains(func(part Type) bool { return part.Is(kinds...) })
}

// HoldsNames reports whether the type's text has words that may come from data: fields,
// tags, enum values or a coordinate system. An unknown type may have any.
func (t Type) HoldsNames() bool {
	return t.Contains(func(part Type) bool {
		return part.Is(Unknown) || len(part.Values) > 0 || part.Is(Struct, Union) && len(part.Members) > 0
	})
}

// Storable reports whether a value of the type can be made again from anything that is written down.
func (t Type) Storable() bool {
	return !t.Contains(func(part Type) bool {
		return part.Is(Unknown, "TYPE", "AGGREGATE_STATE") || part.Is(Tuple) && len(part.Members) == 0
	})
}

// Replaced returns the type with each part for which swap has another put in its place, from the top down.
func (t Type) Replaced(swap func(Type) (Type, bool)) Type {
	if other, ok := swap(t); ok {
		return other
	}
	t.Members = slices.Clone(t.Members)
	for i, m := range t.Members {
		t.Members[i].Type = m.Replaced(swap)
	}
	return t
}

// String returns the type as SQL. Unlike DuckDB, it quotes every name.
func (t Type) String() string {
	var parts []string
	for _, m := range t.Members {
		if t.Is(Struct, Union) {
			parts = append(parts, quote(m.Name, `"`)+" "+m.String())
		} else {
			parts = append(parts, m.String())
		}
	}
	for _, value := range t.Values {
		parts = append(parts, quote(value, "'"))
	}
	switch {
	case t.Is(List):
		return parts[0] + "[]"
	case t.Is(Array):
		return fmt.Sprintf("%s[%d]", parts[0], t.Size)
	case t.Is(Decimal):
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Size, t.Scale)
	case len(parts) == 0:
		return t.Kind
	}
	return t.Kind + "(" + strings.Join(parts, ", ") + ")"
}

func quote(text, q string) string {
	return q + strings.ReplaceAll(text, q, q+q) + q
}
