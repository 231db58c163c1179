package sqltree

import (
	"slices"
	"strings"
)

// Fold returns a name as DuckDB compares it: with ASCII letters in lower case.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// Same reports whether two names are the same to DuckDB.
func Same(a, b string) bool { return len(a) == len(b) && Fold(a) == Fold(b) }

// ContainsName reports whether a name is among some others, to DuckDB.
func ContainsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return Same(other, name) })
}

// Ident returns a name as SQL text.
func Ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal returns a string as SQL text.
func Literal(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
