package sqlsplit

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// shardReader writes the SQL by which one node makes its share of a sharded leaf.
type shardReader struct {
	fragment *Fragment
	placed   map[*Read]Placement
	// parts are the node's, of each table that the leaf reads.
	parts []*catalog.Part
	node  string
	// isRequester says that no literal is kept from the node, and outsider that it may not know the table's types.
	isRequester, outsider bool
	// reduce, if set, is applied to the rows of target.
	target *leaf
	reduce func(rows string) string
}

// rows returns the query of the node's share of a leaf. relies says that a block above it relies on a Pair.
func (r *shardReader) rows(l *leaf, relies bool) (sql string) {
	if b := l.block; b != nil {
		joined := r.join(b, relies || b.proven)
		sql = l.overBlock(b.fill(b.top, joined, nil), r.where(l))
		r.fragment.note(b.does)
	} else {
		sql = r.scan(l, relies)
	}
	if l == r.target {
		return r.reduce(sql)
	}
	return sql
}

// where returns the leaf's filters that the node may see. Any other also runs above the leaf.
func (r *shardReader) where(l *leaf) (where []string) {
	for i, text := range l.where {
		if r.maySee(l, i) {
			where = append(where, text)
		}
	}
	return where
}

func (r *shardReader) maySee(l *leaf, filter int) bool {
	return r.isRequester || !l.barred[filter].Has(r.node)
}

// times returns the ranges that those filters put on the times of a shard's events.
func (r *shardReader) times(l *leaf, own catalog.Shard) (ranges []timeRange) {
	for i, implied := range l.times {
		for _, times := range implied {
			if r.maySee(l, i) && l.table.IsTimeAt(own, times.column) {
				ranges = append(ranges, times)
			}
		}
	}
	return ranges
}

// join joins a local block's leaves as they come, which puts each after those that it needs.
func (r *shardReader) join(b *block, relies bool) string {
	sql := r.rows(b.leaves[0], relies)
	var applied []int
	for n := 1; n < len(b.leaves); n++ {
		next := b.leaves[n]
		j := joinStep{block: b, leaves: b.leaves[:n+1]}
		if next.attach != nil {
			j.attached = next
		}
		for i, p := range b.predicates {
			if !slices.Contains(applied, i) && within(p.leaves, j.leaves...) {
				j.predicates = append(j.predicates, i)
			}
		}
		applied = append(applied, j.predicates...)
		j.applied = applied
		sql = j.sql(sql, r.rows(next, relies))
		r.fragment.note(j.does() + " within the shard")
	}
	return sql
}

// own returns the node's copy of one of a table leaf's parts, and the index of that part.
func (r *shardReader) own(l *leaf) (own catalog.Copy, at int, found bool) {
	at = slices.IndexFunc(l.parts, func(part *catalog.Part) bool { return slices.Contains(r.parts, part) })
	if at < 0 {
		return own, at, false
	}
	copies := l.parts[at].Copies
	return copies[slices.IndexFunc(copies, func(cp catalog.Copy) bool { return cp.Node == r.node })], at, true
}

// scan reads the node's shard as its table: by column name, and in the table's types.
func (r *shardReader) scan(l *leaf, relies bool) string {
	own, at, found := r.own(l)
	if !found {
		return stub(l.travelling())
	}
	s := &shardScan{own: l.table.ColumnsAt(own.Shard)}
	s.Scan = Scan{Name: "shard" + strconv.Itoa(len(r.fragment.Scans)+1), Table: own.Table, Schema: own.Schema(), Relies: relies}
	// A key filter's second source has no reads of its own.
	if at < len(l.reads) && r.placed[l.reads[at]].Rule != nil {
		s.Rule = r.placed[l.reads[at]].Rule.ID()
	}
	var list []string
	for _, c := range l.read() {
		var value string
		switch {
		case c.isNode():
			value = sqltree.Literal(l.parts[at].Name)
		case r.outsider && hasNamedType(c):
			value, _ = s.inOwnType(c)
		default:
			value = s.value(c)
		}
		list = append(list, value+" AS "+sqltree.Ident(c.id))
	}
	s.Times = timesSQL(r.times(l, own.Shard))
	r.fragment.Scans = append(r.fragment.Scans, s.Scan)
	switch {
	case s.Rule != "":
		r.fragment.note("release cells of " + l.name)
	case s.Times != "":
		r.fragment.note("scan " + l.name + " by time")
	default:
		r.fragment.note("scan " + l.name)
	}
	return l.filtered(fmt.Sprintf("SELECT %s FROM %s", selectList(list), s.Name), r.where(l))
}

