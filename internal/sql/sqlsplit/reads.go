package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
)

// Read is what one table in FROM needs of one shard.
type Read struct {
	// Table is never one of cells.
	Table *catalog.Table
	Part  *catalog.Part
	// Use numbers the table's place in the query, for [Options.Cells].
	Use int
	// Columns are read as they are.
	Columns []string
	// Cells says that the query only filters and rolls up groups of the rows by
	// Columns, of which it needs the Measures.
	Cells    bool
	Measures []release.Aggregate
}

// Sources lists all the columns that it takes to answer from the shard's rows.
func (r *Read) Sources() []string {
	sources := slices.Clone(r.Columns)
	for _, m := range r.Measures {
		if m != release.Rows {
			sources = append(sources, m.Column)
		}
	}
	return sources
}

// storedNames returns the table's names for the columns that a leaf takes from the shards, and apart from them the measures.
func (l *leaf) storedNames() (names []string, measures []release.Aggregate) {
	for _, c := range l.stored() {
		if m, ok := l.table.Measure(c.index); ok {
			measures = append(measures, m)
		} else {
			names = append(names, l.table.Column(c.index).Name)
		}
	}
	return names, measures
}

// gatherReads gives each table's leaf a read for each of its parts, and returns them all.
func gatherReads(root *block) (reads []*Read) {
	for l := range root.scans() {
		if l.reads != nil {
			continue
		}
		columns, measures := l.storedNames()
		for _, part := range l.parts {
			l.reads = append(l.reads, &Read{Table: l.table.Base(), Part: part, Use: l.use, Columns: columns, Cells: l.table.Source != nil, Measures: measures})
		}
		reads = append(reads, l.reads...)
	}
	return reads
}

// readsOf returns what a sharded leaf reads of a part.
func (l *leaf) readsOf(part *catalog.Part) (reads []*Read) {
	for scan := range scansOf(l) {
		if i := slices.Index(scan.parts, part); i >= 0 {
			reads = append(reads, scan.reads[i])
		}
	}
	return reads
}
