package plan

import "time"

// Watermark is what a query's home knows of the time at one source.
type Watermark struct {
	// Mark is a time behind which all further events are late. Guess is the
	// same if the source's silence is believed.
	Mark, Guess int64
	// Quiet is how long the source has had no event. It is 0 while some are
	// unread, or may be waiting out of reach.
	Quiet time.Duration
	// Idle is how long it may hold the others back by that.
	Idle time.Duration
}

func (w Watermark) isQuiet() bool { return w.Quiet > 0 && w.Quiet >= w.Idle }

// AllQuiet reports whether no source has spoken for its idle time.
func AllQuiet(sources []Watermark) bool {
	for _, w := range sources {
		if !w.isQuiet() {
			return false
		}
	}
	return true
}

// Frontier returns the time up to which results can be given. That is the least of
// the marks, but for the sources that are idle: those that have been quiet for their
// idle time while others were not. busy is how long some have not been.
//
// If all are quiet, time goes on from the latest mark at the pace of a clock.
// The wait is how long it is until the frontier reaches want by time alone, or 0.
func Frontier(sources []Watermark, busy time.Duration, want int64) (frontier int64, wait time.Duration) {
	if AllQuiet(sources) {
		frontier = Dawn
		for _, w := range sources {
			if w.Guess > Dawn {
				frontier = max(frontier, w.Guess+(w.Quiet-w.Idle).Microseconds())
			}
		}
		if frontier > Dawn && want > frontier && want < Never {
			wait = time.Duration(min(want-frontier, hour)) * time.Microsecond
		}
		return frontier, wait
	}
	frontier = Never
	for _, w := range sources {
		if w.isQuiet() && busy >= w.Idle {
			continue
		}
		if frontier = min(frontier, max(w.Mark, Dawn)); w.isQuiet() && (wait == 0 || w.Idle-busy < wait) {
			wait = w.Idle - busy
		}
	}
	return frontier, wait
}
