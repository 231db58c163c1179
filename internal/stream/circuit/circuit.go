// Package circuit runs a [plan.Query] at its home: the windows, the operators over them, and the output.
//
// Its owner adds the rows that the feeds give, in any order, and says how far time has got. What a
// circuit holds depends only on those rows and that frontier, and not on the order in which they came.
// So it can be built again from the logs, which is how a query recovers and how a window is revised.
// The exception is late events in a window that does not close: see [Circuit.Lags].
package circuit

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

const (
	// stepRows is about the most rows that one step works on.
	stepRows = 1 << 14
	// cachedRows takes its place where a step costs little in itself, so that all its work stays in the processor's cache.
	cachedRows = 2000
)

// Env is what a circuit needs of the world.
type Env struct {
	Eval  vector.Evaluator
	Space *state.Space
	// Scratch returns a space that is never stored. It lasts as long as the circuit, or if it is brief, until Revise returns.
	Scratch func(brief bool) *state.Space
	// Spill is called when those may be moved to the disk.
	Spill func() error
	// Fail counts the rows on which an expression has failed.
	Fail  func(count int64, describe func() string)
	Table func(plan.Table) (*operator.Held, error)
	Ask   func(*plan.General, []vector.Type, operator.Question) (operator.Answer, error)
	// Zone is that in which times are printed, and FindZone finds a window's.
	Zone     string
	FindZone func(name string) (*time.Location, error)

	// Missing names the sources whose events between two times may be lacking.
	Missing func(start, end int64) []string
	// Cut tells how far each log had been read before the rows that are being added.
	Cut func() Cut
	// Final says that no window is ever revised.
	Final bool
	// Salt makes the IDs of its groups differ from those of other queries.
	Salt uint64
	// Serials says that each result needs one.
	Serials bool
	// MaxResult is the most bytes that one step may emit.
	MaxResult int
}

// Progress is all that a circuit must remember beside its space. It is stored.
type Progress struct {
	Stages []Clock
	// Revisable says that an event has come which its stream may retract.
	Revisable bool `msgpack:",omitempty"`
	// Late counts the events that came after their instant, and Revised the windows that were given again.
	Late, Revised int64 `msgpack:",omitempty"`
}

// Frontier returns the one that a query has reached, or plan.Dawn if it waits for none.
func (p *Progress) Frontier(q *plan.Query) int64 {
	if first := firstTimed(q); first < len(q.Stages) {
		return p.Stages[first].Frontier
	}
	return plan.Dawn
}

// Clock is how far one stage has got.
type Clock struct {
	// Frontier is the time behind which events are late, and Done the first instant that is not over.
	Frontier, Done int64
	// Start is the first instant whose result is emitted. Those before only fill the windows.
	Start int64
	// Repeats counts the steps that were taken for late events.
	Repeats int64 `msgpack:",omitempty"`
	Ledger
}

// stage is a [plan.Stage] at work.
type stage interface {
	// add takes rows of a source's feed. Those of a backlog only fill the windows that the query began with.
	add(source int, rows vector.Changes, backlog bool) (emission, error)
	// step works out some of the instants that a frontier settles. It reports false if none was left.
	step(frontier int64) (emission, bool, error)
	// wants returns the least frontier that gives it something to do, or plan.Never.
	wants() int64
}

// Circuit is one query. One goroutine uses it at a time, and after an error it is of no more use.
type Circuit struct {
	query    *plan.Query
	env      Env
	progress *Progress
	stages   []stage
	// links[i] leads from stage i to the next.
	links   []*link
	printer *printer
}

// New returns the circuit that goes on from some progress, which it keeps up to date, and from its space.
func New(q *plan.Query, progress *Progress, env Env) (*Circuit, error) {
	c := &Circuit{query: q, env: env, progress: progress}
	c.printer = newPrinter(q, &c.env)
	for i := range q.Stages {
		base, err := c.newBase(i)
		if err != nil {
			return nil, err
		}
		switch base.plan.Mode {
		case plan.EachEvent:
			c.stages = append(c.stages, &eachEvent{base})
		case plan.Closing:
			c.stages = append(c.stages, newClosing(base))
		default:
			c.stages = append(c.stages, newContinuous(base))
		}
		if i > 0 {
			c.links = append(c.links, newLink(base))
		}
	}
	return c, nil
}

