package catalog

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// Policy is who may have what of a shard, as its owner declares it.
type Policy struct {
	// Label is taken by every scan.
	Label privacy.Label
	// Labelled is kept apart from the shard's columns, since it holds even while the files cannot be read.
	Labelled []ColumnLabel `msgpack:",omitempty"`
	// Unlisted is added by any column, where Labelled is hidden.
	Unlisted privacy.Label `msgpack:",omitempty"`
	Releases []Release     `msgpack:",omitempty"`
}

// ColumnLabel is what a column adds to its table's label.
type ColumnLabel struct {
	Column string
	Label  privacy.Label
}

// Release is a rule, and the label of its cells.
type Release struct {
	release.Rule
	Label privacy.Label
}

// Of returns the label of a scan of the columns.
func (p Policy) Of(columns ...string) privacy.Label {
	label := p.Label
	if len(columns) > 0 && !p.Unlisted.Public() {
		label = label.Join(p.Unlisted)
	}
	for _, c := range p.Labelled {
		if slices.ContainsFunc(columns, func(name string) bool { return sqltree.Same(name, c.Column) }) {
			label = label.Join(c.Label)
		}
	}
	return label
}

// Ceiling returns the label of a scan of all the columns.
func (p Policy) Ceiling() privacy.Label {
	label := p.Label.Join(p.Unlisted)
	for _, c := range p.Labelled {
		label = label.Join(c.Label)
	}
	return label
}

// Closed is the label that no member satisfies.
var Closed = privacy.Label{Level: privacy.MaxLevel, Allow: []privacy.List{{}}}

// OfCells returns the label of the cells of the rule with an ID, or Closed if there is none.
func (p Policy) OfCells(id string) privacy.Label {
	if r, ok := p.Release(id); ok {
		return r.Label
	}
	return Closed
}

// Release returns the rule with an ID, if there is one.
func (p Policy) Release(id string) (Release, bool) {
	if i := slices.IndexFunc(p.Releases, func(r Release) bool { return r.ID() == id }); i >= 0 {
		return p.Releases[i], true
	}
	return Release{}, false
}

// Policy returns the policy that holds for the copy at owner: the strictest of all the
// copies'. The owner counts as on the others' lists, since it holds the same rows.
func (p *Part) Policy(owner string) Policy {
	if len(p.Copies) == 1 {
		return p.Copies[0].Policy
	}
	return strictest(p.Copies, owner)
}

func strictest(copies []Copy, owners ...string) (out Policy) {
	join := func(label, other privacy.Label) privacy.Label {
		label = label.Join(privacy.Label{Level: other.Level})
		for _, list := range other.Allow {
			label = label.Join(privacy.Label{Allow: []privacy.List{slices.Concat(list, owners)}})
		}
		return label
	}
	for _, r := range copies[0].Releases {
		out.Releases = append(out.Releases, Release{Rule: r.Rule})
	}
	for _, cp := range copies {
		out.Label, out.Unlisted = join(out.Label, cp.Label), join(out.Unlisted, cp.Unlisted)
		for _, c := range cp.Labelled {
			i := slices.IndexFunc(out.Labelled, func(o ColumnLabel) bool { return sqltree.Same(o.Column, c.Column) })
			if i < 0 {
				i = len(out.Labelled)
				out.Labelled = append(out.Labelled, ColumnLabel{Column: c.Column})
			}
			out.Labelled[i].Label = join(out.Labelled[i].Label, c.Label)
		}
		// Two copies with different rules could be subtracted from each other.
		var common []Release
		for _, r := range out.Releases {
			if same, ok := cp.Release(r.ID()); ok {
				common = append(common, Release{r.Rule, join(r.Label, same.Label)})
			}
		}
		out.Releases = common
	}
	return out
}

// Mismatch describes copies whose owners gave them different policies, or is "".
func (p *Part) Mismatch() string {
	if len(p.Copies) == 1 {
		return ""
	}
	// Each owner is on its own lists, which is no disagreement.
	var owners []string
	for _, cp := range p.Copies {
		owners = append(owners, cp.Node)
	}
	first := p.Copies[0]
	a := strictest(p.Copies[:1], owners...)
	for _, cp := range p.Copies[1:] {
		b := strictest([]Copy{cp}, owners...)
		labelled := func(what string, columns ...string) string {
			return fmt.Sprintf("%sreplica %s of table %s is labelled (%v) on node %s but (%v) on node %s, so the strictest holds for both",
				what, p.Name, first.Table, first.Of(columns...), first.Node, cp.Of(columns...), cp.Node)
		}
		if !reflect.DeepEqual(a.Label, b.Label) {
			return labelled("")
		}
		if first.Hidden || cp.Hidden {
			continue // What is hidden cannot be compared.
		}
		for _, c := range slices.Concat(a.Labelled, b.Labelled) {
			if !reflect.DeepEqual(a.Of(c.Column), b.Of(c.Column)) {
				return labelled("column "+c.Column+" in ", c.Column)
			}
		}
		for _, r := range slices.Concat(a.Releases, b.Releases) {
			x, inA := a.Release(r.ID())
			if y, inB := b.Release(r.ID()); inA != inB || !reflect.DeepEqual(x.Label, y.Label) {
				return fmt.Sprintf("nodes %s and %s differ on releasing %v from replica %s of table %s, so the strictest holds for both",
					first.Node, cp.Node, r.Rule, p.Name, first.Table)
			}
		}
	}
	return ""
}

// IsLabelled reports whether some shard gives the column a label of its own.
func (t *Table) IsLabelled(column string) bool {
	return t.anyCopy(func(cp Copy) bool {
		return slices.ContainsFunc(cp.Labelled, func(c ColumnLabel) bool { return sqltree.Same(c.Column, column) })
	})
}

// Guarded reports whether it matters to the policy which of the table's columns a query reads.
func (t *Table) Guarded() bool {
	return t.anyCopy(func(cp Copy) bool { return len(cp.Labelled)+len(cp.Releases) > 0 })
}

func (t *Table) anyCopy(test func(Copy) bool) bool {
	return slices.ContainsFunc(t.Parts, func(p *Part) bool { return slices.ContainsFunc(p.Copies, test) })
}
