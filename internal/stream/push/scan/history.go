package scan

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// lastRows is the feeder of a Rows window that is reading its history. Of the events before
// the query's first instant it keeps the last of each key, which are all that can be in the window then.
type lastRows struct {
	feeder
	feed *plan.Feed
	gate gate

	rows vector.Changes
	late int64
	// trimmed is how many rows the last trim left.
	trimmed int
	// isRevisable says that a row may be taken back, and bring an older one into the window again.
	isRevisable bool
}

func (l *lastRows) Add(e operator.Events, kept []int32) error {
	if err := l.feeder.Add(e, kept); err != nil {
		return err
	}
	rows, late := l.feeder.Flush()
	if rows.Rows > 0 {
		l.rows.Extend(rows)
	}
	l.late += late
	l.isRevisable = l.isRevisable || e.Revisable != nil || e.Diff != nil
	if l.rows.Rows > 2*l.trimmed {
		l.trim()
	}
	return nil
}

func (l *lastRows) trim() {
	if l.isRevisable || l.rows.Rows == 0 {
		return
	}
	c, extra := l.rows, l.feed.Extra()
	keys, offsets := vector.Batch{Columns: c.Columns[plan.ByColumn:extra]}, c.Columns[extra+1].Ints
	latest := vector.All(c.Rows)
	slices.SortFunc(latest, func(a, b int32) int {
		return cmp.Or(cmp.Compare(c.At[b], c.At[a]), cmp.Compare(offsets[b], offsets[a]))
	})
	counts, isOut := map[string]int64{}, make([]bool, c.Rows)
	var key []byte
	for _, row := range latest {
		if c.At[row] >= l.gate.history || offsets[row] >= l.gate.fresh {
			continue
		}
		key = keys.AppendKey(key[:0], int(row))
		isOut[row] = counts[string(key)] == l.feed.Window.Size
		if !isOut[row] {
			counts[string(key)]++
		}
	}
	l.rows = c.Where(func(row int) bool { return !isOut[row] })
	l.trimmed = l.rows.Rows
}

func (l *lastRows) Flush() (rows vector.Changes, late int64) {
	l.trim()
	rows, late = l.rows, l.late
	l.rows, l.late, l.trimmed = vector.Changes{}, 0, 0
	return rows, late
}

func (l *lastRows) Size() int  { return l.rows.Size() }
func (l *lastRows) Due() int64 { return plan.Never }
