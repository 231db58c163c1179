package catalog

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/privacy"
)

const (
	// concealedType stands in for a type whose fields are hidden. A query can name any
	// field of it, and so is refused alike whether or not that one exists.
	concealedType = "JSON"
	// hiddenCount stands in for a count that is hidden, for the planner.
	hiddenCount = 16
	// hiddenProblem stands in for a problem, which may name a column.
	hiddenProblem = "its owner's `edged status` says why"
)

// Clearance reports whether someone satisfies a label.
type Clearance func(privacy.Label) bool

// ClearanceOf returns the clearance that the members have in common.
func ClearanceOf(members ...privacy.Member) Clearance {
	return func(label privacy.Label) bool {
		return !slices.ContainsFunc(members, func(m privacy.Member) bool { return !label.Admits(m) })
	}
}

// SeenBy returns as much of a shard's description as a clearance covers, under the
// policy that holds for it. A schema is data: names can be, and types come from values.
func (s Shard) SeenBy(p Policy, cleared Clearance) Shard {
	if s.Hidden || !cleared(p.Label) {
		return s.hidden(p, cleared)
	}
	s.Columns = slices.Clone(s.Columns)
	for i, c := range s.Columns {
		if cleared(p.Of(c.Name)) {
			continue
		}
		s.Columns[i].Distinct = hiddenCount
		if sqltype.Of(c.Type).HoldsNames() {
			s.Columns[i].Type, s.Columns[i].Concealed = concealedType, true
		}
	}
	return s
}

// hidden returns only that the shard exists and its label, with the rules that a clearance covers and their columns.
func (s Shard) hidden(p Policy, cleared Clearance) Shard {
	out := Shard{
		Table: s.Table, Replica: s.Replica, Stream: s.Stream, Incarnation: s.Incarnation, Missing: s.Missing,
		Hidden: true, Rows: hiddenCount, Problem: s.Problem, Policy: Policy{Label: s.Label, Unlisted: s.Ceiling()},
	}
	if s.Missing == Declared && s.Problem != "" && s.Problem != Loading {
		out.Problem = hiddenProblem
	}
	var named []Column
	for _, r := range s.Releases {
		if !cleared(p.OfCells(r.ID())) {
			continue
		}
		out.Releases = append(out.Releases, r)
		for _, name := range r.Columns() {
			named = append(named, Column{Name: name})
		}
	}
	for _, c := range s.Columns {
		if Find(named, c.Name) >= 0 {
			out.Columns = append(out.Columns, Column{Name: c.Name, Type: c.Type, Blank: c.Blank, Distinct: hiddenCount})
		}
	}
	for _, stored := range s.Stored {
		if slices.ContainsFunc(out.Releases, func(r Release) bool { return r.SeriesID() == stored.Series }) {
			out.Stored = append(out.Stored, stored)
		}
	}
	return out
}

// SeenBy returns the copies of tables from [Parts], each as a clearance may see it.
func (c Catalog) SeenBy(cleared Clearance) (copies []Copy) {
	for _, t := range c {
		first := len(copies)
		for _, part := range t.Parts {
			copies = append(copies, part.seenBy(cleared)...)
		}
		borrowTypes(copies[first:])
	}
	return copies
}

func (p *Part) seenBy(cleared Clearance) []Copy {
	seen := slices.Clone(p.Copies)
	for i, cp := range p.Copies {
		policy := p.Policy(cp.Node)
		seen[i].Shard = cp.SeenBy(policy, cleared)
		if cp.Hidden && cleared(policy.Label) {
			seen[i].Problem = cmp.Or(cp.Problem, Undescribed)
		}
	}
	// Whoever may see one copy knows the names that the others label.
	if !(&Part{Copies: seen}).Hidden() {
		for i, cp := range p.Copies {
			seen[i].Policy, seen[i].Stored = cp.Policy, cp.Stored
		}
	}
	// A plan is made from what is known. It is for each owner to assume the worst.
	for i := range seen {
		seen[i].Unlisted = privacy.Label{}
	}
	return seen
}

// Hidden reports whether every copy is hidden.
func (p *Part) Hidden() bool {
	return !slices.ContainsFunc(p.Copies, func(cp Copy) bool { return !cp.Hidden })
}

// Placeholder is the one column of a table that shows none but releases a count of its rows. SQL has no table without a column.
const Placeholder = "(hidden)"

// Bindable gives each table that needs it the [Placeholder], and returns c.
func (c Catalog) Bindable() Catalog {
	for _, t := range c {
		if len(t.Columns) == 0 && t.anyCopy(func(cp Copy) bool { return cp.Hidden && cp.Problem == "" && len(cp.Releases) > 0 }) {
			t.Columns = []Column{{Name: Placeholder, Type: "BOOLEAN", Distinct: 1}}
		}
	}
	return c
}

// borrowTypes gives a concealed column the type that it has in a shard where it is open, so that the two unite.
func borrowTypes(copies []Copy) {
	for _, cp := range copies {
		for i, c := range cp.Columns {
			if !c.Concealed {
				continue
			}
			for _, other := range copies {
				if j := Find(other.Columns, c.Name); j >= 0 && !other.Columns[j].Concealed && other.Columns[j].Type != Untyped {
					cp.Columns[i].Type = other.Columns[j].Type
				}
			}
		}
	}
}

// Labels lists each of the policy's labels once, without what they are on.
func (p Policy) Labels() (labels []privacy.Label) {
	all := []privacy.Label{p.Label, p.Label.Join(p.Unlisted)}
	for _, c := range p.Labelled {
		all = append(all, p.Label.Join(c.Label))
	}
	for _, r := range p.Releases {
		all = append(all, r.Label)
	}
	for _, label := range all {
		if !label.Public() && !slices.ContainsFunc(labels, func(l privacy.Label) bool { return reflect.DeepEqual(l, label) }) {
			labels = append(labels, label)
		}
	}
	return labels
}
