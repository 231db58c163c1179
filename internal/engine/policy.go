package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/release"
	"github.com/edged/edged/internal/sqltree"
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

// Revised returns the shard's policy, and whether it has changed since the scan began.
func (s *Scan) Revised() (catalog.Policy, bool) { return s.revised() }

// Cells makes the cells that a rule releases. They are made apart from the
// fragment that reads them, or DuckDB would move its conditions below the
// threshold, where one that fails would quote a dropped row.
func (e *Engine) Cells(ctx context.Context, s *Scan, r release.Rule) (*Piece, error) {
	rows, err := s.Input("rows", r.Columns())
	var piece *Piece
	if err == nil {
		piece, err = e.Make(ctx, Fragment{SQL: r.Cells(rows.name), Inputs: []Input{rows}, Clock: e.Now(), Encoding: ParquetFast})
	}
	switch {
	case err == nil:
		return piece, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	e.log.Warn("cannot make a release rule's cells", "table", s.Table, "rule", r.String(), "why", err)
	return nil, fault.New(fault.Failed, "the cells of table %s cannot be made", s.Table).Fix("That node's log says why.")
}

// labelledNames lists the columns that every file of a table must have.
func labelledNames(spec config.Table) (names []string) {
	for _, c := range spec.Labels {
		names = append(names, sqltree.Fold(c.Column))
	}
	return names
}
