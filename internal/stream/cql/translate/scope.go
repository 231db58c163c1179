package translate

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/scalar"
)

// field is a value that a name stands for.
type field struct {
	table, name string
	value       *sqltree.Node
	// hidden keeps it out of every *.
	hidden bool
	// merged says that USING has made one column of it and another, so that it needs its table's name.
	merged bool
}

// scope is the columns of a FROM clause, in the order of its *.
type scope []field

// find returns the value of a dotted name, or nil.
func (s scope) find(names []string) *sqltree.Node {
	if len(names) > 1 {
		if i := slices.IndexFunc(s, func(f field) bool { return sqltree.Same(f.table, names[0]) && sqltree.Same(f.name, names[1]) }); i >= 0 {
			return scalar.Field(s[i].value, names[2:])
		}
	}
	if i := s.index(names[0]); i >= 0 && len(names) == 1 {
		return s[i].value
	}
	return nil
}

// findField returns the value of a name that starts with a column's, and goes on with its fields, or nil.
func (s scope) findField(names []string) *sqltree.Node {
	if i := s.index(names[0]); i >= 0 {
		return scalar.Field(s[i].value, names[1:])
	}
	return nil
}

// index returns that of the column which a name means by itself, or -1.
func (s scope) index(name string) int {
	return slices.IndexFunc(s, func(f field) bool { return !f.merged && sqltree.Same(f.name, name) })
}

func (s scope) values() (values []*sqltree.Node) {
	for _, f := range s {
		values = append(values, f.value)
	}
	return values
}

// under returns the columns of a query or a table as an item of FROM has them.
func (s scope) under(item *sqltree.Node) scope {
	s, names := slices.Clone(s), item.Texts("column_name_alias")
	for i := range s {
		s[i].table = item.Alias()
		if i < len(names) {
			s[i].name = names[i]
		}
	}
	return s
}

// star returns the columns that a * stands for, without its REPLACE.
func (s scope) star(star *sqltree.Node) (columns scope) {
	table := star.Text("relation_name")
	for _, f := range s {
		excluded := sqltree.ContainsName(star.Texts("exclude_list"), f.name) || slices.ContainsFunc(star.Items("qualified_exclude_list"), func(entry *sqltree.Node) bool {
			return sqltree.Same(entry.Text("table"), f.table) && sqltree.Same(entry.Text("column"), f.name)
		})
		if !f.hidden && !excluded && (table == "" && !f.merged || table != "" && sqltree.Same(table, f.table)) {
			columns = append(columns, field{name: f.name, value: f.value})
		}
	}
	return columns
}
