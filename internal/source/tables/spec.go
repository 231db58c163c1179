package tables

import (
	"reflect"
	"slices"

	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/sqltree"
)

// sameReading reports whether two specs read the same rows from the same files, and need the same columns of them.
func sameReading(a, b tablespec.Table) bool {
	plain := func(s tablespec.Table) tablespec.Table {
		s.Line, s.Replica, s.Declared = 0, "", labels.Declared{}
		s.Types = slices.Clone(s.Types)
		for i := range s.Types {
			s.Types[i].Line = 0
		}
		return s
	}
	return reflect.DeepEqual(plain(a), plain(b)) && slices.Equal(labelledNames(a), labelledNames(b))
}

// labelledNames lists the columns that every file of a table must have.
func labelledNames(spec tablespec.Table) (names []string) {
	for _, c := range spec.Labels {
		names = append(names, sqltree.Fold(c.Column))
	}
	return names
}
