package sqlsplit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

func ids(columns []*column) (list []string) {
	for _, c := range columns {
		list = append(list, sqltree.Ident(c.id))
	}
	return list
}

// filtered returns the leaf's rows that pass some of its filters, given a query of the columns that it reads.
func (l *leaf) filtered(rows string, where []string) string {
	if len(l.where) == 0 {
		return rows
	}
	return fmt.Sprintf("SELECT %s FROM (%s)%s", selectList(ids(l.travelling())), rows, clause("WHERE", where))
}

// over returns the leaf's rows, given its block's. Those go by position, as a block's own names may repeat.
func (l *leaf) over(rows string, where []string) string {
	return l.filtered(fmt.Sprintf("SELECT %s FROM (%s) AS block(%s)", selectList(ids(l.read())), rows, selectList(ids(l.columns))), where)
}

// joining is one join of a block.
type joining struct {
	// leaves are those of both its inputs, and attached the second input if that is an attached leaf.
	leaves   []*leaf
	attached *leaf
	// predicates are those that it applies, and applied those and all beneath it.
	predicates, applied []int
}

func (b *block) join(left, right string, j joining) (sql, does string) {
	var needed []*column
	for _, l := range j.leaves {
		needed = append(needed, l.having(func(col *column) bool {
			return col.output || slices.ContainsFunc(col.readers, func(p int) bool { return !slices.Contains(j.applied, p) })
		})...)
	}
	var on, where []string
	for _, i := range j.predicates {
		if p := b.predicates[i]; p.on == j.attached {
			on = append(on, p.sql)
		} else {
			where = append(where, p.sql)
		}
	}
	if len(on) == 0 {
		on = []string{"true"}
	}
	head := fmt.Sprintf("SELECT %s FROM (%s)", selectList(ids(needed)), left)
	kind := "INNER"
	if j.attached != nil {
		kind = j.attached.attach.join
	}
	if kind == "" {
		return head + strings.Replace(clause("WHERE", on), sqltree.Ident(j.attached.hole), "("+right+")", 1) + clause("AND", where), "filter by subquery on " + j.attached.name
	}
	does = strings.TrimPrefix(strings.ToLower(kind)+" join", "inner ")
	return fmt.Sprintf("%s %s JOIN (%s)%s%s", head, kind, right, clause("ON", on), clause("WHERE", where)), does
}

// innermost returns the deepest leaf to which a key filter can be applied with the same effect.
func (k *key) innermost() *leaf {
	target := k.to
	for {
		var inner []*leaf
		for _, t := range k.terms {
			for _, c := range t.toColumns {
				i := slices.IndexFunc(target.columns, func(own *column) bool { return own.id == c.id })
				if target.columns[i].inner == nil {
					return target
				}
				inner = including(inner, target.columns[i].inner.leaf)
			}
		}
		if len(inner) != 1 || inner[0].attach != nil || target.block.ordered {
			return target
		}
		target = inner[0]
	}
}

// shardReader writes the SQL by which one node makes its share of a sharded leaf.
type shardReader struct {
	fragment *Fragment
	placed   map[*Read]Placement
	node     string
	// asks says that the node is the requester, from which no literal is kept.
	asks bool
	// outsider says that it may not know the table's types.
	outsider bool
	parts    []*catalog.Part
	// reduce, if set, is applied to the rows of target.
	target *leaf
	reduce func(rows string) string
}

func (r *shardReader) rows(l *leaf, relies bool) (sql string) {
	if l.table != nil {
		sql = r.scan(l, relies)
	} else {
		sql = l.over(l.block.fill(l.block.top, r.join(l.block, relies || l.block.proven), nil), r.where(l))
		r.fragment.note(l.block.finish)
	}
	if l == r.target {
		return r.reduce(sql)
	}
	return sql
}

// where returns the leaf's filters that the node may see. Any other also runs above the leaf.
func (r *shardReader) where(l *leaf) (where []string) {
	for i, text := range l.where {
		if r.asks || !l.barred[i].has(r.node) {
			where = append(where, text)
		}
	}
	return where
}

