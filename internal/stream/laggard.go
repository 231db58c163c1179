package stream

import (
	"fmt"
	"time"

	"github.com/edged/edged/internal/stream/plan"
)

const (
	// A source is named once its times have been farBehind another's for lagTrial. A watermark takes a moment to follow a leap.
	farBehind = time.Minute
	lagTrial  = 3 * time.Second
)

// laggard notices a source whose own times hold back results that another's have long passed.
type laggard struct {
	since time.Time
	// problem is "" unless there is one.
	problem string
}

// review returns how long it is until it must be called again, or 0.
func (l *laggard) review(r *runner) (wait time.Duration) {
	source, s := r.slowest()
	if s == nil {
		*l = laggard{}
		return 0
	}
	if l.since.IsZero() {
		l.since = time.Now()
	}
	if wait := lagTrial - time.Since(l.since); wait > 0 {
		return wait
	}
	l.problem = fmt.Sprintf("the results wait for stream %s on node %s, whose times are over a minute behind another source's; check its senders' clocks and its zone",
		r.feed(source).Stream, s.Node)
	r.notices.once(r, l.problem)
	return 0
}

// slowest returns a shard that has given all that it has, and is still far behind, or nil.
func (r *runner) slowest() (source int, _ *shard) {
	wanted, foremost := r.inflow.wanted, int64(plan.Dawn)
	for _, s := range r.allShards() {
		foremost = max(foremost, s.Mark)
	}
	if foremost-farBehind.Microseconds() < wanted {
		return 0, nil
	}
	for source, s := range r.allShards() {
		if !s.isBehind() && s.problem() == "" && s.Mark > plan.Dawn && s.Mark < wanted && s.heard.Quiet < s.heard.Idle {
			return source, s
		}
	}
	return 0, nil
}