// restoreTypes returns the rows that an outsider has scanned, in the table's types.
func (r *shardReader) restoreTypes(l *leaf, rows string) string {
	own, _, found := r.own(l)
	if !found {
		return rows
	}
	s := &shardScan{Scan: Scan{Table: own.Table}, own: l.table.ColumnsAt(own.Shard)}
	var list []string
	for _, c := range l.travelling() {
		value := sqltree.Ident(c.id)
		if hasNamedType(c) {
			_, restored := s.inOwnType(c)
			value = restored + " AS " + value
		}
		list = append(list, value)
	}
	return fmt.Sprintf("SELECT %s FROM (%s)", selectList(list), rows)
}

// hasNamedType reports whether a table leaf's column has a type that an outsider may not know.
func hasNamedType(c *column) bool {
	_, declared := c.declared()
	return declared && sqltype.Of(c.Type).HoldsNames()
}

// shardScan writes a table's columns in terms of one shard's own, and adds to the Scan each that it reads.
type shardScan struct {
	Scan
	own []catalog.Column
}

// value returns the SQL for a column of a table, or of its cells.
func (s *shardScan) value(c *column) string {
	table := c.leaf.table
	cast := func(value string) string { return fmt.Sprintf("CAST(%s AS %s)", value, c.Type) }
	m, isMeasure := table.Measure(c.index)
	switch {
	case c.unread:
		return nullOf(c.Type)
	case !isMeasure:
		return s.column(table.Column(c.index))
	case s.Rule != "":
		return cast(s.converted(s.released(m, c.Type), table.Column(c.index)))
	case m == release.Rows:
		// With no rule, each row is a cell.
		return cast(m.OfRow(""))
	}
	return cast(m.OfRow(s.column(table.Columns[catalog.Find(table.Columns, m.Column)])))
}

// released returns a measure as the shard's own cells have it, given its type in the table.
func (s *shardScan) released(m release.Aggregate, typ string) catalog.Column {
	if i := catalog.Find(s.own, m.Column); i >= 0 {
		if own, ok := m.Type(s.own[i].Type); ok {
			typ = own
		}
	}
	return catalog.Column{Name: m.Name(), Type: typ}
}

// column returns the SQL for one of the table's columns, which is NULL if the shard has no value in it.
func (s *shardScan) column(want catalog.Column) string {
	i := catalog.Find(s.own, want.Name)
	if i < 0 || s.own[i].Type == catalog.Untyped || s.own[i].Blank && want.Type != s.own[i].Type {
		return nullOf(want.Type)
	}
	if !slices.Contains(s.Columns, s.own[i].Name) {
		s.Columns = append(s.Columns, s.own[i].Name)
	}
	return s.converted(s.own[i], want)
}

// inOwnType returns how an outsider gives a column in its shard's type, and how its reader turns that into the table's.
func (s *shardScan) inOwnType(c *column) (value, restored string) {
	want, _ := c.declared()
	i := catalog.Find(s.own, want.Name)
	if c.unread || i < 0 || s.own[i].Type == catalog.Untyped || s.own[i].Blank {
		return nullOf("BOOLEAN"), nullOf(c.Type)
	}
	return s.column(s.own[i]), s.converted(catalog.Column{Name: c.id, Type: s.own[i].Type}, want)
}

// converted returns a shard's column in its table's type, which may not hold every value.
func (s *shardScan) converted(own, want catalog.Column) string {
	return sqltype.Convert(sqltree.Ident(own.Name), sqltype.Of(own.Type), sqltype.Of(want.Type), fmt.Sprintf(
		"column %s of table %s is %s on this node, and has a value that would change as %s, the type that its shards unite in; "+
			"give it one type on every node, with `type` under [tables.%[2]s.columns.%[1]s] in edged.toml",
		want.Name, s.Table, own.Type, want.Type))
}
