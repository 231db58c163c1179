package secret

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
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
