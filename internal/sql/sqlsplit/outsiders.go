package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// outsidersOf returns the members that no label keeps from a part of the query, and
// that may not know all its names.
//
// A fragment spells out the names and types of its table, which unites all the shards'.
// As a rule a site that may have the rows knows those anyway. One that may not know some is
// an outsider: the holder of an open shard, say, beside a restricted one with a column more.
//
// A query with outsiders runs whole, at none of them. An outsider only scans its
// own shard, under made-up names and in its own nested types.
func outsidersOf(root *block, query *sqltree.Node, tables catalog.Catalog, members []privacy.Member) (outsiders secret.Members) {
	// DESCRIBE reads no row, so any member could be its site.
	if query.Contains(func(n *sqltree.Node) bool { return n.Text("show_type") == "DESCRIBE" }) {
		for _, t := range resolve.Tables(query, tables) {
			for _, c := range t.Base().Columns {
				outsiders = outsiders.With(secret.UnawareOf(t, c, members, func(privacy.Member) bool { return true }))
			}
		}
	}
	for l := range root.scans() {
		for _, c := range l.read() {
			declared, ok := c.declared()
			// Everyone knows the names of hidden columns.
			if !ok || c.index >= len(l.table.Columns) {
				continue
			}
			var read []string
			if !c.unread {
				read = []string{declared.Name}
			}
			outsiders = outsiders.With(secret.UnawareOf(l.table, declared, members, func(m privacy.Member) bool { return mayHaveRows(m, l, read) }))
		}
	}
	return outsiders
}

// mayHaveRows reports whether a member could be given some columns of some of a table leaf's rows.
func mayHaveRows(m privacy.Member, l *leaf, columns []string) bool {
	return len(l.parts) == 0 || slices.ContainsFunc(l.parts, func(p *catalog.Part) bool {
		return p.HeldBy(m.Name) || p.Policy(p.Copies[0].Node).Of(columns...).Admits(m)
	})
}
