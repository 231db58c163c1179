package circuit

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/stream/plan"
)

// Begin returns the progress of a query that gives its results from a frontier on, which may be plan.Dawn.
// It also returns for each source the time from which old events are needed to fill its windows.
func Begin(q *plan.Query, frontier int64, findZone func(string) (*time.Location, error)) (p Progress, since []int64, err error) {
	p.Stages = make([]Clock, len(q.Stages))
	from := frontier
	for i, stage := range slices.Backward(q.Stages) {
		grids, _, err := gridsOf(&stage, findZone)
		if err != nil {
			return p, nil, err
		}
		// A later stage that needs no old rows takes all that the query gives from now on.
		if from == plan.Never && stage.Mode != plan.EachEvent {
			from = frontier
		}
		start := grids[0].Settled(from)
		since = needs(&stage, grids, start)
		if stage.Mode == plan.EachEvent && i < len(q.Stages)-1 {
			since[0] = from
		}
		p.Stages[i] = startClock(&stage, from, start, since)
		from = since[0]
	}
	return p, since, nil
}

func startClock(stage *plan.Stage, frontier, start int64, since []int64) Clock {
	clock := Clock{Frontier: plan.Dawn, Done: plan.Dawn, Start: start, Ledger: Ledger{Unseen: start}}
	switch {
	case slices.Min(since) == plan.Never:
		// No old event will come, so none of its results is old.
		clock.Start = plan.Dawn
	case stage.Sources[0].Feed.Window.Kind == plan.Hopping:
		// Other windows must pass through their past to be filled.
		clock.Frontier, clock.Done = frontier, start
	}
	return clock
}

// needs returns for each source the time of the first event that an instant, or a later one, can hold.
// It is plan.Never where a window begins with the query.
func needs(stage *plan.Stage, grids []plan.Grid, instant int64) (since []int64) {
	for i, source := range stage.Sources {
		w, from := source.Feed.Window, instant
		switch {
		case stage.Mode == plan.EachEvent || w.Kind == plan.Unbounded:
			from = plan.Never
		case instant <= plan.Dawn || w.Kind == plan.Session:
			from = plan.Dawn
		case w.Kind == plan.Hopping:
			from = grids[i].Time(grids[i].Next(instant) - w.Size)
		case w.Kind == plan.Sliding:
			from = instant - w.Size
		}
		since = append(since, from)
	}
	return since
}

// Handover returns the frontier from which a query goes on from another. That is where the other's
// last window ended, if it has a slide, so that shorter windows leave out none of the time since.
func Handover(old Progress, of *plan.Query, findZone func(string) (*time.Location, error)) (int64, error) {
	last := len(of.Stages) - 1
	stage, done := &of.Stages[last], old.Stages[last].Done
	w := stage.Sources[0].Feed.Window
	if w.Kind != plan.Hopping || done <= plan.Dawn {
		return old.Frontier(of), nil
	}
	grids, _, err := gridsOf(stage, findZone)
	if err != nil {
		return 0, err
	}
	return min(old.Frontier(of), grids[0].Time(grids[0].Next(done)-w.Slide)), nil
}

// Inherit takes over what another query knew of the revisions of its last windows, if they are the same as this one's. So
// a window that the other has emitted is replaced, and not given anew. Other windows could replace none, and so stay out of its time.
func (p *Progress) Inherit(q *plan.Query, old Progress, of *plan.Query) {
	last, oldLast := len(q.Stages)-1, len(of.Stages)-1
	own, other := q.Stages[last].Sources[0].Feed.Window, of.Stages[oldLast].Sources[0].Feed.Window
	if !own.Closes() {
		return
	}
	if own.Kind != other.Kind || own.Size != other.Size || own.Slide != other.Slide || own.Zone != other.Zone {
		p.Stages[last].Sealed = new(p.Stages[last].Start)
		return
	}
	ledger := old.Stages[oldLast].Ledger
	for i := range ledger.Stale {
		ledger.Stale[i].Unknown = true
	}
	p.Stages[last].Ledger = ledger
}

// Resume is [Begin] for a query of one stage whose results before an instant were given in a form that cannot be revised.
func Resume(q *plan.Query, done int64, findZone func(string) (*time.Location, error)) (Progress, []int64, error) {
	stage := &q.Stages[0]
	grids, _, err := gridsOf(stage, findZone)
	if err != nil {
		return Progress{}, nil, err
	}
	clock := Clock{Frontier: plan.Dawn, Done: plan.Dawn, Start: done, Ledger: Ledger{Unseen: done, Sealed: new(done)}}
	if stage.Sources[0].Feed.Window.Kind == plan.Hopping && done > plan.Dawn {
		clock.Frontier, clock.Done = grids[0].Needs(done-1), done
	}
	return Progress{Stages: []Clock{clock}}, needs(stage, grids, done), nil
}
