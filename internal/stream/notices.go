package stream

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
)

const (
	// tellEvery is the least time between two warnings of a count.
	tellEvery = 5 * time.Second
	// maxNotices is how many warnings a query remembers having given.
	maxNotices = 64
)

// notices words what a query's owner should know of it.
type notices struct {
	// pass is that of a terminal.
	pass  exchange.Pass
	given []string
	// failure is why an expression last failed, as of described.
	failure   string
	described time.Time
	// late and failed are the counts as they were last told.
	late, failed int64
	told         time.Time
}

func (n *notices) once(r *runner, warning string) {
	if !slices.Contains(n.given, warning) {
		n.given = append(n.given[max(len(n.given)-maxNotices, 0):], warning)
		r.owner.warn(warning)
	}
}

// failed counts the events or rows on which an expression has failed.
func (r *runner) failed(count int64, describe func() string) {
	r.Failed += count
	if n := &r.notices; time.Since(n.described) >= time.Second {
		n.failure, n.described = cmp.Or(describe(), n.failure), time.Now()
	}
}

// tell warns a terminal of the counts that have risen. It returns how long it is until it can, if that is too soon.
// A standing query has them in its status, since the node's log must quote no event.
func (n *notices) tell(r *runner) (wait time.Duration) {
	var late int64
	if r.Final {
		late = r.Late + r.Circuit.Late
	}
	if !r.toTerminal || late == n.late && r.Failed == n.failed {
		return 0
	}
	if wait := tellEvery - time.Since(n.told); wait > 0 {
		return wait
	}
	if late > n.late {
		r.owner.warn(fmt.Sprintf("late events are left out of the results, %d so far; without --final their windows would be revised", late))
	}
	if r.Failed > n.failed {
		warning := fmt.Sprintf("an expression has failed on rows that are left out, %d so far: %s", r.Failed, n.failure)
		// It may quote an event, so it leaves by the door.
		if err := r.Door.Deliver(n.pass, r.Provenance, "error", 0, 0); err != nil {
			warning = fault.From(err).Cause
		}
		r.owner.warn(warning)
	}
	n.late, n.failed, n.told = late, r.Failed, time.Now()
	return 0
}

// trouble tells that a source has gone out of reach, or is back.
func (n *notices) trouble(r *runner, stream, node, problem string) {
	switch {
	case problem == "":
		r.owner.warn(fmt.Sprintf("stream %s on node %s is back", stream, node))
	case !r.circuit.Timed():
		r.owner.warn(fmt.Sprintf("%s, so its events of stream %s will come late", problem, stream))
	case r.pacer.patient:
		r.owner.warn(fmt.Sprintf("the results wait for stream %s: %s; --allow-partial would go on without it", stream, problem))
	default:
		r.owner.warn(fmt.Sprintf("the results are partial: %s, so after %v they go on without its events of stream %s", problem, partialAfter, stream))
	}
}
