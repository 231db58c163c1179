package query

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// access is the way in which a read is made for one requester.
type access struct {
	*sqlsplit.Read
	// rule, if set, is the one whose cells stand in for the shard's rows.
	rule *release.Rule
}

// accesses chooses a release rule only for a shard that the requester may not read as it is.
func accesses(reads []*sqlsplit.Read, requester privacy.Member) []access {
	all := make([]access, len(reads))
	for i, read := range reads {
		if all[i] = (access{Read: read}); !read.Cells || all[i].admits(requester) {
			continue
		}
		for _, r := range all[i].offers(requester) {
			if r.Gives(read.Columns, read.Measures) {
				all[i].rule = &r
				break
			}
		}
	}
	return all
}

// offers lists the shard's rules whose cells m may have, those that drop the fewest rows first.
func (a access) offers(m privacy.Member) (rules []release.Rule) {
	for _, r := range a.Part.Copies[0].Releases {
		if (access{a.Read, &r.Rule}).admits(m) {
			rules = append(rules, r.Rule)
		}
	}
	slices.SortStableFunc(rules, func(x, y release.Rule) int {
		return cmp.Or(cmp.Compare(len(x.By), len(y.By)), cmp.Compare(x.MinRows, y.MinRows))
	})
	return rules
}

// under returns the label of what is read, by a policy.
func (a access) under(p catalog.Policy) privacy.Label {
	if a.rule == nil {
		return p.Of(a.Sources()...)
	}
	return p.OfCells(a.rule.ID())
}

// label returns that of what is read from the copy at a node.
func (a access) label(node string) privacy.Label { return a.under(a.Part.Policy(node)) }

// admitsAt reports whether all the members may have what is read from the copy at a node.
func (a access) admitsAt(node string, members ...privacy.Member) bool {
	label := a.label(node)
	return !slices.ContainsFunc(members, func(m privacy.Member) bool { return !label.Admits(m) })
}

// admits reports whether that is so for some copy.
func (a access) admits(members ...privacy.Member) bool {
	return slices.ContainsFunc(a.Part.Copies, func(cp catalog.Copy) bool { return a.admitsAt(cp.Node, members...) })
}

// forbidden returns the accesses that the members may not all make.
func forbidden(all []access, members ...privacy.Member) []access {
	return slices.DeleteFunc(slices.Clone(all), func(a access) bool { return a.admits(members...) })
}

// releasable lists the tables in FROM that m may not read, and of which it may have some cells.
func releasable(all []access, m privacy.Member) (uses []int) {
	for _, a := range forbidden(all, m) {
		if len(a.offers(m)) > 0 {
			uses = append(uses, a.Use)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(uses)))
}
