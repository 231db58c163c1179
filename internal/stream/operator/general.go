package operator

import (
	"maps"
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
	inputs   []*relation
	result   *relation
	asked    *state.Cell[bool]
	rejected *state.Cell[rejects]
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
		g.rejected = state.NewCell[rejects](n.Space, n.name+"rejected")
	}
	return g
}

func (g *general) step(s *step, in []vector.Changes) (vector.Changes, error) {
	if s.continuous {
		return g.revise(s, in)
	}
	return g.eachAlone(s, in)
}

// ask returns the results, sorted by their instants, and says which instants have none. It adds to the rejects.
func (g *general) ask(s *step, q Question, rejected rejects) (results vector.Changes, failed []bool, err error) {
	ask := func(q Question) (Answer, error) { return s.Ask(g.General, g.types, q) }
	results, failed = vector.NewChanges(g.types), make([]bool, len(q.Instants))
	// One failure often has more behind it, so the questions after it begin small.
	for from, count := 0, len(q.Instants); from < len(q.Instants); {
		to := min(from+count, len(q.Instants))
		answer, err := ask(q.part(from, to, rejected.keeps()))
		if err != nil {
			return results, nil, err
		}
		for row := range answer.At {
			answer.At[row] += int64(from)
		}
		results.Extend(answer.Changes)
		if answer.Failure == nil {
			from, count = to, 2*count
			continue
		}
		from, count = from+answer.Failure.Instant, 1
		found, err := g.explain(s, &sifter{instant: q.part(from, from+1, rejected.keeps()), ask: ask}, answer.Failure)
		if err != nil {
			return results, nil, err
		}
		maps.Copy(rejected, found)
		if len(found) == 0 {
			failed[from] = true
			from++
		}
	}
	return results.Sorted(), failed, nil
}

// explain returns the rows that have made an instant fail. If none is to blame, it counts the instant.
func (g *general) explain(s *step, f *sifter, failure *Failure) (found rejects, err error) {
	hashes, err := f.instant.hashes()
	if err == nil && failure.Malformed && len(hashes) > 0 {
		found, err = f.sift(hashes, failure)
	}
	if err != nil || len(found) > 0 {
		return found, err
	}
	why := failure.Why
	if len(hashes) > 1 {
		why += " (the whole result of that instant or window is left out)"
	}
	s.Fail(1, func() string { return why })
	return nil, nil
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
		rejected := rejects{}
		out, _, err = g.ask(s, q, rejected)
		rejected.count(s, in, int64(len(rejected)))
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
	known, rejected := len(g.rejected.Get()), rejects{}
	maps.Copy(rejected, g.rejected.Get())
	for len(instants) > 0 {
		count := min(len(instants), 1+maxAnswerRows/(1+len(changes.last)))
		if err := g.advance(s, changes, in, instants[:count], rejected); err != nil {
			return vector.Changes{}, err
		}
		instants = instants[count:]
	}
	if len(rejected) > 0 {
		rejected.count(s, in, int64(len(rejected)-known))
		g.rejected.Set(rejected.within(g.inputs))
	}
	return changes.out, nil
}

// advance takes in the changes at some instants, and passes on the result at each.
func (g *general) advance(s *step, changes *successor, in []vector.Changes, instants []int64, rejected rejects) error {
	q := Question{Instants: instants}
	for i, c := range in {
		q.Inputs = append(q.Inputs, g.inputs[i].advance(c, instants))
	}
	results, failed, err := g.ask(s, q, rejected)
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
