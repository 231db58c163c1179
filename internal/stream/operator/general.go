package operator

import (
	"math"
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// general runs a plan.General, by asking for its whole result at each instant.
type general struct {
	*plan.General
	types []vector.Type
	// In a Continuous stage it keeps its inputs and its last result. asked says that there has been a first instant.
	inputs []*relation
	result *relation
	asked  *state.Cell[bool]
	// In the others it keeps only the inputs of an instant that takes several steps.
	spools []spool
}

func newGeneral(n node) *general {
	g := &general{General: n.General, types: n.Types}
	for i, input := range n.inputs {
		name := n.name + "input" + strconv.Itoa(i)
		if n.continuous {
			g.inputs = append(g.inputs, newRelation(n.Space, name, input.Types))
		} else {
			g.spools = append(g.spools, spool{name: name})
		}
	}
	if n.continuous {
		g.result, g.asked = newRelation(n.Space, n.name+"result", n.Types), state.NewCell[bool](n.Space, n.name+"asked")
	}
	return g
}

func (g *general) step(s *step, in []vector.Changes) (vector.Changes, error) {
	if s.continuous {
		return g.revise(s, in)
	}
	return g.eachAlone(s, in)
}

// ask returns the results, sorted by their instants, and says which instants have none.
func (g *general) ask(s *step, q Question) (results vector.Changes, failed []bool, err error) {
	answer, err := s.Ask(g.General, g.types, q)
	if err != nil {
		return results, nil, err
	}
	failed = make([]bool, len(q.Instants))
	for _, f := range answer.Failed {
		failed[f.Instant] = true
		s.Fail(1, func() string { return f.Why + " (the whole result of that instant or window is left out)" })
	}
	return answer.Where(func(row int) bool { return !failed[answer.At[row]] }).Sorted(), failed, nil
}

func (g *general) eachAlone(s *step, in []vector.Changes) (out vector.Changes, err error) {
	q := Question{Instants: s.Instants}
	if s.More {
		q.Instants = s.Instants[:len(s.Instants)-1]
	}
	ends := make([]int, len(in))
	for i, c := range in {
		ends[i], _ = slices.BinarySearch(c.At, int64(len(q.Instants)))
		q.Inputs = append(q.Inputs, spansAlone(&g.spools[i], c.Slice(0, ends[i])))
	}
	if len(q.Instants) > 0 {
		out, _, err = g.ask(s, q)
	}
	for i, c := range in {
		if len(q.Instants) > 0 {
			g.spools[i].clear()
		}
		g.spools[i].push(s, c.Slice(ends[i], c.Rows))
	}
	return out, err
}

// maxAnswerRows is about the most rows that are asked for at once, judging by the last result.
const maxAnswerRows = 1 << 19

func (g *general) revise(s *step, in []vector.Changes) (vector.Changes, error) {
	var instants []int64
	if !g.asked.Get() {
		g.asked.Set(true)
		instants = append(instants, s.From)
	}
	for _, c := range in {
		instants = append(instants, c.At...)
	}
	if len(instants) == 0 {
		return vector.Changes{}, nil
	}
	slices.Sort(instants)
	instants = slices.Compact(instants)
	changes, err := g.result.succeed(appendRounded)
	if err != nil {
		return vector.Changes{}, err
	}
	for len(instants) > 0 {
		count := min(len(instants), 1+maxAnswerRows/(1+len(changes.last)))
		if err := g.advance(s, changes, in, instants[:count]); err != nil {
			return vector.Changes{}, err
		}
		instants = instants[count:]
	}
	return changes.out, nil
}

// advance takes in the changes at some instants, and passes on the result at each.
func (g *general) advance(s *step, changes *successor, in []vector.Changes, instants []int64) error {
	q := Question{Instants: instants}
	for i, c := range in {
		q.Inputs = append(q.Inputs, g.inputs[i].advance(c, instants))
	}
	results, failed, err := g.ask(s, q)
	if err != nil {
		return err
	}
	from := 0
	for i, at := range instants {
		to := runEnd(results.At, from, int64(i))
		if result := results.Slice(from, to); !failed[i] {
			changes.next(result.Batch, result.Diff, at)
		}
		from = to
	}
	return nil
}

// appendRounded encodes a row without the last digits of its doubles, since those change with the order in which DuckDB sums.
func appendRounded(b vector.Batch, buf []byte, row int) []byte {
	for i := range b.Columns {
		if v := &b.Columns[i]; v.Type == vector.Double && !v.IsNull(row) && !math.IsNaN(v.Floats[row]) {
			buf = append(strconv.AppendFloat(append(buf, 2), v.Floats[row], 'e', 12, 64), ';')
		} else {
			buf = vector.Batch{Columns: b.Columns[i : i+1]}.AppendKey(buf, row)
		}
	}
	return buf
}
