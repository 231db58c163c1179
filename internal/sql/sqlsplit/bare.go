package sqlsplit

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Keys carry the label of all the rows that they are taken from. Those of a bare
// leaf, a second scan that leaves out the table's labelled columns, carry less, and
// so can go ahead to a node that may not see the rest.

// bare returns the leaf for a key, or nil if there is nothing to leave out. It has
// every key that the key's source has, and more if it had to leave out a filter.
func (s *splitter) bare(k *key) *leaf {
	var table *leaf
	var ids []string
	for _, t := range k.terms {
		c := s.columnOf(t.from)
		// A padded leaf has keys that none of its rows has.
		for c != nil && c.inner != nil && c.leaf.attach == nil {
			c = c.inner
		}
		if c == nil || c.leaf.attach != nil || c.leaf.table == nil || c.leaf.table.Source != nil || table != nil && table != c.leaf {
			return nil
		}
		table, ids = c.leaf, append(ids, c.id)
	}
	leftOut := func(c *column) bool {
		return c.index >= 0 && table.table.IsLabelled(table.table.Columns[c.index].Name) && !slices.Contains(ids, c.id)
	}
	if !slices.ContainsFunc(table.stored(), leftOut) {
		return nil
	}
	l := &leaf{name: table.name, table: table.table, parts: table.parts}
	for _, c := range table.columns {
		l.columns = append(l.columns, &column{Column: c.Column, id: c.id, leaf: l, index: c.index, unread: c.unread, output: slices.Contains(ids, c.id)})
	}
	for i, f := range table.filters {
		read := l.having(func(c *column) bool {
			return f.Contains(func(n *sqltree.Node) bool { return n.IsColumn() && n.Names()[0] == c.id })
		})
		// One that is left out may be what keeps another from the rows on which it would fail.
		if cannotFail(f) && !slices.ContainsFunc(read, leftOut) {
			l.filters, l.where = append(l.filters, f), append(l.where, table.where[i])
			l.barred = append(l.barred, table.barred[i])
			for _, c := range read {
				c.filtered = true
			}
		}
	}
	l.selectivity = s.selectivityOfAll(l.filters)
	l.signature = s.digest(table.signature, "bare", strings.Join(l.where, " "))
	return l
}
