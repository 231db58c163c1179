package sqlsplit

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/privacy"
)

// A fragment spells out the names and types of its table, which unites all the shards'.
// As a rule a site that may have the rows knows those anyway. One that may not know some is
// an outsider: the holder of an open shard, say, beside a restricted one with a column more.
//
// A query with outsiders runs whole, at none of them. An outsider only scans its
// own shard, under made-up names and in its own nested types.

// outsidersOf returns the members that no label keeps from a part of the query, and that may not know all its names.
func (s *splitter) outsidersOf(root *block, query *sqltree.Node) (outsiders members) {
	if query.Contains(func(n *sqltree.Node) bool { return n.Text("show_type") == "DESCRIBE" }) {
		for _, t := range resolve.Tables(query, s.catalog) {
			for _, c := range t.Base().Columns {
				outsiders = outsiders.with(s.strangersTo(t, c, func(privacy.Member) bool { return true }))
			}
		}
	}
	for l := range root.scans() {
		for _, c := range l.read() {
			if _, isMeasure := l.table.Measure(c.index); c.index < 0 || isMeasure {
				continue
			}
			column := l.table.Columns[c.index]
			var read []string
			if !c.unread {
				read = []string{column.Name}
			}
			outsiders = outsiders.with(s.strangersTo(l.table, column, func(m privacy.Member) bool {
				return len(l.parts) == 0 || slices.ContainsFunc(l.parts, func(p *catalog.Part) bool {
					return holds(m.Name, p) || p.Policy(p.Copies[0].Node).Of(read...).Admits(m)
				})
			}))
		}
	}
	return outsiders
}

// strangersTo returns those of the involved members that may not know a column's name, or its fields.
func (s *splitter) strangersTo(t *catalog.Table, c catalog.Column, involved func(privacy.Member) bool) (strangers members) {
	hasFields := sqltype.Of(c.Type).HoldsNames()
	for _, m := range s.Members {
		knows := func(p *catalog.Part) bool {
			return slices.ContainsFunc(p.Copies, func(cp catalog.Copy) bool {
				i := catalog.Find(cp.Columns, c.Name)
				switch {
				case i < 0 || hasFields && cp.Columns[i].Type != c.Type:
					return false
				case hasFields:
					return cp.Node == m.Name || p.Policy(cp.Node).Of(c.Name).Admits(m)
				}
				return cp.Node == m.Name || p.Policy(cp.Node).Label.Admits(m)
			})
		}
		// Fields that are united from several shards are known only to one that may read them all.
		if !slices.ContainsFunc(t.Parts, knows) && involved(m) && s.shortOf(t.Parts, c.Name).has(m.Name) {
			strangers = append(strangers, m.Name)
		}
	}
	return strangers
}

// disguised returns how an outsider gives a column whose type it may not know, and how its reader turns that into the table's.
// Both are empty for any other column.
func (scan *Scan) disguised(col *column, own []catalog.Column) (value, restored string) {
	if _, isMeasure := col.leaf.table.Measure(col.index); col.index < 0 || isMeasure || !sqltype.Of(col.Type).HoldsNames() {
		return "", ""
	}
	want := col.leaf.table.Columns[col.index]
	i := catalog.Find(own, want.Name)
	if col.unread || i < 0 || own[i].Type == catalog.Untyped || own[i].Blank {
		return "CAST(NULL AS BOOLEAN)", fmt.Sprintf("CAST(NULL AS %s)", col.Type)
	}
	return scan.column(own[i], own), scan.converted(catalog.Column{Name: col.id, Type: own[i].Type}, want)
}

// restore returns the rows that an outsider has scanned, in the table's types.
func (r *shardReader) restore(l *leaf, rows string) string {
	_, own, found := r.own(l)
	if !found {
		return rows
	}
	var list []string
	for _, col := range l.travelling() {
		value := sqltree.Ident(col.id)
		if _, restored := (&Scan{Table: own.Table}).disguised(col, own.Columns); restored != "" {
			value = restored + " AS " + value
		}
		list = append(list, value)
	}
	return fmt.Sprintf("SELECT %s FROM (%s)", selectList(list), rows)
}
