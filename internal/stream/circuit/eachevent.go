package circuit

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// eachEvent is a stage that works out every event by itself, as it comes.
type eachEvent struct{ *base }

func (*eachEvent) wants() int64 { return plan.Never }

func (*eachEvent) step(int64) (emission, bool, error) { return emission{}, false, nil }

func (s *eachEvent) add(_ int, rows vector.Changes, _ bool) (emission, error) {
	if rows.Rows == 0 {
		return emission{}, nil
	}
	var instants []instant
	if !s.mayBePlain || s.progress.Revisable || slices.Min(rows.Diff) < 0 {
		instants = s.instants(rows)
	}
	step := operator.Step{Instants: rows.At}
	// A retraction is worked out as its event was, and so gives the rows to take back.
	rows.At, rows.Diff = make([]int64, rows.Rows), ones(rows.Rows)
	for i := range rows.At {
		rows.At[i] = int64(i)
	}
	out, err := s.graph.Step(step, []vector.Changes{payload(s.feed(0), rows)})
	if err != nil {
		return emission{}, err
	}
	out, err = s.spelled(s.emitted(out))
	if instants == nil {
		times := make([]int64, out.Rows)
		for i, index := range out.At {
			times[i] = step.Instants[index]
		}
		out.At = times
	}
	return emission{out, instants}, err
}

// rowsOfAnEvent is the room for one event's rows in the order that the next stage sees.
const rowsOfAnEvent = 1 << 12

func (s *eachEvent) instants(rows vector.Changes) []instant {
	extra := s.feed(0).Extra()
	nodes, offsets := rows.Columns[extra].Texts, rows.Columns[extra+1].Ints
	instants := make([]instant, rows.Rows)
	for i, at := range rows.At {
		id := mix(s.env.Salt, xxhash.Sum64String(nodes[i]), uint64(offsets[i]), uint64(at))
		instants[i] = instant{now: at, time: at, serial: id, order: offsets[i] * rowsOfAnEvent}
		switch {
		case rows.Diff[i] < 0:
			instants[i].group, instants[i].withdrawn = &plan.Group{ID: groupID(at, id), Revision: 1}, true
			instants[i].serial = mix(id, 1)
		case s.progress.Revisable:
			instants[i].group = &plan.Group{ID: groupID(at, id)}
		}
	}
	return instants
}