// join joins a local block's leaves as they come, which puts each after those that it needs.
func (r *shardReader) join(b *block, relies bool) string {
	sql := r.rows(b.leaves[0], relies)
	var applied []int
	for n := 2; n <= len(b.leaves); n++ {
		j := joining{leaves: b.leaves[:n]}
		if b.leaves[n-1].attach != nil {
			j.attached = b.leaves[n-1]
		}
		for i, p := range b.predicates {
			if !slices.Contains(applied, i) && len(including(j.leaves, p.leaves...)) == n {
				j.predicates, applied = append(j.predicates, i), append(applied, i)
			}
		}
		j.applied = applied
		var does string
		sql, does = b.join(sql, r.rows(b.leaves[n-1], relies), j)
		r.fragment.note(does + " within the shard")
	}
	return sql
}

// own returns the node's copy of one of a table's parts, and the place of that part.
func (r *shardReader) own(l *leaf) (at int, own catalog.Copy, found bool) {
	at = slices.IndexFunc(l.parts, func(part *catalog.Part) bool { return slices.Contains(r.parts, part) })
	if at < 0 {
		return at, own, false
	}
	copies := l.parts[at].Copies
	return at, copies[slices.IndexFunc(copies, func(cp catalog.Copy) bool { return cp.Node == r.node })], true
}

// scan reads the node's shard as its table: by column name, and in the table's types.
func (r *shardReader) scan(l *leaf, relies bool) string {
	at, own, found := r.own(l)
	if !found {
		return stub(l.travelling())
	}
	scan := Scan{Name: "shard" + strconv.Itoa(len(r.fragment.Scans)+1), Table: own.Table, Schema: own.Schema(), Relies: relies}
	if at < len(l.reads) && r.placed[l.reads[at]].Rule != nil {
		scan.Rule = r.placed[l.reads[at]].Rule.ID()
	}
	var list []string
	for _, col := range l.read() {
		var value string
		if r.outsider {
			value, _ = scan.disguised(col, own.Columns)
		}
		switch {
		case col.index < 0:
			value = sqltree.Literal(l.parts[at].Name)
		case value == "":
			value = scan.value(col, own.Columns)
		}
		list = append(list, value+" AS "+sqltree.Ident(col.id))
	}
	r.fragment.Scans = append(r.fragment.Scans, scan)
	if scan.Rule != "" {
		r.fragment.note("release cells of " + l.name)
	} else {
		r.fragment.note("scan " + l.name)
	}
	return l.filtered(fmt.Sprintf("SELECT %s FROM %s", selectList(list), scan.Name), r.where(l))
}

// value returns the SQL for a table's column, in a shard that has its own, and asks for what that reads.
func (scan *Scan) value(col *column, own []catalog.Column) string {
	table := col.leaf.table
	cast := func(value string) string { return fmt.Sprintf("CAST(%s AS %s)", value, col.Type) }
	m, isMeasure := table.Measure(col.index)
	switch {
	case col.unread:
		return cast("NULL")
	case !isMeasure:
		return scan.column(table.Columns[col.index], own)
	case scan.Rule != "":
		released := catalog.Column{Name: m.Name(), Type: col.Type}
		if i := catalog.Find(own, m.Column); i >= 0 {
			if typ, ok := m.Type(own[i].Type); ok {
				released.Type = typ
			}
		}
		return cast(scan.converted(released, table.Columns[col.index]))
	case m == release.Rows:
		return cast(m.OfRow(""))
	}
	return cast(m.OfRow(scan.column(table.Columns[catalog.Find(table.Columns, m.Column)], own)))
}

func (scan *Scan) column(want catalog.Column, own []catalog.Column) string {
	i := catalog.Find(own, want.Name)
	if i < 0 || own[i].Type == catalog.Untyped || own[i].Blank && want.Type != own[i].Type {
		return fmt.Sprintf("CAST(NULL AS %s)", want.Type)
	}
	if !slices.Contains(scan.Columns, own[i].Name) {
		scan.Columns = append(scan.Columns, own[i].Name)
	}
	return scan.converted(own[i], want)
}

// converted returns a shard's column in its table's type, which may not hold every value.
func (scan *Scan) converted(own, want catalog.Column) string {
	return sqltype.Convert(sqltree.Ident(own.Name), sqltype.Of(own.Type), sqltype.Of(want.Type), fmt.Sprintf(
		"column %s of table %s is %s on this node, and has a value that would change as %s, the type that its shards unite in; "+
			"give it one type on every node, with `type` under [tables.%[2]s.columns.%[1]s] in edged.toml",
		want.Name, scan.Table, own.Type, want.Type))
}
