package catalog

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// Baseline is the names that a shard had when its owner first labelled a column of it, and
// so chose to leave the others open. It is sorted. A field is a path, with a NUL after each name.
type Baseline []string

// BaselineOf returns the baseline of a shard with the columns.
func BaselineOf(columns []Column) Baseline {
	var paths []string
	for _, c := range columns {
		paths = appendPaths(paths, sqltree.Fold(c.Name)+"\x00", sqltype.Of(c.Type))
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

func appendPaths(paths []string, path string, t sqltype.Type) []string {
	paths = append(paths, path)
	for _, m := range t.Members {
		if m.Name == "" {
			paths = appendPaths(paths, path, m.Type)
		} else {
			paths = appendPaths(paths, path+sqltree.Fold(m.Name)+"\x00", m.Type)
		}
	}
	return paths
}

// Has reports whether the baseline has a column, and every field of it.
func (b Baseline) Has(c Column) bool {
	return !slices.ContainsFunc(BaselineOf([]Column{c}), func(path string) bool {
		_, found := slices.BinarySearch(b, path)
		return !found
	})
}

// Later lists the columns that are new or have a new field, but for those that the owner has named.
func (b Baseline) Later(columns []Column, named []string) (later []string) {
	for _, c := range columns {
		if !b.Has(c) && !slices.ContainsFunc(named, func(name string) bool { return sqltree.Same(name, c.Name) }) {
			later = append(later, c.Name)
		}
	}
	return later
}

// WithStrictest returns the policy with its strictest label on the columns.
func (p Policy) WithStrictest(columns []string) Policy {
	ceiling := p.Ceiling()
	p.Labelled = slices.Clip(p.Labelled)
	for _, name := range columns {
		p.Labelled = append(p.Labelled, ColumnLabel{Column: name, Label: ceiling})
	}
	return p
}
