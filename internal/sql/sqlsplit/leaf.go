package sqlsplit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

func (s *splitter) addColumn(l *leaf, c catalog.Column, index int) {
	name := c.Name
	if s.outsiders != nil {
		name = "column"
	}
	col := &column{Column: c, id: s.unique(name), leaf: l, index: index, base: unknownRows}
	if l.table != nil || l.block != nil {
		col.base = l.total()
	}
	if l.table != nil && index >= 0 {
		col.origin = originOf(l.table, index)
	}
	s.columns[col.id] = col
	l.columns = append(l.columns, col)
}

// tableLeaf returns the leaf for a table in FROM, with columns named as the query sees them.
func (s *splitter) tableLeaf(ref *sqltree.Node) *leaf {
	t := resolve.Table(ref, s.catalog)
	l := &leaf{name: t.Base().Name, table: t, parts: t.Parts, use: useOf(ref)}
	var renamed []catalog.Column
	if len(ref.Items("column_name_alias")) > 0 {
		renamed = s.binder.Columns(sqltree.Select(ref, sqltree.Star()))
	}
	for i, c := range t.Columns {
		if i < len(renamed) {
			c.Name = renamed[i].Name
		}
		s.addColumn(l, c, i)
		l.columns[i].unread = isUnread(ref, i)
	}
	if ref.Text("schema_name") == sqltree.NodeSchema {
		s.addColumn(l, catalog.Column{Name: catalog.NodeColumn, Type: "VARCHAR", Distinct: uint64(len(t.Parts))}, -1)
	}
	return l
}

// blockLeaf returns the leaf for a query, or nil if its rows cannot be made
// apart from their reader.
func (s *splitter) blockLeaf(name string, query *sqltree.Node) *leaf {
	columns := s.binder.Columns(query)
	if columns == nil || !portable(columns...) {
		return nil
	}
	b, err := s.block(query)
	if err != nil {
		return nil
	}
	l := &leaf{name: name, block: b, local: b.origins != nil && len(b.leaves[0].shards()) > 1}
	for i, c := range b.columns {
		if s.addColumn(l, c, i); l.local {
			l.columns[i].origin = b.origins[i]
		}
	}
	return l
}

// portable reports whether every value of the columns can be cut off from its reader
// and sent to another node. Only most variants can, and a bare NULL would take a type.
func portable(columns ...catalog.Column) bool {
	return !slices.ContainsFunc(columns, func(c catalog.Column) bool {
		t := sqltype.Of(c.Type)
		return !t.Storable() || t.Has(sqltype.Null, sqltype.Variant)
	})
}

// columnsIn returns the columns that a resolved expression reads, each once.
func (s *splitter) columnsIn(expr *sqltree.Node) (columns []*column) {
	for n := range expr.All() {
		if !n.IsColumn() {
			continue
		}
		if c := s.columns[n.Names()[0]]; c != nil && !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	}
	return columns
}

// columnOf returns the column that a resolved expression is, or nil.
func (s *splitter) columnOf(expr *sqltree.Node) *column {
	if names := expr.Names(); len(names) == 1 {
		return s.columns[names[0]]
	}
	return nil
}

// leavesIn returns the leaves that a resolved expression reads, each once.
func (s *splitter) leavesIn(expr *sqltree.Node) (leaves []*leaf) {
	for _, c := range s.columnsIn(expr) {
		leaves = including(leaves, c.leaf)
	}
	return leaves
}

func including(leaves []*leaf, more ...*leaf) []*leaf {
	for _, l := range more {
		if !slices.Contains(leaves, l) {
			leaves = append(slices.Clip(leaves), l)
		}
	}
	return leaves
}

func without(leaves []*leaf, l *leaf) []*leaf {
	return slices.DeleteFunc(slices.Clone(leaves), func(other *leaf) bool { return other == l })
}

// prune leaves out the shards that the leaf's conditions on _node reject.
func (s *splitter) prune(l *leaf) {
	if len(l.parts) == 0 {
		return
	}
	node := l.columns[len(l.columns)-1]
	var conditions, rows []string
	for i, f := range l.filters {
		if s.onlyNode(f) {
			conditions = append(conditions, l.where[i])
		}
	}
	if len(conditions) == 0 {
		return
	}
	for _, part := range l.parts {
		rows = append(rows, "("+sqltree.Literal(part.Name)+")")
	}
	id := sqltree.Ident(node.id)
	kept, err := s.binder.Values(fmt.Sprintf("SELECT %s FROM (VALUES %s) AS parts(%s)%s", id, strings.Join(rows, ", "), id, clause("WHERE", conditions)))
	// A condition that fails here is left to fail, or not, on the rows.
	if err == nil {
		l.parts = slices.DeleteFunc(slices.Clone(l.parts), func(p *catalog.Part) bool { return !slices.Contains(kept, p.Name) })
	}
}

// onlyNode reports whether a condition depends on _node and on nothing else.
func (s *splitter) onlyNode(expr *sqltree.Node) bool {
	return len(s.columnsIn(expr)) > 0 && !s.binder.Calls(expr, sqltree.Clock) && !expr.Contains(func(n *sqltree.Node) bool {
		return n.IsColumn() && (s.columnOf(n) == nil || s.columnOf(n).index >= 0)
	})
}

// clause returns a keyword and its conditions, or "" for none.
func clause(keyword string, conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " " + keyword + " (" + strings.Join(conditions, ") AND (") + ")"
}
