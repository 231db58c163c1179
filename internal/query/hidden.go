package query

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// A query binds to no more of a table than its requester and its coordinator may both
// see. If it fails to for that reason, the true cause is a label, and not the SQL.

// leastReads returns what a query that does not bind would read of the tables at least:
// each shard's rows, and the concealed columns that its text names.
func leastReads(tables []*catalog.Table, text string) (reads []access) {
	words := identifiers(text)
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
			reads = append(reads, access{Read: read})
		}
	}
	return reads
}

// blind reports whether a member would see less of a shard than the requester, with none of its columns but a rule's.
func blind(part *catalog.Part, m, requester privacy.Member, snap discovery.Snapshot) bool {
	return !slices.ContainsFunc(part.Copies, func(cp catalog.Copy) bool {
		n, _ := snap.Node(cp.Node)
		return part.Policy(cp.Node).Label.Admits(m) || clearedAsWell(n.Offer.Tables, []string{cp.Table}, m, requester)
	})
}

// outseen returns an error if the requester may see more of some reads' shards than one of those who plan for it.
func (s *Service) outseen(reads []access, st *statement, snap discovery.Snapshot) error {
	requester, coordinator := s.parties(st)
	lacks := func(m privacy.Member) []access {
		return slices.DeleteFunc(slices.Clone(reads), func(a access) bool { return !a.Part.Hidden() || !blind(a.Part, m, requester, snap) })
	}
	if st.as != nil {
		for _, m := range []privacy.Member{st.as.asker, s.mesh.Self()} {
			if denied := lacks(m); len(denied) > 0 {
				causes, _ := spell(obstacles(denied, m, m.Name))
				return fault.New(fault.Refused, "refused: the plan would show columns that are hidden: %s", causes).Fix("Ask at a node that may read them.")
			}
		}
	}
	if len(lacks(coordinator)) == 0 {
		return nil
	}
	var able []string
	for _, n := range snap.Nodes {
		if n.Offer.SQL && len(lacks(n.Member)) == 0 {
			able = append(able, n.Member.Name)
		}
	}
	var counts []access
	for _, a := range lacks(coordinator) {
		counts = append(counts, access{Read: &sqlsplit.Read{Table: a.Table, Part: a.Part}})
	}
	return newUnfit(leastObstacles(counts, requester, coordinator, snap), able)
}

// unbound returns the label that a failure to bind comes down to, or else that failure.
func (s *Service) unbound(ctx context.Context, err error, text string, st *statement, v *view, snap discovery.Snapshot) error {
	failed, ok := errors.AsType[*setback](err)
	if !ok {
		return err
	}
	tree, invalid := s.engine.ParseUnder(ctx, text, sqltree.GuardTemplate)
	if invalid != nil {
		return err
	}
	var named []*catalog.Table
	sqltree.MapTables(tree, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		if t := v.tables.Table(ref.Text("table_name")); t != nil && cte == nil && !slices.Contains(named, t) {
			named = append(named, t)
		}
		return ref
	})
	reads := leastReads(named, text)
	if !slices.ContainsFunc(reads, func(a access) bool { return a.Part.Hidden() || a.Columns != nil }) {
		return err
	}
	if err := s.outseen(reads, st, snap); err != nil {
		return err
	}
	requester, coordinator := s.parties(st)
	if refused, ok := errors.AsType[*Refusal](refusal(&sqlsplit.Query{}, reads, requester, st.Bearer, snap)); ok {
		// Where some columns are in sight, it may as well be a slip.
		if e := fault.From(failed.err); e.Kind == fault.Invalid {
			refused.words = refused.words.Fix("%s\nWith the columns that %s may see, the query fails at %s.", refused.words.Remedy, st.Bearer.Title(requester.Name), e.Cause)
		}
		return &setback{err: refused}
	}
	return cmp.Or(unfitness(reads, requester, coordinator, snap), err)
}
