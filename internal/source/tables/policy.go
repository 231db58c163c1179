package tables

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
)

// closed is the policy of a table that is no longer served.
var closed = &catalog.Policy{Label: catalog.Closed}

// flaw says why a rule's cells cannot be made from the columns, or is "".
func flaw(r release.Rule, columns []catalog.Column) string {
	for _, name := range r.Columns() {
		if catalog.Find(columns, name) < 0 {
			return fmt.Sprintf("its files have no column %q", name)
		}
	}
	for _, m := range r.Measures() {
		if i := catalog.Find(columns, m.Column); i >= 0 && columns[i].Type != catalog.Untyped {
			if _, ok := m.Type(columns[i].Type); !ok {
				return fmt.Sprintf("its column %q is %s, which cannot be added up", m.Column, columns[i].Type)
			}
		}
	}
	return ""
}

// offered returns the table's policy without the rules that its files do not suit.
func (t *table) offered() catalog.Policy {
	p := *t.policy
	if t.columns != nil {
		p.Releases = slices.DeleteFunc(slices.Clone(p.Releases), func(r catalog.Release) bool { return flaw(r.Rule, t.columns) != "" })
	}
	return p
}
