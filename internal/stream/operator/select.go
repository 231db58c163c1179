package operator

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Selector runs a plan.Filter.
type Selector struct {
	// terms has those on bare columns first, since they cost no call of DuckDB.
	terms []term
	fail  func(int64, func() string)
}

type term struct {
	*plan.Term
	calc calc
}

// NewSelector returns the filter's.
func NewSelector(f plan.Filter, env Env) *Selector {
	s := &Selector{fail: env.Fail}
	for _, bare := range []bool{true, false} {
		for i := range f.Terms {
			if t := &f.Terms[i]; (t.Calc == nil) == bare {
				s.terms = append(s.terms, term{t, prepare(t.Calc, env)})
			}
		}
	}
	return s
}

// Select returns those of some rows that the filter keeps. The rows are in ascending order, or nil
// for all, and are left as they are. The result is never nil.
func (s *Selector) Select(b vector.Batch, rows []int32) ([]int32, error) {
	return s.choose(b, rows, nil)
}

// Apply returns the changes that the filter keeps.
func (s *Selector) Apply(c vector.Changes) (vector.Changes, error) {
	kept, err := s.edit(editsOf(c))
	return kept.changes(), err
}

func (s *Selector) edit(e edits) (edits, error) {
	rows, err := s.choose(e.Batch, nil, e.enters)
	return e.keep(rows), err
}

// choose is Select for rows that may stand for several, or leave.
func (s *Selector) choose(b vector.Batch, rows []int32, diff []int64) ([]int32, error) {
	if rows == nil {
		rows = vector.All(b.Rows)
	} else {
		rows = slices.Clone(rows)
	}
	// A row on which a term fails stays in until the end, since another may yet reject it.
	var failures map[int32]failure
	for _, t := range s.terms {
		if len(rows) == 0 {
			break
		}
		if t.Calc == nil {
			column := &b.Columns[t.Column]
			rows = slices.DeleteFunc(rows, func(row int32) bool { return !Holds(t.Term, column, int(row)) })
			continue
		}
		in := b.Pick(t.Calc.Reads)
		if len(rows) < b.Rows {
			in = in.Take(rows)
		}
		out, failed, err := t.calc.fn.Eval(in)
		if err != nil {
			return nil, err
		}
		var bad []int32
		if failed != nil {
			bad = failed[0]
		}
		if failures == nil && len(bad) > 0 {
			failures = map[int32]failure{}
		}
		still := rows[:0]
		for i, row := range rows {
			if len(bad) > 0 && int(bad[0]) == i {
				failures[row], bad = failure{t.calc, in, i, 0}, bad[1:]
			} else if !Holds(t.Term, &out.Columns[0], i) {
				continue
			}
			still = append(still, row)
		}
		rows = still
	}
	if failures != nil {
		rows = s.dropFailed(rows, failures, diff)
	}
	return rows, nil
}

func (s *Selector) dropFailed(rows []int32, failures map[int32]failure, diff []int64) []int32 {
	var count int64
	var last failure
	rows = slices.DeleteFunc(rows, func(row int32) bool {
		f, failed := failures[row]
		if failed && entering(diff, row) > 0 {
			count, last = count+entering(diff, row), f
		}
		return failed
	})
	if count > 0 {
		s.fail(count, last.describer())
	}
	return rows
}

// Holds reports whether a term does for one of a vector's values.
func Holds(t *plan.Term, v *vector.Vector, row int) bool {
	if v.IsNull(row) {
		return false
	}
	if t.Op == plan.Equal {
		for i := range t.Values {
			if compareTo(v, row, &t.Values[i]) == 0 {
				return true
			}
		}
		return false
	}
	order := compareTo(v, row, &t.Values[0])
	switch t.Op {
	case plan.Less:
		return order < 0
	case plan.LessOrEqual:
		return order <= 0
	case plan.Greater:
		return order > 0
	case plan.GreaterOrEqual:
		return order >= 0
	}
	return order != 0
}

// compareTo orders one of a vector's values and a constant, neither of which is NULL.
func compareTo(v *vector.Vector, row int, value *vector.Value) int {
	switch v.Type.Form {
	case vector.Int:
		return cmp.Compare(v.Ints[row], value.Int)
	case vector.Float:
		return vector.CompareFloats(v.Floats[row], value.Float)
	case vector.Wide:
		return v.Wides[row].Compare(value.Wide)
	}
	return cmp.Compare(v.Texts[row], value.Text)
}
