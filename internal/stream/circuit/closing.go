package circuit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// window is one that has closed.
type window struct {
	// instant is its end as the grid counts, and start and end are times.
	instant, start, end int64
	// key is a session's, encoded.
	key string
}

func (w window) compare(o window) int {
	if w.instant != o.instant {
		return cmp.Compare(w.instant, o.instant)
	}
	return cmp.Or(strings.Compare(w.key, o.key), cmp.Compare(w.start, o.start))
}

// dealer is the state of a kind of window that closes.
type dealer interface {
	// add takes rows of a feed, and returns the instants that are over and whose results they change.
	add(source int, rows vector.Changes) (stale []Span)
	// due returns an instant before which no window ends.
	due() int64
	// deal gives some of the first windows that end before an instant to work. It returns the first
	// instant that it has not dealt, and forgets what only earlier ones need.
	deal(upto int64, work work) (done int64, err error)
}

// work takes the rows of some windows, by source, each with its window's index as At. If more is set
// there is one window, which the next call goes on with.
type work func(windows []window, sources []vector.Changes, more bool) error

// closing is a stage that works out each window by itself, once it has ended.
type closing struct {
	*base
	dealer dealer
	// revised holds the rows that the stage before has emitted too late, until their windows are revised.
	revised vector.Changes
	// holding says that this is of a twin, whose rows wait in held so that retractions cancel them first.
	// Its last stage is paused, and takes no step by itself.
	holding, paused bool
	held            []vector.Changes
}

func newClosing(b *base) *closing {
	if b.feed(0).Window.Kind == plan.Session {
		return &closing{base: b, dealer: newSessions(b)}
	}
	return &closing{base: b, dealer: newHopping(b)}
}

func (s *closing) add(source int, rows vector.Changes, backlog bool) (emission, error) {
	if s.holding && s.progress.Revisable {
		s.held[source].Extend(rows)
		return emission{}, nil
	}
	stale := s.dealer.add(source, rows)
	if backlog {
		stale = after(stale, s.clock.Start)
	}
	if len(stale) == 0 || s.holding {
		return emission{}, nil
	}
	s.countLate(source, rows)
	if !s.env.Final {
		s.clock.spoil(stale, s.env.Cut)
		if s.followsWindows {
			s.revised.Extend(rows)
		}
	}
	return emission{}, nil
}

func (s *closing) countLate(source int, rows vector.Changes) {
	feed, counts := s.feed(source), rows.Columns[plan.CountColumn].Ints
	for i, at := range rows.At {
		first := s.grids[source].FirstEnd(at)
		if feed.Window.Kind == plan.Session {
			first = rows.Columns[feed.Extra()].Ints[i] + 1
		}
		if first < s.clock.Done && rows.Diff[i] > 0 {
			s.progress.Late += counts[i]
		}
	}
}

func (s *closing) wants() int64 { return s.grids[0].Needs(s.dealer.due()) }

func (s *closing) step(frontier int64) (emission, bool, error) {
	if s.paused {
		return emission{}, false, nil
	}
	s.release()
	grid, clock := s.grids[0], s.clock
	upto := max(grid.Settled(frontier), clock.Done)
	if s.dealer.due() >= upto {
		clock.Frontier, clock.Done = max(clock.Frontier, frontier), upto
		return emission{}, false, nil
	}
	windows, rows, err := s.close(upto)
	if err != nil {
		return emission{}, false, err
	}
	clock.Frontier = max(clock.Frontier, min(frontier, grid.Needs(clock.Done-1)))
	if rows.Rows == 0 {
		return emission{}, true, nil
	}
	out := emission{rows, make([]instant, len(windows))}
	// Nothing is told of a window that has no rows.
	for i, index := range rows.At {
		if i == 0 || index != rows.At[i-1] {
			out.instants[index] = s.instantOf(windows[index], 0)
		}
	}
	return out, true, nil
}

// close works out some of the first windows that end before an instant.
func (s *closing) close(upto int64) (windows []window, rows vector.Changes, err error) {
	done, err := s.dealer.deal(upto, func(dealt []window, sources []vector.Changes, more bool) error {
		step := operator.Step{Instants: make([]int64, len(dealt)), More: more}
		for i, w := range dealt {
			step.Instants[i] = w.end
		}
		for i := range sources {
			sources[i] = s.withBounds(i, sources[i], dealt)
		}
		out, err := s.graph.Step(step, sources)
		if windows == nil && !more {
			rows = out
		} else {
			rows.Extend(out)
		}
		windows = dealt
		switch {
		case err != nil || !more:
			return err
		case rows.Size() > s.env.MaxResult:
			return ErrTooLarge
		}
		return s.env.Spill()
	})
	if err != nil {
		return nil, rows, err
	}
	s.clock.Done = max(s.clock.Done, done)
	if rows.Rows == 0 {
		return windows, vector.Changes{}, nil
	}
	rows, err = s.spelled(s.emitted(rows))
	return windows, rows, err
}

// withBounds adds window_start and window_end to a source's rows.
func (s *closing) withBounds(source int, rows vector.Changes, windows []window) vector.Changes {
	starts, ends := make([]int64, rows.Rows), make([]int64, rows.Rows)
	own := s.feed(source).Window
	for i, at := range rows.At {
		w := &windows[at]
		switch {
		case i > 0 && at == rows.At[i-1]:
			starts[i] = starts[i-1]
		case own.Kind == plan.Hopping:
			starts[i] = s.grids[source].Time(w.instant - own.Size)
		default:
			starts[i] = w.start
		}
		ends[i] = w.end
	}
	bound := s.plan.Sources[source].Bound
	rows.Columns = append(slices.Clip(rows.Columns), vector.Vector{Type: bound, Ints: starts}, vector.Vector{Type: bound, Ints: ends})
	return rows
}

func (s *closing) instantOf(w window, revision int64) instant {
	id := mix(s.env.Salt, uint64(w.instant), uint64(w.start), xxhash.Sum64String(w.key))
	// The last moment inside it, so that the next stage's windows of whole hours hold these of whole minutes.
	at := instant{now: w.end, time: w.end - 1, serial: mix(id, uint64(revision))}
	if w.key != "" {
		at.order = int64(id >> 2)
	}
	group := plan.Group{ID: groupID(w.instant, id), Revision: revision, Partial: s.env.Missing(w.start, w.end)}
	if s.env.Final {
		group.ID = 0
	}
	if group.ID != 0 || len(group.Partial) > 0 {
		at.group = &group
	}
	return at
}

// boundsOf returns what tells a reader which window is meant.
func (s *closing) boundsOf(w window) *bounds {
	feed, bound := s.feed(0), s.plan.Sources[0].Bound
	b := &bounds{names: []string{"window_start", "window_end"}}
	b.row = vector.Batch{Columns: []vector.Vector{{Type: bound, Ints: []int64{w.start}}, {Type: bound, Ints: []int64{w.end}}}, Rows: 1}
	for _, c := range feed.By {
		b.names = append(b.names, feed.Columns[c].Name)
		b.row.Columns = append(b.row.Columns, vector.Vector{Type: feed.Columns[c].Type})
	}
	vector.AddValues(b.row.Columns[2:], w.key) // it was encoded from such columns
	return b
}
