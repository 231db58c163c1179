package secret

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/privacy"
)

// Members is a sorted set of names. No method changes one.
type Members []string

// Has reports whether the set has a name.
func (m Members) Has(name string) bool { return slices.Contains(m, name) }

// With returns the set with more names, which may be in any order.
func (m Members) With(names []string) Members {
	if len(names) == 0 {
		return m
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(m, names))))
}

// ShortOf returns the members that fall short of the columns' label on any of the
// parts. With no column, the label is the table's.
func ShortOf(members []privacy.Member, parts []*catalog.Part, columns ...string) Members {
	var short []string
	for _, part := range parts {
		label := part.Policy(part.Copies[0].Node).Of(columns...)
		for _, m := range members {
			// The owner of a replica counts as on the other copies' lists.
			cleared := label.Admits(m) || part.HeldBy(m.Name) && part.Policy(m.Name).Of(columns...).Admits(m)
			if !cleared {
				short = append(short, m.Name)
			}
		}
	}
	return Members(nil).With(short)
}

// UnawareOf returns those of the involved members that may not know a column's name, or its fields.
func UnawareOf(t *catalog.Table, c catalog.Column, members []privacy.Member, involved func(privacy.Member) bool) (unaware []string) {
	hasFields := sqltype.Of(c.Type).HoldsNames()
	for _, m := range members {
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
		if !slices.ContainsFunc(t.Parts, knows) && involved(m) && ShortOf(members, t.Parts, c.Name).Has(m.Name) {
			unaware = append(unaware, m.Name)
		}
	}
	return unaware
}
