package operator

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// tableJoin joins rows to a table, in instants that stand alone. It probes the index that all queries share.
type tableJoin struct {
	*plan.Join
	table int
	// on is nil if the keys are the whole condition.
	on *Selector
}

func newTableJoin(n node) *tableJoin {
	return &tableJoin{n.Join, *n.inputs[1].Table, residual(n)}
}

// residual returns the selector for a join's On, or nil if it has none.
func residual(n node) *Selector {
	if len(n.Join.On.Terms) == 0 {
		return nil
	}
	return NewSelector(n.Join.On, n.Env)
}

// givesPairs reports whether a join gives a row for each match, with the columns of both inputs.
func givesPairs(kind plan.JoinKind) bool { return kind == plan.Inner || kind == plan.Left }

// givesAlone reports whether a join gives a left row without any right one.
func givesAlone(kind plan.JoinKind, matched bool) bool {
	return kind != plan.Inner && matched == (kind == plan.Semi)
}

// matches are pairs of rows, in the order of the left ones.
type matches struct{ left, right []int32 }

func (m *matches) add(left, right int32) {
	m.left, m.right = append(m.left, left), append(m.right, right)
}

func (j *tableJoin) step(s *step, in []vector.Changes) (out vector.Changes, err error) {
	left := in[0]
	if left.Rows == 0 {
		return out, nil
	}
	held, err := s.table(j.table)
	if err != nil {
		return out, err
	}
	keys, index := left.Pick(j.LeftKeys), held.index(j.RightKeys)
	var result matches
	for from := 0; from < left.Rows; {
		found, to := j.probe(index, keys, from)
		found, err = j.filter(found, left, held.rows)
		if err != nil {
			return out, err
		}
		j.collect(&result, found, from, to)
		if err := checkSize(int64(len(result.left)), len(left.Columns)+len(held.rows.Columns)); err != nil {
			return out, err
		}
		from = to
	}
	out = left.Take(result.left)
	if givesPairs(j.Kind) {
		out.Columns = append(out.Columns, takePadded(held.rows, result.right).Columns...)
	}
	return out, nil
}

// probe returns about bulkRows pairs with equal keys, for the left rows from one up to another.
func (j *tableJoin) probe(index *hashIndex, keys vector.Batch, from int) (found matches, to int) {
	oneWillDo := j.on == nil && !givesPairs(j.Kind)
	var key []byte
	for to = from; to < keys.Rows && len(found.left) < bulkRows; to++ {
		key = keys.AppendKey(key[:0], to)
		for right := index.find(key); right != noRow; right = index.next[right] {
			found.add(int32(to), right)
			if oneWillDo {
				break
			}
		}
	}
	return found, to
}

func (j *tableJoin) filter(m matches, left vector.Changes, right vector.Batch) (matches, error) {
	if j.on == nil {
		return m, nil
	}
	pairs := left.Take(m.left)
	pairs.Columns = slices.Concat(pairs.Columns, right.Take(m.right).Columns)
	kept, err := j.on.choose(pairs.Batch, nil, pairs.Diff)
	return matches{gather(m.left, kept), gather(m.right, kept)}, err
}

// collect adds what the join gives for the left rows from one up to another.
func (j *tableJoin) collect(result *matches, found matches, from, to int) {
	next := 0
	for row := int32(from); row < int32(to); row++ {
		first := next
		for ; next < len(found.left) && found.left[next] == row; next++ {
			if givesPairs(j.Kind) {
				result.add(row, found.right[next])
			}
		}
		if givesAlone(j.Kind, next > first) {
			result.add(row, noRow)
		}
	}
}
