package circuit

import (
	"errors"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// ErrPostponed is what a [Replay] returns if a log that it needs is out of reach. The windows stay stale.
var ErrPostponed = errors.New("a log is out of reach")

// Replay gives each source's rows again, for its events up to a cut whose times are from since and before
// until. A nil cut is all that was added. It returns the time from which the logs are whole.
type Replay func(cut Cut, since []int64, until int64, each func(Input) error) (begins int64, err error)

// Stale returns how many spans of windows wait to be revised, and whether they should wait no longer.
func (c *Circuit) Stale() (count int, pressing bool) {
	for _, clock := range c.progress.Stages {
		count += len(clock.Stale)
		pressing = pressing || len(clock.Stale) > maxStale/2 || len(clock.Withheld) > maxWithheld/2
	}
	return count, pressing
}

// Complete says that a source is back, which the windows that closed between two frontiers went without.
func (c *Circuit) Complete(from, to int64) {
	for i, stage := range c.stages {
		s, closes := stage.(*closing)
		if c.query.Stages[i].Mode == plan.Continuous || c.env.Final {
			return
		}
		if closes {
			span := Span{max(s.grids[0].Settled(from), s.clock.Start), min(s.grids[0].Settled(to), s.clock.Done)}
			s.clock.complete(span, c.env.Cut)
		}
	}
}

// Revise works out the stale windows again from the logs, and puts the results of those that have
// changed. At each put, the progress tells of all that has been put.
func (c *Circuit) Revise(replay Replay, put func([]plan.Result) error) error {
	// A later stage's revision rests on rows that are in no checkpoint, so a chain puts all at once.
	var all []plan.Result
	emit := put
	if len(c.stages) > 1 {
		emit = func(results []plan.Result) error {
			all = append(all, results...)
			return nil
		}
	}
	for i, stage := range c.stages {
		s, closes := stage.(*closing)
		if !closes {
			continue
		}
		for _, stale := range slices.Clone(s.clock.Stale) {
			r := revision{circuit: c, stage: s, index: i, Stale: stale, replay: replay, put: emit}
			if err := r.run(); err != nil && !errors.Is(err, ErrPostponed) {
				return err
			}
		}
		if len(s.clock.Stale) == 0 {
			s.revised = vector.Changes{}
		}
	}
	return put(all)
}

// revision compares one span of windows as they were emitted and as they are now.
type revision struct {
	circuit *Circuit
	stage   *closing
	index   int
	Stale
	replay Replay
	put    func([]plan.Result) error

	out      emission
	numbered []Numbered
}

func (r *revision) run() error {
	cut, undo := r.Before, vector.Changes{}
	if r.stage.followsWindows {
		cut, undo = nil, r.stage.revised.Negated()
	}
	now, err := r.twin(nil, vector.Changes{})
	if err != nil {
		return err
	}
	then, err := r.twin(cut, undo)
	if err != nil {
		return err
	}
	for last := r.From; ; {
		w, found, err := earliest(then, now)
		if err != nil {
			return err
		}
		if !found {
			return r.flush(r.To)
		}
		if w.instant > last && r.out.rows.Rows+len(r.out.instants) >= stepRows {
			if err := r.flush(w.instant); err != nil {
				return err
			}
		}
		last = w.instant
		old, fresh := then.take(w), now.take(w)
		// A window that the logs can no longer fill is better as it was.
		if w.start >= max(then.begins, now.begins) {
			r.compare(w, old, fresh)
		}
	}
}

// compare emits a window's revision, if it has one.
func (r *revision) compare(w window, old, fresh vector.Changes) {
	ledger := &r.stage.clock.Ledger
	number, numbered := ledger.revision(w.instant)
	changed := !sameRows(old, fresh)
	if !ledger.wasEmitted(w) {
		// Before the query began, only a change is news. A withheld session always is.
		changed, old = changed || w.instant >= ledger.Unseen, vector.Changes{}
	}
	if old.Rows+fresh.Rows == 0 || !changed && !r.Partial && !r.Unknown {
		return
	}
	if old.Rows > 0 || numbered || r.Unknown {
		number++
		r.stage.progress.Revised++
	}
	at := r.stage.instantOf(w, number)
	if old.Rows > 0 {
		withdrawn := at
		withdrawn.withdrawn = true
		r.out.add(withdrawn, old)
	}
	if fresh.Rows == 0 {
		at.emptied = r.stage.boundsOf(w)
	}
	r.out.add(at, fresh)
	if number == 0 && w.instant >= ledger.Unseen {
		return
	}
	if last := len(r.numbered) - 1; last >= 0 && r.numbered[last].Revision == number {
		r.numbered[last].To = w.instant + 1
	} else {
		r.numbered = append(r.numbered, Numbered{Span{w.instant, w.instant + 1}, number})
	}
}

func sameRows(a, b vector.Changes) bool {
	if a.Rows != b.Rows || a.Rows == 0 {
		return a.Rows == b.Rows
	}
	both := a.Slice(0, a.Rows).Negated()
	both.Extend(b)
	both.At = make([]int64, both.Rows)
	return operator.Consolidate(both).Rows == 0
}

// flush puts the revisions of all the windows before an instant.
func (r *revision) flush(upto int64) error {
	for _, n := range r.numbered {
		r.stage.clock.number(n)
	}
	r.stage.clock.settle(Span{r.From, upto})
	results, err := r.circuit.pass(r.index, r.out, false)
	if err != nil {
		return err
	}
	r.From, r.out, r.numbered = upto, emission{}, nil
	return r.put(results)
}
