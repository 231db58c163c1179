package stream

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/stream/plan"
)

// rateSpan is the least time over which a rate is taken, once there has been so much.
const rateSpan = time.Minute

// Status describes a standing query.
type Status struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
	Into string `json:"into"`
	// State is "starting", "running", "waiting" for what Problem says, or "failed", after which it is tried again.
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	// Rate is the events that it reads in a second.
	Rate float64 `json:"rate"`
	// Lag is how long its oldest unread event has waited, or how far its results are behind the foremost source, if that is more.
	Lag     time.Duration `json:"lag_ns"`
	Events  int64         `json:"events"`
	Results int64         `json:"results"`
	// Late counts the events that came after their results, and Revisions the windows that were given again.
	Late      int64 `json:"late"`
	Revisions int64 `json:"revisions"`
	Lost      int64 `json:"lost"`
	// Failed counts the rows on which an expression failed, and those that the sink could not take. Failure is the latest cause.
	Failed      int64    `json:"failed"`
	Failure     string   `json:"failure,omitempty"`
	Unreachable []string `json:"unreachable"`
}

// gauge holds two earlier counts of a query's events.
type gauge struct {
	counts [2]int64
	times  [2]time.Time
}

func (g *gauge) rate(count int64, now time.Time) float64 {
	if g.times[0].IsZero() || count < g.counts[1] {
		*g = gauge{[2]int64{count, count}, [2]time.Time{now, now}}
	} else if now.Sub(g.times[1]) >= rateSpan {
		*g = gauge{[2]int64{g.counts[1], count}, [2]time.Time{g.times[1], now}}
	}
	return float64(count-g.counts[0]) / max(now.Sub(g.times[0]), time.Second).Seconds()
}

// board is where a runner shows how it stands, for any goroutine to read.
type board struct {
	mu     sync.Mutex
	status Status
	gauge  gauge
	// lagging is since when the lag has grown with the clock, as it does while the runner works or waits. It is zero otherwise.
	lagging time.Time
}

// working notes that the runner has something to do.
func (b *board) working() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lagging.IsZero() {
		b.lagging = time.Now()
	}
}

// show takes the runner's counts. busy says that it has yet to finish with what it has taken.
func (b *board) show(r *runner, busy bool) {
	now := time.Now()
	status := Status{
		State: "running", Events: r.Events, Results: r.Results, Late: r.Late + r.Circuit.Late, Revisions: r.Circuit.Revised,
		Lost: r.Lost, Failed: r.Failed, Failure: r.notices.failure, Problem: r.laggard.problem,
	}
	frontier := r.Circuit.Frontier(&r.Plan.Query)
	for _, s := range r.allShards() {
		if s.heard == nil {
			continue
		}
		if s.heard.Behind > 0 {
			status.Lag, busy = max(status.Lag, s.heard.Behind+now.Sub(s.heard.Reported)), true
		}
		if frontier > plan.Dawn && s.Mark > frontier && s.Mark >= r.inflow.wanted {
			status.Lag = max(status.Lag, time.Duration(min(s.Mark-frontier, 1e15))*time.Microsecond)
		}
		if s.problem() == "" {
			continue
		}
		if !slices.Contains(status.Unreachable, s.Node) {
			status.Unreachable = append(status.Unreachable, s.Node)
		}
		status.Problem = s.problem()
		if r.circuit.Timed() && r.pacer.patient {
			status.State, status.Lag, busy = "waiting", max(status.Lag, now.Sub(s.troubled)), true
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gauge.rate(status.Events, now)
	b.status, b.lagging = status, time.Time{}
	if busy {
		b.lagging = now
	}
}

func (b *board) read() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := b.status
	status.State = cmp.Or(status.State, "starting")
	if status.State == "running" {
		status.Rate = b.gauge.rate(status.Events, time.Now())
	}
	if !b.lagging.IsZero() {
		status.Lag += time.Since(b.lagging)
	}
	return status
}

// halt shows that the query has stopped for now, and reports whether the cause is a new one.
func (b *board) halt(state, why string) (isNew bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	isNew = b.status.Problem != why
	b.status.State, b.status.Problem = state, why
	return isNew
}

// forget drops the counts, which are of data that the node may no longer see.
func (b *board) forget() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status, b.lagging = Status{State: b.status.State, Problem: b.status.Problem}, time.Time{}
}
