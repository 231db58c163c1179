package stream

import (
	"time"

	"github.com/edged/edged/internal/stream/plan"
)

// pacer turns what a query's sources have said into its frontier.
type pacer struct {
	// patient says that it waits for a source that is out of reach, and strict that it takes none for idle unasked.
	patient, strict bool
	// closes says that the query's windows do.
	closes bool
	// busy is when all sources were last quiet.
	busy time.Time
	// asked is when the idle sources were asked whether they still are, for the sake of a frontier.
	asked    time.Time
	askedFor int64
}

// pace is how far a query may go.
type pace struct {
	frontier int64
	// wait is how long it is until time alone lets it go further, or 0.
	wait time.Duration
	// ask says that the sources are to report at once.
	ask bool
}

// sooner returns the shorter of two waits, of which 0 is none.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// pace returns that of a query whose next result needs a frontier.
func (p *pacer) pace(at *progress, want int64, now time.Time) pace {
	var marks, absent []plan.Watermark
	var wait time.Duration
	for _, s := range at.allShards() {
		w := s.watermark(now)
		if s.problem() != "" && !p.patient {
			away := now.Sub(s.troubled)
			if away >= partialAfter {
				absent = append(absent, plan.Watermark{Mark: w.Mark, Guess: max(w.Mark, w.Guess), Quiet: away, Idle: partialAfter})
				continue
			}
			wait = sooner(wait, partialAfter-away)
		}
		marks = append(marks, w)
	}
	// With none in reach, open windows close by the clock, and are revised later. Others would only run empty.
	if len(marks) == 0 && p.closes {
		marks = absent
	}
	if plan.AllQuiet(marks) {
		p.busy = now
	}
	frontier, idleWait := plan.Frontier(marks, now.Sub(p.busy), want)
	out := pace{frontier: frontier, wait: sooner(wait, idleWait)}
	if p.strict {
		p.confirm(at, &out, want, now)
	}
	return out
}

// confirm holds the frontier to the marks of the sources that it takes for idle, until each has said so afresh.
// Its link may have failed a moment ago, and its silence would then mean nothing.
func (p *pacer) confirm(at *progress, out *pace, want int64, now time.Time) {
	sure, confirmed := out.frontier, !p.asked.IsZero()
	for _, s := range at.allShards() {
		if s.heard != nil && s.problem() == "" && s.Mark < out.frontier {
			sure, confirmed = min(sure, s.Mark), confirmed && s.heard.Reported.After(p.asked)
		}
	}
	if confirmed {
		sure, p.asked = max(sure, min(out.frontier, p.askedFor)), time.Time{}
	}
	if sure < want && want <= out.frontier && p.asked.IsZero() {
		p.asked, p.askedFor, out.ask = now, out.frontier, true
	}
	out.frontier = sure
}
