package sqlsplit

import (
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// A literal takes the label of the columns that it is compared with: in
// `patient = 4711`, the number is as telling as the column. It is a secret if some
// member falls short of that label, and such a member is barred from it.
//
// A rule moves a secret to the shards only if no holder is barred. A leaf's filter
// is the exception: it is then a copy, which each holder applies or goes without.
// The search keeps every other step with a secret, and its output, from barred sites.

// secretField numbers a secret in the tree. DuckDB passes over it. No two have the
// same, so no rule finds two secrets alike, and their values cannot shape a plan.
const secretField = "edged_secret"

// members is a sorted set of names.
type members []string

func (m members) has(name string) bool { return slices.Contains(m, name) }

func (m members) with(others members) members {
	if len(others) == 0 {
		return m
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(m, others))))
}

func isSecret(n *sqltree.Node) bool { return n.Get(secretField) != nil }

// publicShape is a tree's shape, in which secrets of one value are alike.
func publicShape(n *sqltree.Node) string {
	return sqltree.Shape(sqltree.Rewrite(n, func(m *sqltree.Node) *sqltree.Node {
		if m.Class() == "CONSTANT" {
			return m.With(secretField, nil)
		}
		return m
	}))
}

func holds(name string, part *catalog.Part) bool {
	return slices.ContainsFunc(part.Copies, func(cp catalog.Copy) bool { return cp.Node == name })
}

// shortOf returns the members that fall short of a column's label on any of the parts. With no column, it is the table's.
func (s *splitter) shortOf(parts []*catalog.Part, columns ...string) (short members) {
	for _, part := range parts {
		label := part.Policy(part.Copies[0].Node).Of(columns...)
		for _, m := range s.Members {
			// The owner of a replica counts as on the other copies' lists.
			cleared := label.Admits(m) || holds(m.Name, part) && part.Policy(m.Name).Of(columns...).Admits(m)
			if !cleared {
				short = append(short, m.Name)
			}
		}
	}
	return members{}.with(short)
}

// markSecrets returns the query with its secrets numbered.
func (s *splitter) markSecrets(query *sqltree.Node) *sqltree.Node {
	if !slices.ContainsFunc(resolve.Tables(query, s.catalog), func(t *catalog.Table) bool { return t.Guarded() || len(s.shortOf(t.Parts)) > 0 }) {
		return query
	}
	t := tracer{splitter: s, barred: map[*sqltree.Node]members{}}
	t.query(query, nil)
	return sqltree.Rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		if len(t.barred[n]) == 0 {
			return n
		}
		s.secrets = append(s.secrets, t.barred[n])
		return n.With(secretField, sqltree.String(strconv.Itoa(len(s.secrets)-1)))
	})
}

// barredFrom returns the members that may not see all the secrets in the trees, or their names.
func (s *splitter) barredFrom(trees ...*sqltree.Node) (barred members) {
	if s.outsiders != nil && !s.onlyNode(sqltree.List(trees...)) {
		barred = s.outsiders
	}
	if len(s.secrets) == 0 {
		return barred
	}
	for n := range sqltree.List(trees...).All() {
		if i, err := strconv.Atoi(n.Text(secretField)); err == nil {
			barred = barred.with(s.secrets[i])
		}
	}
	return barred
}

// holders returns the nodes that have a copy of a shard beneath the leaves.
func holders(leaves ...*leaf) (nodes members) {
	for scan := range (&block{leaves: leaves}).scans() {
		for _, part := range scan.parts {
			for _, cp := range part.Copies {
				nodes = append(nodes, cp.Node)
			}
		}
	}
	return members{}.with(nodes)
}

// mayRunAt reports whether every holder beneath the leaves may see the tree.
func (s *splitter) mayRunAt(tree *sqltree.Node, leaves ...*leaf) bool {
	barred := s.barredFrom(tree)
	return len(barred) == 0 || !slices.ContainsFunc(holders(leaves...), barred.has)
}

// mayFilter reports whether a leaf can be relied on to apply a condition. A nested
// block can, since it finishes only where the condition may be seen.
func (s *splitter) mayFilter(l *leaf, term *sqltree.Node) bool {
	return !l.sharded() || s.mayRunAt(term, l)
}

// worthCopying reports whether a leaf gains by a condition that also runs above it.
func (s *splitter) worthCopying(l *leaf, term *sqltree.Node) bool {
	if s.mayRunAt(term, l) {
		return true
	}
	barred := s.barredFrom(term)
	return l.sharded() && slices.ContainsFunc(holders(l), func(node string) bool { return !barred.has(node) })
}

// mayEnter reports whether every holder of the tables in a query may see a condition.
func (s *splitter) mayEnter(q, term *sqltree.Node) bool {
	var leaves []*leaf
	for _, t := range resolve.Tables(q, s.catalog) {
		leaves = append(leaves, &leaf{table: t, parts: t.Parts})
	}
	return s.mayRunAt(term, leaves...)
}

// mayFuse reports whether each holder beneath a block may see its predicates, and what the others do to their shards.
func (s *splitter) mayFuse(b *block) bool {
	var barred members
	for _, p := range b.predicates {
		barred = barred.with(s.barredFrom(p.expr))
	}
	for _, l := range b.leaves {
		barred = barred.with(l.barredFromRows())
	}
	return len(barred) == 0 || !slices.ContainsFunc(holders(b.leaves...), barred.has)
}

// exposed reports whether a member that is barred from a secret could be given any part of the query.
func (s *splitter) exposed(root *block) bool {
	var barred members
	for _, secret := range s.secrets {
		barred = barred.with(secret)
	}
	if len(barred) == 0 {
		return false
	}
	for scan := range root.scans() {
		for _, part := range scan.parts {
			short := s.shortOf([]*catalog.Part{part})
			if scan.table.Source != nil || slices.ContainsFunc(barred, func(name string) bool { return holds(name, part) || !short.has(name) }) {
				return true
			}
		}
	}
	return false
}

// barredFromRows returns the members that may not see how the leaf's rows are chosen or made.
func (l *leaf) barredFromRows() (barred members) {
	for _, more := range l.barred {
		barred = barred.with(more)
	}
	if !l.local {
		return barred
	}
	barred = barred.with(l.block.barred)
	for _, p := range l.block.predicates {
		barred = barred.with(p.barred)
	}
	for _, inner := range l.block.leaves {
		barred = barred.with(inner.barredFromRows())
	}
	return barred
}

// sitesOf returns the sites of barred members. The requester's has the query's text in any case.
func (pl *planner) sitesOf(barred members) (sites []int) {
	for i, site := range pl.sites {
		if i != pl.requester && barred.has(site.Member.Name) {
			sites = append(sites, i)
		}
	}
	return sites
}
