package circuit

import (
	"bytes"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// relation is the state of a kind of window that does not close.
type relation interface {
	// change takes a feed's rows, in order, and returns all that enters and leaves before an instant.
	change(a *vector.Arena, rows vector.Changes, upto int64) (vector.Changes, error)
	// due returns the next instant at which a row leaves, and horizon one before which about so many do.
	due() int64
	horizon(rows int) int64
}

// continuous is a stage that keeps its result up to date as rows enter and leave.
type continuous struct {
	*base
	// waiting has each source's rows until the frontier passes them.
	waiting []*state.Queue
	// news has those that came after the query began, but are from before its first instant, until the windows are filled.
	news      []*state.Timeline
	relations []relation
	// result is kept only for RSTREAM.
	result *wholeResult
	begun  *state.Cell[bool]
	// longest is the most time for which any window holds a row, of those that go by time.
	longest int64
	// timed says that it has a timer.
	timed bool
}

func newContinuous(b *base) *continuous {
	s := &continuous{base: b, begun: state.NewCell[bool](b.env.Space, b.prefix+"begun")}
	for i, source := range b.plan.Sources {
		s.waiting = append(s.waiting, state.NewQueue(b.env.Space, b.name(i, "waiting"), source.Feed.Types()))
		s.news = append(s.news, state.NewTimeline(b.env.Space, b.name(i, "news"), source.Feed.Types()))
		switch w := source.Feed.Window; w.Kind {
		case plan.Rows:
			s.relations = append(s.relations, newLastRows(b, i))
		case plan.Sliding:
			s.relations, s.longest = append(s.relations, newSliding(b, i)), max(s.longest, w.Size)
		default:
			s.relations = append(s.relations, unbounded{b.feed(i)})
		}
	}
	s.timed = slices.ContainsFunc(b.plan.Nodes, func(n plan.Node) bool { return n.Timer != nil })
	if b.plan.Emit == plan.Rstream {
		s.result = newWholeResult(b)
	}
	return s
}

func (s *continuous) add(source int, rows vector.Changes, backlog bool) (emission, error) {
	// A migrated query reads again what it has answered.
	if s.isFirst && !backlog && s.isFilling() && !s.env.Final && s.clock.Sealed == nil {
		var early vector.Changes
		early, rows = rows.Split(func(i int) bool { return rows.At[i] < s.clock.Start })
		s.news[source].Push(early)
	}
	for i, at := range rows.At {
		if at < s.clock.Done && rows.Diff[i] > 0 {
			s.progress.Late += rows.Columns[plan.CountColumn].Ints[i]
		}
	}
	s.waiting[source].Push(rows)
	return emission{}, nil
}

// isFilling reports whether it is still before its first instant, and so emits nothing.
func (s *continuous) isFilling() bool { return s.clock.Done < s.clock.Start }

func (s *continuous) due() int64 {
	due := s.graph.Due()
	for i, waiting := range s.waiting {
		if s.news[i].Rows() > 0 {
			due = min(due, s.clock.Start-1)
		}
		due = min(due, waiting.First(), s.relations[i].due())
	}
	return due
}

func (s *continuous) lags() bool {
	w, slides := s.relations[0].(*sliding)
	return slides && w.lags() || s.graph.Waits()
}

func (s *continuous) wants() int64 { return s.grids[0].Needs(s.due()) }

func (s *continuous) step(frontier int64) (emission, bool, error) {
	for i := 0; i < len(s.news) && !s.isFilling(); i++ {
		if s.news[i].Rows() > 0 {
			s.waiting[i].Push(s.news[i].Pop(nil, plan.Never))
		}
	}
	clock, due := s.clock, s.due()
	upto := max(frontier, clock.Done)
	switch {
	case due >= upto:
		clock.Frontier, clock.Done = upto, upto
		return emission{}, false, nil
	case !s.begun.Get():
		s.begun.Set(true)
		_, _, err := s.work(plan.Dawn, plan.Dawn+1)
		return emission{}, true, err
	case due < clock.Done:
		// Late events take their own instants, in order, over the relations as they are now.
		upto = clock.Done
		clock.Repeats++
	default:
		upto = min(upto, s.horizon())
		if due < clock.Start {
			upto = min(upto, clock.Start)
		}
	}
	rows, repeat, err := s.work(due, upto)
	if err != nil {
		return emission{}, false, err
	}
	clock.Frontier, clock.Done = upto, upto
	return s.number(rows, repeat), true, nil
}

// horizon returns the instant up to which the changes make one step.
func (s *continuous) horizon() int64 {
	most := cachedRows
	if s.result != nil {
		most = max(stepRows/(s.result.rows.Len()+16), 1)
	}
	horizon := int64(plan.Never)
	for i, waiting := range s.waiting {
		horizon = min(horizon, waiting.Horizon(most), s.relations[i].horizon(most))
	}
	return horizon
}

// work returns the rows that are emitted between two instants, and which repeat of those this is.
func (s *continuous) work(from, upto int64) (rows vector.Changes, repeat int64, err error) {
	arena := vector.NewArena()
	defer arena.Release()
	sources := make([]vector.Changes, len(s.waiting))
	var arrivals []int64
	step := operator.Step{From: from, Upto: upto, Revisable: s.progress.Revisable, Arena: arena}
	for i, waiting := range s.waiting {
		events := waiting.Pop(arena, upto)
		if s.result != nil {
			arrivals = append(arrivals, events.At...)
		}
		if s.timed {
			step.Lags = noteLags(step.Lags, events.At, lagsOf(s.feed(i), events, s.clock.Done))
		}
		if sources[i], err = s.relations[i].change(arena, events, upto); err != nil {
			return rows, 0, err
		}
	}
	if from < s.clock.Done {
		repeat = s.clock.Repeats
	}
	// No step has instants on both sides of the first. After that a late event is news, whatever its time.
	silent := s.isFilling() && from < s.clock.Start
	if s.result != nil {
		rows, err = s.whole(step, sources, arrivals, silent)
	} else {
		rows, err = s.graph.Emit(step, sources)
	}
	if silent {
		return vector.Changes{}, repeat, err
	}
	if err == nil {
		rows, err = s.spelled(rows)
	}
	return rows, repeat, err
}

// noteLags adds the greatest lag at each instant that has any.
func noteLags(noted map[int64]int64, instants, lags []int64) map[int64]int64 {
	for i, lag := range lags {
		if noted == nil {
			noted = map[int64]int64{}
		}
		if lag > noted[instants[i]] {
			noted[instants[i]] = lag
		}
	}
	return noted
}

// whole returns the result at each instant at which RSTREAM emits it.
func (s *continuous) whole(step operator.Step, sources []vector.Changes, arrivals []int64, silent bool) (vector.Changes, error) {
	changes, err := s.graph.Step(step, sources)
	if err != nil {
		return changes, err
	}
	var instants []int64
	if !silent {
		instants = rstreamInstants(arrivals, sources, changes)
	}
	rows, err := s.result.after(changes, instants)
	return s.emitted(rows), err
}

// number gives each row an instant of its own. Rows that are emitted together may come in
// another order when they are worked out again, so a serial goes by the row's values.
func (s *continuous) number(rows vector.Changes, repeat int64) emission {
	// What no instant lacks need not be asked of each.
	lacking := rows.Rows > 0 && len(s.env.Missing(rows.At[0]-s.longest, rows.At[rows.Rows-1]+1)) > 0
	if s.mayBePlain && !lacking {
		return emission{rows: rows}
	}
	out := emission{rows, make([]instant, rows.Rows)}
	out.rows.At = make([]int64, rows.Rows)
	var group *plan.Group
	var row, before []byte
	var place int64
	for i, at := range rows.At {
		row, before = rows.AppendRow(before[:0], i), row
		serial := mix(s.env.Salt, uint64(at), uint64(repeat), xxhash.Sum64(row))
		place++
		switch {
		case i == 0 || at != rows.At[i-1]:
			place, group = 0, nil
			if lacking {
				group = s.partial(at)
			}
		case bytes.Equal(row, before):
			serial = mix(out.instants[i-1].serial, 1)
		}
		out.rows.At[i], out.instants[i] = int64(i), instant{now: at, time: at, serial: serial, order: repeat<<32 + place, group: group}
	}
	return out
}

// partial returns the group of an instant's rows if they lack some source's events, and else nil.
func (s *continuous) partial(at int64) *plan.Group {
	if missing := s.env.Missing(at-s.longest, at+1); len(missing) > 0 {
		return &plan.Group{Partial: missing}
	}
	return nil
}
