package stream

import (
	"fmt"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/stream/cql"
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
	// Lag is how far its results are behind the foremost source, or how long they have waited for another.
	Lag         time.Duration `json:"lag_ns"`
	Events      int64         `json:"events"`
	Results     int64         `json:"results"`
	Late        int64         `json:"late"`
	Lost        int64         `json:"lost"`
	Unreachable []string      `json:"unreachable"`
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

func (w *standing) observe(r *runner, o outlook) {
	status := Status{State: "running", Rate: w.gauge.rate(r.Events, time.Now()), Events: r.Events, Results: r.Results, Late: r.Late, Lost: r.Lost}
	for _, s := range r.sources {
		if ahead := s.watermark().Mark; ahead >= o.want && o.target > cql.Dawn {
			status.Lag = max(status.Lag, time.Duration(min(ahead-o.target, 1e15))*time.Microsecond)
		}
		if s.problem == "" {
			continue
		}
		if !slices.Contains(status.Unreachable, s.Node) {
			status.Unreachable = append(status.Unreachable, s.Node)
		}
		if status.Problem = s.problem; !r.AllowPartial {
			status.State, status.Lag = "waiting", max(status.Lag, time.Since(s.troubled))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status = status
}

func (w *standing) report() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	status := w.status
	if status.Name, status.SQL, status.Into = w.Name, w.SQL, fmt.Sprint(w.Destination); status.State == "" {
		status.State = "starting"
	}
	return status
}

func (w *standing) warn(warning string) { w.Log.Warn(warning, "query", w.Name) }

func (w *standing) stalled(why string) { w.halt("waiting", why) }

func (w *standing) failed(err error) {
	if e := fault.From(err); e.Kind == fault.Unreachable {
		w.halt("waiting", e.Cause)
	} else {
		if e.Kind == fault.Refused {
			w.forget()
		}
		w.halt("failed", e.Error())
	}
}

// forget drops the counts, which are of data that the node may no longer see.
func (w *standing) forget() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status = Status{State: w.status.State, Problem: w.status.Problem}
}

func (w *standing) halt(state, why string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.status.Problem != why {
		w.Log.Warn("a standing query has stopped for now", "query", w.Name, "why", why)
	}
	w.status.State, w.status.Problem, w.status.Rate = state, why, 0
}
