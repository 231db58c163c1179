package access

import (
	"errors"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// Names can be data, so a query binds to no more of a table than all its parties may
// see. Where one of them sees less than the requester, the query would fail to bind or
// give too few columns, and the true cause is a label.

// CheckSchemas returns an error if the requester may see more of a shard's columns than another party.
// For the coordinator it is an [*Ineligible].
func (who Parties) CheckSchemas(paths []Path, snap discovery.Snapshot) error {
	hiddenFrom := func(m privacy.Member) []Path {
		return slices.DeleteFunc(slices.Clone(paths), func(p Path) bool { return !p.Part.Hidden() || !seesLess(p.Part, m, who.Requester, snap) })
	}
	for _, m := range who.Observers {
		if denied := hiddenFrom(m); len(denied) > 0 {
			causes, _ := summarize(obstacles(denied, m, m.Name))
			return fault.New(fault.Refused, "refused: the plan would show columns that are hidden: %s", causes).Fix("Ask at a node that may read them.")
		}
	}
	denied := hiddenFrom(who.Coordinator)
	if len(denied) == 0 {
		return nil
	}
	var eligible []string
	for _, n := range snap.Nodes {
		if n.Offer.SQL && len(hiddenFrom(n.Member)) == 0 {
			eligible = append(eligible, n.Member.Name)
		}
	}
	// It is the table's own label that hides its columns.
	for i, p := range denied {
		denied[i] = Path{Read: &sqlsplit.Read{Table: p.Table, Part: p.Part}}
	}
	return who.ineligible(denied, eligible, snap)
}

// seesLess reports whether m would see less of a shard than the requester, with none of its columns but a rule's.
func seesLess(part *catalog.Part, m, requester privacy.Member, snap discovery.Snapshot) bool {
	return !slices.ContainsFunc(part.Copies, func(cp catalog.Copy) bool {
		n, _ := snap.Node(cp.Node)
		return part.Policy(cp.Node).Label.Admits(m) || ClearedAsWell(n.Offer.Tables, []string{cp.Table}, m, requester)
	})
}

// ClearedAsWell reports whether m satisfies each label on the named tables that the requester does.
func ClearedAsWell(tables []discovery.Table, named []string, m, requester privacy.Member) bool {
	return !slices.ContainsFunc(tables, func(t discovery.Table) bool {
		return slices.ContainsFunc(named, func(name string) bool { return sqltree.Same(name, t.Name) }) &&
			slices.ContainsFunc(t.Labels, func(l privacy.Label) bool { return l.Admits(requester) && !l.Admits(m) })
	})
}

// CheckUnbound looks for a label behind the failure of a query to bind. It returns one of the
// errors of the other checks, or nil if the query names nothing that is hidden from its parties.
func (who Parties) CheckUnbound(failure error, text string, tree *sqltree.Node, tables catalog.Catalog, snap discovery.Snapshot) error {
	paths := leastPaths(tablesIn(tree, tables), text)
	if !slices.ContainsFunc(paths, func(p Path) bool { return p.Part.Hidden() || p.Columns != nil }) {
		return nil
	}
	if err := who.CheckSchemas(paths, snap); err != nil {
		return err
	}
	refusal, refused := errors.AsType[*query.Refusal](who.CheckRequester(paths, false, snap))
	if !refused {
		return who.CheckCoordinator(paths, snap)
	}
	// Where some columns are in sight, it may as well be a mistake in the SQL.
	if e := fault.From(failure); e.Kind == fault.Invalid {
		refusal.Fault = refusal.Fault.Fix("%s\nWith the columns that %s may see, the query fails at %s.", refusal.Fault.Remedy, who.Bearer.Title(who.Requester.Name), e.Cause)
	}
	return refusal
}

// tablesIn returns the tables that a syntax tree names.
func tablesIn(tree *sqltree.Node, tables catalog.Catalog) (named []*catalog.Table) {
	sqltree.MapTables(tree, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		if t := tables.Table(ref.Text("table_name")); t != nil && cte == nil {
			named = ordered.Add(named, t)
		}
		return ref
	})
	return named
}

// leastPaths returns what a query that does not bind would read of the tables at least:
// each shard's rows, and the concealed columns that its text names.
func leastPaths(tables []*catalog.Table, text string) (paths []Path) {
	words := query.Identifiers(text)
	for _, t := range tables {
		for _, part := range t.Parts {
			read := &sqlsplit.Read{Table: t, Part: part}
			for _, cp := range part.Copies {
				for _, c := range cp.Columns {
					if c.Concealed && words[sqltree.Fold(c.Name)] {
						read.Columns = append(read.Columns, c.Name)
					}
				}
			}
			paths = append(paths, Path{Read: read})
		}
	}
	return paths
}
