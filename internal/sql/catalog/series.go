package catalog

import (
	"slices"

	"github.com/edged/edged/internal/sql/release"
)

// Stored is the edition of a stored release that a replica holds.
type Stored struct {
	Series string
	release.Edition
}

// Series returns the rules that share a stored release.
func (p Policy) Series(id string) (s release.Series) {
	for _, r := range p.Releases {
		if r.SeriesID() != id {
			continue
		}
		s.Rules = append(s.Rules, r.Rule)
		for _, margin := range p.margins(r) {
			if !slices.ContainsFunc(s.Margins, func(m []string) bool { return slices.Equal(m, margin) }) {
				s.Margins = append(s.Margins, margin)
			}
		}
	}
	return s
}

// margins returns, for each by column that some member with both the rule and the table
// may not read, the by columns that such a member may. Any coarser total follows from those.
func (p Policy) margins(r Release) (margins [][]string) {
	by := slices.Sorted(slices.Values(r.By))
	for _, closed := range by {
		open := func(columns ...string) bool { return !p.Of(columns...).Join(r.Label).Covers(p.Of(closed)) }
		// It takes a count, or the same column's values, to subtract from a total.
		if open() && slices.ContainsFunc(r.Measures(), func(m release.Aggregate) bool { return m.Function == "count" || open(m.Column) }) {
			margins = append(margins, slices.DeleteFunc(slices.Clone(by), func(column string) bool { return !open(column) }))
		}
	}
	return margins
}

// Edition returns the edition of a series that the shard holds.
func (s Shard) Edition(series string) release.Edition {
	if i := slices.IndexFunc(s.Stored, func(stored Stored) bool { return stored.Series == series }); i >= 0 {
		return s.Stored[i].Edition
	}
	return release.Edition{}
}

// Keeper returns the only copy that may renew a series, and the newest edition that any holds.
// It is the copy that made that edition, or failing that the first that holds it.
func (p *Part) Keeper(series string) (node string, newest release.Edition) {
	node = p.Copies[0].Node
	for _, cp := range p.Copies {
		if e := cp.Edition(series); e.After(newest) {
			node, newest = cp.Node, e
		}
	}
	if slices.ContainsFunc(p.Copies, func(cp Copy) bool { return cp.Node == newest.Keeper }) {
		node = newest.Keeper
	}
	return node, newest
}
