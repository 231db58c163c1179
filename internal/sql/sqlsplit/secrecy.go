package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// secrecy says where a part of the query may run, given who may not see its
// literals (package secret) or its names (see outsidersOf).
//
// A rule moves a secret to the shards only if no holder is barred. A leaf's filter
// is the exception: it is then a copy, which each holder applies or goes without.
// The search keeps every other step with a secret, and its output, from barred sites.
type secrecy struct {
	literals  secret.Literals
	outsiders secret.Members
	columns   *columnIndex
}

// barredFrom returns the members that may not see all of a tree.
func (s *secrecy) barredFrom(tree *sqltree.Node) secret.Members {
	barred := s.literals.BarredFrom(tree)
	if len(s.outsiders) > 0 && !s.columns.onlyNode(tree) {
		return barred.With(s.outsiders)
	}
	return barred
}

// mayRunAt reports whether every holder beneath the leaves may see the tree.
func (s *secrecy) mayRunAt(tree *sqltree.Node, leaves ...*leaf) bool {
	return noneHolds(s.barredFrom(tree), leaves)
}

// isWithheld reports whether a condition reads one leaf, which cannot be relied on to apply
// it. A nested block always can, since it finishes only where the condition may be seen.
func (s *secrecy) isWithheld(term *sqltree.Node) bool {
	leaves := s.columns.leavesIn(term)
	return len(leaves) == 1 && leaves[0].sharded() && !s.mayRunAt(term, leaves[0])
}

// worthCopying reports whether a leaf gains by a condition that also runs above it.
func (s *secrecy) worthCopying(l *leaf, term *sqltree.Node) bool {
	barred := s.barredFrom(term)
	if noneHolds(barred, []*leaf{l}) {
		return true
	}
	return l.sharded() && slices.ContainsFunc(holders(l), func(node string) bool { return !barred.Has(node) })
}

// mayFuse reports whether each holder beneath a block may see its predicates, and what the others do to their shards.
func (s *secrecy) mayFuse(b *block) bool {
	var barred secret.Members
	for _, p := range b.predicates {
		barred = barred.With(s.barredFrom(p.expr))
	}
	for _, l := range b.leaves {
		barred = barred.With(l.barredFromRows())
	}
	return noneHolds(barred, b.leaves)
}

// reachesBarred reports whether a member that is barred from a literal could be given any part of the query.
func (s *secrecy) reachesBarred(root *block, members []privacy.Member) bool {
	barred := s.literals.BarredFromAny()
	if len(barred) == 0 {
		return false
	}
	for scan := range root.scans() {
		for _, part := range scan.parts {
			short := secret.ShortOf(members, []*catalog.Part{part})
			involved := func(name string) bool { return part.HeldBy(name) || !short.Has(name) }
			// Cells may go to members that fall short of the rows.
			if scan.table.Source != nil || slices.ContainsFunc(barred, involved) {
				return true
			}
		}
	}
	return false
}

// holders returns the nodes that have a copy of a shard beneath the leaves, some perhaps twice.
func holders(leaves ...*leaf) (nodes []string) {
	for scan := range scansOf(leaves...) {
		for _, part := range scan.parts {
			for _, cp := range part.Copies {
				nodes = append(nodes, cp.Node)
			}
		}
	}
	return nodes
}

func noneHolds(members secret.Members, leaves []*leaf) bool {
	return len(members) == 0 || !slices.ContainsFunc(holders(leaves...), members.Has)
}

// barredFromRows returns the members that may not see how the leaf's rows are chosen or made.
func (l *leaf) barredFromRows() (barred secret.Members) {
	for _, more := range l.barred {
		barred = barred.With(more)
	}
	if !l.local {
		return barred
	}
	barred = barred.With(l.block.barred)
	for _, p := range l.block.predicates {
		barred = barred.With(p.barred)
	}
	for _, inner := range l.block.leaves {
		barred = barred.With(inner.barredFromRows())
	}
	return barred
}
