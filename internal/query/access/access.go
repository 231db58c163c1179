// Package access checks what a query reads against the labels in the adverts, before any
// data moves, and words a refusal: which label stands in the way, and what would change that.
//
// It does no I/O, and nothing rests on it but good errors and plans that can run:
// each site checks again, by its own labels, all that it sends.
package access

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// Path is the way in which one requester reads a shard: its rows, or its released cells.
type Path struct {
	*sqlsplit.Read
	// Rule, if set, is the one whose cells stand in for the shard's rows.
	Rule *release.Rule
}

// Choose returns a path for each read. It takes a release rule only for a shard that the requester may not read as it is.
func Choose(reads []*sqlsplit.Read, requester privacy.Member) []Path {
	paths := make([]Path, len(reads))
	for i, read := range reads {
		paths[i] = Path{Read: read}
		if !read.Cells || paths[i].admits(requester) {
			continue
		}
		for _, r := range paths[i].rulesFor(requester) {
			if r.Gives(read.Columns, read.Measures) {
				paths[i].Rule = &r
				break
			}
		}
	}
	return paths
}

// Releasable lists the tables in FROM that m may not read, and of which it may have some cells.
func Releasable(paths []Path, m privacy.Member) (uses []int) {
	for _, p := range forbidden(paths, m) {
		if len(p.rulesFor(m)) > 0 {
			uses = append(uses, p.Use)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(uses)))
}

// rulesFor lists the shard's rules whose cells m may have, those that drop the fewest rows first.
func (p Path) rulesFor(m privacy.Member) (rules []release.Rule) {
	for _, r := range p.Part.Copies[0].Releases {
		if (Path{p.Read, &r.Rule}).admits(m) {
			rules = append(rules, r.Rule)
		}
	}
	slices.SortStableFunc(rules, func(x, y release.Rule) int {
		return cmp.Or(cmp.Compare(len(x.By), len(y.By)), cmp.Compare(x.MinRows, y.MinRows))
	})
	return rules
}

// LabelUnder returns the label of what is read, by a policy.
func (p Path) LabelUnder(policy catalog.Policy) privacy.Label {
	if p.Rule == nil {
		return policy.Of(p.Sources()...)
	}
	return policy.OfCells(p.Rule.ID())
}

// LabelAt returns the label of what is read from the copy at a node.
func (p Path) LabelAt(node string) privacy.Label { return p.LabelUnder(p.Part.Policy(node)) }

// admits reports whether the shard has a copy that all the members may read by this path.
func (p Path) admits(members ...privacy.Member) bool {
	return slices.ContainsFunc(p.Part.Copies, func(cp catalog.Copy) bool {
		label := p.LabelAt(cp.Node)
		return !slices.ContainsFunc(members, func(m privacy.Member) bool { return !label.Admits(m) })
	})
}

// forbidden returns the paths that the members may not all take.
func forbidden(paths []Path, members ...privacy.Member) []Path {
	return slices.DeleteFunc(slices.Clone(paths), func(p Path) bool { return p.admits(members...) })
}

// Parties is the members who must satisfy the labels of a query.
type Parties struct {
	// Requester is the member on whose behalf it runs, held to the level of its Bearer.
	Requester privacy.Member
	Bearer    exchange.Bearer
	// Coordinator is the node that directs it.
	Coordinator privacy.Member
	// Observers are shown its plan without being either of those.
	Observers []privacy.Member
}
