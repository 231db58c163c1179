package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edged/edged/internal/sql/release"
)

// cellsSuffix has a control character, which the name of no real table may.
const cellsSuffix = "\x1fcells"

// WithCells returns the catalog with one more table for each that has release
// rules. Its rows are cells: the table's columns, and then every measure that a
// rule gives. A shard that may be read as it is makes a cell of each row.
func (c Catalog) WithCells() Catalog {
	all := slices.Clone(c)
	for _, t := range c {
		cells := &Table{Name: t.Name + cellsSuffix, Parts: t.Parts, Columns: slices.Clone(t.Columns), Conflicts: maps.Clone(t.Conflicts), Source: t}
		for _, part := range t.Parts {
			for _, r := range part.Copies[0].Releases {
				for _, m := range r.Measures() {
					cells.addMeasure(m)
				}
			}
		}
		if len(cells.Measures) > 0 && len(t.Columns) > 0 {
			all = append(all, cells)
		}
	}
	return all
}

func (t *Table) addMeasure(m release.Aggregate) {
	var of Column
	i := Find(t.Source.Columns, m.Column)
	if i >= 0 {
		of = t.Columns[i]
	}
	typ, ok := m.Type(of.Type)
	if !ok || i < 0 && m != release.Rows || Find(t.Columns, m.Name()) >= 0 {
		return
	}
	if why := t.Conflicts[i]; why != "" {
		t.Conflicts[len(t.Columns)] = why
	}
	t.Columns = append(t.Columns, Column{Name: m.Name(), Type: typ})
	t.Measures = append(t.Measures, m)
}

// Cells returns the table of t's cells in a catalog from WithCells, or nil.
func (c Catalog) Cells(t *Table) *Table {
	if cells := c.Table(t.Name + cellsSuffix); cells != nil && cells.Source == t {
		return cells
	}
	return nil
}

// Base returns the table itself, or for one of cells the table that they are made from.
func (t *Table) Base() *Table { return cmp.Or(t.Source, t) }

// Measure returns the measure that a column holds, if it holds one.
func (t *Table) Measure(column int) (release.Aggregate, bool) {
	if i := column - len(t.Base().Columns); i >= 0 && i < len(t.Measures) {
		return t.Measures[i], true
	}
	return release.Aggregate{}, false
}
