package stream

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/circuit"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/migrate"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push"
	"github.com/edged/edged/internal/stream/state"
)

// A standing query whose file has version 1 is migrated when it first starts. Its state is built and saved
// under a new edition, and only then is the file replaced. So after a crash or a failure it is migrated afresh.

// handover is what remains to be done of a migration once the query runs.
type handover struct {
	// Overlap is the results that its stream has already.
	Overlap *migrate.Overlap `msgpack:",omitempty"`
	// Pending says that its state has events which were read and not yet answered, though it now answers each on arrival.
	Pending bool `msgpack:",omitempty"`
}

// recordOf returns as much of a record as describes a query of version 1.
func recordOf(content []byte) (*record, error) {
	old, err := migrate.Read(content)
	if err != nil {
		return &record{}, err
	}
	request := Request{SQL: old.SQL, FromStart: old.FromStart, AllowPartial: old.AllowPartial}
	return &record{Name: old.Name, Destination: old.Destination, Spec: spec{ID: old.ID, Request: request, Created: old.Created}, old: old}, nil
}

// migration carries one query over. Its runner takes no events, and gives no results.
type migration struct {
	*runner
	old *migrate.Old
	// grid is that of its windows.
	grid plan.Grid
}

// migrate completes the record of a query of version 1, and stores it.
func (w *standing) migrate(rec *record) (err error) {
	w.block(func() {
		rec.Spec.Plan, err = w.compiler.Compile(w.ctx, rec.Spec.SQL, exchange.Bearer{}, compile.Options{})
	})
	if err != nil {
		return err
	}
	rec.Spec.Edition = rand.Text()[:16]
	space, err := w.states.Space(rec.Spec.Edition, func() {})
	if err != nil {
		return err
	}
	m := migration{old: rec.old, runner: &runner{
		home: w.home, spec: &rec.Spec, ctx: w.ctx, owner: w, board: &w.board, space: space, sink: w.sinks.Open(rec.Destination, rec.Spec.ID),
	}}
	err = m.run(rec)
	m.close()
	m.sink.Close()
	if err != nil {
		w.discard(rec.Spec.Edition)
		return err
	}
	// If this fails the file may be either, so the state is left to the next start's sweep.
	rec.Start = m.progress
	return w.save(rec)
}

func (m *migration) run(rec *record) error {
	if err := m.begin(); err != nil {
		return err
	}
	if err := m.open(); err != nil {
		return err
	}
	written, _, err := m.sinks.Written(rec.Destination, m.ID)
	if err != nil {
		return err
	}
	if err := m.noteWritten(written); err != nil {
		return err
	}
	err = m.old.Rows(m.ctx, m.Engine, m.Plan, m.add)
	if lacking, ok := errors.AsType[migrate.Lacking](err); ok {
		m.owner.warn(fmt.Sprintf("after the upgrade a standing query fills its windows again from the retained events, as %v", lacking))
		m.reread()
		err = nil
	} else if err == nil {
		err = m.catchUpSilently()
	}
	if err != nil {
		return err
	}
	m.Failed += m.old.Failed
	return m.space.Save(m.encode())
}

// begin gives the runner the old query's progress.
func (m *migration) begin() (err error) {
	old, window := m.old, m.feed(0).Window
	zone, err := m.findZone(window.Zone)
	if err != nil {
		return err
	}
	m.grid = window.Grid(zone)
	m.progress = progress{Edition: m.spec.Edition, Provenance: old.Provenance, Events: old.Events, Late: old.Late, Lost: old.Lost, Results: old.Results}
	if m.Circuit, m.Since, err = circuit.Resume(&m.Plan.Query, old.Done, m.findZone); err != nil {
		return err
	}
	for i := range m.Since {
		if m.FromStart {
			m.Since[i] = plan.Dawn
		}
		var shards []shard
		for _, p := range old.Positions {
			if sqltree.Same(p.Stream, m.feed(i).Stream) {
				shards = append(shards, shard{Cursor: p.Cursor(), Mark: p.Marked, Latest: old.Frontier, Hole: plan.Dawn})
			}
		}
		m.Shards = append(m.Shards, shards)
	}
	return nil
}

// noteWritten takes the tag of the query's last results in its stream.
func (m *migration) noteWritten(written ingest.Tag) (err error) {
	m.Handover.Overlap, err = m.old.Overlap(m.ctx, m.Engine, written)
	if overlap := m.Handover.Overlap; overlap != nil {
		m.Circuit.Stages[0].Sealed, overlap.At = new(overlap.At+1), m.grid.Time(overlap.At)
	}
	return err
}

// add takes rows of the old state.
func (m *migration) add(source int, rows vector.Changes) error {
	if !m.circuit.Timed() {
		m.pending().Push(rows.Where(func(i int) bool { return rows.At[i] >= m.old.Done }))
		m.Handover.Pending = true
	} else if _, err := m.circuit.Add(circuit.Input{Source: source, Rows: rows, Backlog: true}); err != nil {
		return err
	}
	for i := range m.Shards[source] {
		s := &m.Shards[source][i]
		s.Latest = max(s.Latest, slices.Max(rows.At)+paneReach(m.feed(source).Window))
	}
	return m.spill()
}

func (m *migration) spill() error {
	if !m.space.Pressed() {
		return nil
	}
	return m.space.Save(nil)
}

// catchUpSilently takes the windows up to the first instant that was not over. Hopping ones begin there.
func (m *migration) catchUpSilently() error {
	for more := m.old.Done > plan.Dawn && m.feed(0).Window.Kind != plan.Hopping; more; {
		var err error
		if _, more, err = m.circuit.Advance(m.grid.Needs(m.old.Done - 1)); err != nil {
			return err
		}
		if err := m.spill(); err != nil {
			return err
		}
	}
	return nil
}

// reread has the sources send again what the windows hold. An unbounded one holds all that came after the query was made.
func (m *migration) reread() {
	for source, s := range m.allShards() {
		cursor := push.Cursor{Node: s.Node}
		if !m.circuit.Timed() {
			m.Since[source] = m.old.Done
		}
		if !m.circuit.Timed() || m.feed(source).Window.Kind != plan.Unbounded {
			cursor.Log, cursor.Fresh = s.Log, s.Fresh
		}
		s.Cursor, s.Mark = cursor, plan.Dawn
	}
}

// pending holds the events of [handover.Pending].
func (r *runner) pending() *state.Timeline {
	return state.NewTimeline(r.space.Space, "pending", r.feed(0).Types())
}

// answerPending gives the results of those events, unless its stream has shown that it did so before.
func (r *runner) answerPending() error {
	rows := r.pending().Pop(nil, plan.Never)
	if err := r.space.Err(); err != nil || !r.Handover.Pending {
		return err
	}
	r.Handover.Pending, r.urgent = false, true
	results, err := r.circuit.Add(circuit.Input{Rows: rows})
	if err != nil {
		return err
	}
	return r.put(results)
}

// trimOverlap leaves out of a step's results those that the query's stream has already.
func (r *runner) trimOverlap(results []plan.Result) ([]plan.Result, error) {
	overlap := r.Handover.Overlap
	rest, err := overlap.Trim(r.ctx, r.Engine, r.Plan.Columns, results)
	r.Results += int64(len(results) - len(rest))
	passed := r.Circuit.Frontier(&r.Plan.Query) > overlap.At
	if !r.circuit.Timed() {
		passed = true
		for _, s := range r.allShards() {
			passed = passed && !s.isBehind() && s.problem() == ""
		}
	}
	if passed {
		r.Handover.Overlap, r.urgent = nil, true
	}
	return rest, err
}