// Input is rows of one of the first stage's feeds.
type Input struct {
	Source int
	Rows   vector.Changes
	// Revisable says that some may be retracted later.
	Revisable bool
	// Backlog says that they were in the log before the query began.
	Backlog bool
}

// Add takes rows, and returns the results that need no more time.
func (c *Circuit) Add(in Input) ([]plan.Result, error) {
	c.progress.Revisable = c.progress.Revisable || in.Revisable
	out, err := c.stages[0].add(in.Source, in.Rows, in.Backlog)
	if err != nil {
		return nil, err
	}
	return c.pass(0, out, in.Backlog)
}

// Advance takes one step toward a frontier, and reports whether there may be more. It must be called until
// there are none after each Add, since late events take their steps first.
func (c *Circuit) Advance(frontier int64) (results []plan.Result, more bool, err error) {
	first := firstTimed(c.query)
	if first == len(c.stages) {
		return nil, false, nil
	}
	out, more, err := c.stages[first].step(frontier)
	if err == nil {
		results, err = c.pass(first, out, false)
	}
	return results, more, err
}

// firstTimed returns the first stage that waits for time, or their number.
func firstTimed(q *plan.Query) int {
	first := 0
	for first < len(q.Stages) && q.Stages[first].Mode == plan.EachEvent {
		first++
	}
	return first
}

// pass takes what a stage has emitted through all the later ones, as far as its own frontier lets them go.
func (c *Circuit) pass(from int, out emission, backlog bool) ([]plan.Result, error) {
	if err := c.env.Space.Err(); err != nil {
		return nil, err
	}
	next := from + 1
	if next == len(c.stages) {
		return c.printer.print(out)
	}
	rows, err := c.links[from].feed(out, c.floor(from))
	if err != nil {
		return nil, err
	}
	out, err = c.stages[next].add(0, rows, backlog)
	if err != nil {
		return nil, err
	}
	results, err := c.pass(next, out, backlog)
	for more := c.query.Stages[next].Mode != plan.EachEvent; more && err == nil; {
		var stepped []plan.Result
		out, more, err = c.stages[next].step(c.frontierAfter(from))
		if err == nil {
			stepped, err = c.pass(next, out, false)
		}
		results = append(results, stepped...)
	}
	return results, err
}

// floor returns the earliest time that a stage's results can have for the next. No log holds what a
// Continuous stage has emitted, so the next could never be revised, and must never find it late.
func (c *Circuit) floor(stage int) int64 {
	if c.query.Stages[stage].Mode == plan.Continuous {
		return c.progress.Stages[stage+1].Frontier
	}
	return plan.Dawn
}

// frontierAfter returns the time before which a stage, or the last before it that waits for time, has emitted all.
func (c *Circuit) frontierAfter(stage int) int64 {
	for ; stage >= 0; stage-- {
		if c.query.Stages[stage].Mode != plan.EachEvent {
			return c.progress.Stages[stage].Frontier
		}
	}
	return plan.Dawn
}

// Adopt takes on the progress of a circuit that had been given the same rows, and had reached the same frontier.
func (c *Circuit) Adopt(p Progress) {
	copy(c.progress.Stages, p.Stages)
	c.progress.Revisable, c.progress.Late, c.progress.Revised = p.Revisable, p.Late, p.Revised
}

// Lags reports whether it holds rows that go by when they came, which the logs cannot tell.
func (c *Circuit) Lags() bool {
	return slices.ContainsFunc(c.stages, func(s stage) bool {
		own, is := s.(*continuous)
		return is && own.lags()
	})
}

// Timed reports whether any of its results waits for time.
func (c *Circuit) Timed() bool { return firstTimed(c.query) < len(c.stages) }

// Closes reports whether its events go to windows that close.
func (c *Circuit) Closes() bool {
	return c.Timed() && c.query.Stages[firstTimed(c.query)].Mode == plan.Closing
}

// Wants returns the least frontier that may give a result, or plan.Never.
func (c *Circuit) Wants() int64 {
	want := int64(plan.Never)
	for _, s := range c.stages {
		want = min(want, s.wants())
	}
	return want
}
