package operator

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/state"
)

// table is a Table node in a Continuous stage. It gives the differences between the rows that it has seen.
type table struct {
	index int
	seen  *relation
	// digest is that of the last Held.
	digest *state.Cell[[]byte]
}

func newTable(n node) *table {
	return &table{*n.Table, newRelation(n.Space, n.name+"rows", n.Types), state.NewCell[[]byte](n.Space, n.name+"digest")}
}

func (t *table) step(s *step, _ []vector.Changes) (vector.Changes, error) {
	held, err := s.table(t.index)
	if err != nil || held.digest() == string(t.digest.Get()) {
		return vector.Changes{}, err
	}
	changes, err := t.seen.succeed(vector.Batch.AppendRow)
	if err != nil {
		return vector.Changes{}, err
	}
	changes.next(held.rows, nil, s.From)
	t.digest.Set([]byte(held.digest()))
	return changes.out, nil
}

// repeatedTable returns a Table node for instants that stand alone. It gives all the rows at each.
func repeatedTable(index int) func(*step, []vector.Changes) (vector.Changes, error) {
	return func(s *step, _ []vector.Changes) (out vector.Changes, err error) {
		held, err := s.table(index)
		if err != nil {
			return out, err
		}
		rows := held.rows
		if err := checkSize(int64(rows.Rows)*int64(len(s.Instants)), len(rows.Columns)); err != nil {
			return out, err
		}
		for now := range s.instants {
			if now.begins {
				out.Extend(vector.Changes{Batch: rows, At: repeat(now.at, rows.Rows), Diff: repeat(1, rows.Rows)})
			}
		}
		return out, nil
	}
}

func repeat(n int64, count int) []int64 { return slices.Repeat([]int64{n}, count) }
