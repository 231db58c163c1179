package query

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
)

// readAt names the nodes whose copies of a shard the plan reads.
func (p *plan) readAt(a access) (nodes []string) {
	for _, f := range p.Fragments {
		scans := slices.ContainsFunc(f.Scans, func(in sqlsplit.Scan) bool { return sqltree.Same(in.Table, a.Table.Name) })
		if scans && slices.Contains(p.copies[a.Read], p.site(f)) {
			nodes = united(nodes, []string{p.site(f)})
		}
	}
	return nodes
}

// lackedColumns warns of each column that is read from a shard that does not have it, as a misspelt one would be.
func (p *plan) lackedColumns() (warnings []string) {
	for _, a := range p.reads {
		for _, name := range a.Sources() {
			var nodes []string
			for _, cp := range a.Part.Copies {
				if catalog.Find(cp.Columns, name) < 0 && slices.Contains(p.readAt(a), cp.Node) {
					nodes = append(nodes, cp.Node)
				}
			}
			if nodes != nil {
				warnings = append(warnings, fmt.Sprintf("table %s has no column %s on node %s, so it is NULL in those rows", a.Table.Name, name, strings.Join(nodes, " and ")))
			}
		}
	}
	return warnings
}

// releaseWarnings tells, for each rule that is used, what it leaves out, and how old its cells are if they have been read.
func (p *plan) releaseWarnings(ages []releaseAge) (warnings []string) {
	released := slices.DeleteFunc(slices.Clone(p.reads), func(a access) bool { return a.rule == nil || p.copies[a.Read] == nil })
	for _, a := range released {
		var shards []string
		for _, other := range released {
			if other.Table == a.Table && other.rule.ID() == a.rule.ID() {
				shards = united(shards, []string{other.Part.Name})
			}
		}
		counted := "values"
		if a.rule.Unit != "" {
			counted += " of " + a.rule.Unit
		}
		warning := fmt.Sprintf("the answer is released: table %s on %s gives only %v, and small cells, of fewer than %d %s, are left out",
			a.Table.Name, strings.Join(shards, " and "), *a.rule, a.rule.MinRows, counted)
		oldest := time.Duration(-1)
		for _, age := range ages {
			if sqltree.Same(age.Table, a.Table.Name) && age.Rule == a.rule.ID() {
				oldest = max(oldest, age.Age)
			}
		}
		if oldest >= 0 {
			warning += fmt.Sprintf("; a cell is renewed only after that many have changed, and the oldest is %s old", roughly(oldest))
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

func roughly(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return "under 2 minutes"
	case d < 2*time.Hour:
		return fmt.Sprintf("%d minutes", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d hours", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/(24*time.Hour))
}

// conclude adds the warnings that only a run can give.
func (p *plan) conclude(out *outcome, compared []string) {
	planned := p.releaseWarnings(nil)
	p.warnings = slices.DeleteFunc(p.warnings, func(w string) bool { return slices.Contains(planned, w) })
	p.warnings = united(p.warnings, slices.Concat(p.releaseWarnings(out.Ages), slices.Sorted(slices.Values(out.Notices)), compared))
}
