package operator

import (
	"encoding/binary"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// aggregate runs a plan.Aggregate.
type aggregate struct {
	*plan.Aggregate
	types []vector.Type
	// grows says that its input does, until a step is Revisable.
	grows bool
	bags  bags
	// groups is the state of a Continuous stage, and instant that of one which stands alone.
	groups  *state.Table[group]
	instant rollup
}

// group is the state for one value of the keys.
type group struct {
	rows  int64
	cells []cell
	// seen says that it has changed in the step that is being worked out, and touched at this instant of
	// that. result is then its row of the step's results, or noRow.
	seen, touched bool
	result        int32
}

func groupCodec(width int) state.Codec[group] {
	return state.Codec[group]{
		Encode: func(buf []byte, g *group) []byte {
			buf = binary.AppendVarint(buf, g.rows)
			for i := range g.cells {
				buf = g.cells[i].encode(buf)
			}
			return buf
		},
		Decode: func(data []byte, g *group) error {
			r := newReader(data)
			g.rows, g.cells = r.int(), make([]cell, width)
			for i := range g.cells {
				g.cells[i].decode(r)
			}
			return r.end()
		},
		Size: func(g *group) int { return sizeOfCells(g.cells) },
	}
}

func newAggregate(n node) *aggregate {
	a := &aggregate{Aggregate: n.Aggregate, types: n.Types, grows: n.inputsGrow, bags: n.bags()}
	if n.continuous {
		a.groups = state.NewTable(n.Space, n.name+"groups", groupCodec(len(a.Calls)))
	}
	return a
}

// isTotal reports whether it has a row even for no input.
func (a *aggregate) isTotal() bool { return len(a.Keys) == 0 && !a.Distinct }

// step is for a stage whose instants stand alone, and revise for a Continuous one.
func (a *aggregate) step(s *step, in []vector.Changes) (vector.Changes, error) {
	cs := newCalls(a.Calls, true, &a.bags)
	cs.read(in[0].Batch)
	out := a.eachAlone(s, cs, in[0])
	if slices.Contains(out.Diff, 0) {
		out = out.Where(func(row int) bool { return out.Diff[row] != 0 })
	}
	return out, a.bags.err
}

// eachAlone gives the groups of each instant that ends. One that fails has a Diff of 0.
func (a *aggregate) eachAlone(s *step, cs calls, in vector.Changes) vector.Changes {
	keys, results := in.Pick(a.Keys).Keys(), cs.write(nil, 0)
	out := vector.NewChanges(a.types[:len(a.Keys)])
	from := 0
	for now := range s.instants {
		if now.begins {
			a.bags.reset(s.room(now))
		}
		to := runEnd(in.At, from, now.at)
		a.instant.add(cs, &keys, from, to, in.Diff)
		from = to
		if !now.ends {
			break
		}
		if a.isTotal() && a.instant.len() == 0 {
			a.instant.find(nil, len(cs))
		}
		if count := a.instant.len(); out.Rows+count > cap(out.At) {
			out.Grow(max(count, out.Rows))
			grow(results, max(count, out.Rows))
		}
		for range a.instant.len() {
			out.At, out.Diff = append(out.At, now.at), append(out.Diff, 1)
		}
		for _, o := range a.instant.drain(cs, out.Columns) {
			out.Diff[out.Rows+o.group] = 0
			s.Fail(1, describeOverflow(o.of))
		}
		out.Rows = len(out.At)
	}
	if !s.More {
		a.instant.release()
		a.bags.reset(nil)
	}
	out.Columns = append(out.Columns, results...)
	return out
}
