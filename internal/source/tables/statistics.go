package tables

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// sampleRows is how many rows the counts of distinct values are taken from.
const sampleRows = 1 << 20

// analyze finds a version's columns, and the rounded counts that the planner needs.
func (l *loader) analyze(ctx context.Context, v *version) error {
	columns, err := l.store.Describe(ctx, v.from)
	switch {
	case err != nil:
		return err
	case len(columns) > tabular.MaxColumns:
		return &unavailable{public: fmt.Sprintf("it has more than %d columns", tabular.MaxColumns)}
	case catalog.Find(columns, catalog.NodeColumn) >= 0:
		return &unavailable{public: "its files have a column " + catalog.NodeColumn + ", a name that edged keeps for the shard's owner"}
	}
	counts := []string{"count(*)"}
	if v.stored() {
		counts = append(counts, overEach("count", columns)...)
	}
	counted, err := l.store.Aggregate(ctx, counts, v.from)
	if err != nil {
		return err
	}
	rows, filled := counted[0], counted[1:]
	distinct, err := estimateDistinct(ctx, l.store, v.from, columns, rows)
	if err != nil {
		return err
	}
	for i := range columns {
		c := &columns[i]
		c.Distinct = catalog.Blur(distinct[i])
		c.Blank = slices.Contains(v.blank, c.Name)
		if v.stored() && filled[i] == 0 && !l.hasType(c.Name) {
			c.Type = catalog.Untyped
		}
	}
	v.columns, v.rows = columns, catalog.Blur(rows)
	return nil
}

// estimateDistinct returns about how many values each column has. Past the sample, they are
// taken to grow as they did within it: a key's with the rows, and a category's not at all.
func estimateDistinct(ctx context.Context, store *engine.Store, from string, columns []catalog.Column, rows uint64) ([]uint64, error) {
	inFirst := func(limit int) ([]uint64, error) {
		return store.Aggregate(ctx, overEach("approx_count_distinct", columns), fmt.Sprintf("(FROM %s LIMIT %d)", from, limit))
	}
	distinct, err := inFirst(sampleRows)
	if err != nil {
		return nil, err
	}
	inQuarter := distinct
	if rows > sampleRows {
		inQuarter, err = inFirst(sampleRows / 4)
		if err != nil {
			return nil, err
		}
	}
	for i, n := range distinct {
		// n is taken for a power of the rows. A quarter of them is two doublings.
		power := min(max(math.Log2(float64(n+1)/float64(inQuarter[i]+1))/2, 0), 1)
		distinct[i] = min(uint64(float64(n)*math.Pow(float64(rows)/sampleRows, power)), rows)
	}
	return distinct, nil
}

// overEach returns a call of an aggregate function for each column.
func overEach(function string, columns []catalog.Column) []string {
	calls := make([]string, len(columns))
	for i, c := range columns {
		calls[i] = fmt.Sprintf("%s(%s)", function, sqltree.Ident(c.Name))
	}
	return calls
}
