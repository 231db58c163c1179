package stream

import (
	"cmp"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/stream/circuit"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push"
)

// Revisions are gathered, so that a backlog causes one for each window. They wait until no late event
// has come for gatherFor, but no longer than gatherAtMost, or backlogAtMost while a source is catching up.
const (
	gatherFor     = 1500 * time.Millisecond
	gatherAtMost  = 10 * time.Second
	backlogAtMost = time.Minute
	// postponeFor is the pause before a revision is tried again, when a log was out of reach.
	postponeFor = 3 * time.Second
)

// reviser knows when a query's stale windows are to be revised.
type reviser struct {
	// began is when some became stale, disturbed when the latest did, and postponed when a revision last left some so.
	began, disturbed, postponed time.Time
}

// wait returns how much longer stale windows should.
func (v *reviser) wait(now time.Time, pressing, behind bool) time.Duration {
	due := v.began.Add(gatherAtMost)
	switch quiet := v.disturbed.Add(gatherFor); {
	case pressing:
		due = now
	case behind:
		due = v.began.Add(backlogAtMost)
	case quiet.Before(due):
		due = quiet
	}
	return max(due.Sub(now), v.postponed.Add(postponeFor).Sub(now))
}

// revise revises the stale windows if that is due, and otherwise returns how long it is until then.
func (r *runner) revise() (wait time.Duration, err error) {
	v, now := &r.reviser, time.Now()
	count, pressing := r.circuit.Stale()
	if count == 0 {
		return 0, nil
	}
	if v.began.IsZero() {
		v.began, v.disturbed = now, now
	}
	// A later stage holds what an earlier one emitted, and a replay would give it what that should have.
	chained := len(r.Plan.Stages) > 1
	r.urgent = r.urgent || chained && v.disturbed.After(r.savedAt)
	behind := false
	for _, s := range r.allShards() {
		behind = behind || s.isBehind()
	}
	if wait := v.wait(now, pressing, behind); wait > 0 {
		return wait, nil
	}
	r.Passes++
	defer r.scratch.dropBrief()
	if err := r.circuit.Revise(r.replay, r.put); err != nil {
		return 0, err
	}
	r.urgent = r.urgent || chained
	if left, _ := r.circuit.Stale(); left > 0 {
		v.began, v.postponed = time.Now(), time.Now()
		return postponeFor, nil
	}
	*v = reviser{}
	return 0, nil
}

// replay is a [circuit.Replay] over the sources' logs.
func (r *runner) replay(cut circuit.Cut, since []int64, until int64, each func(circuit.Input) error) (begins int64, err error) {
	begins = plan.Dawn
	for source := range r.Shards {
		shards, err := r.shardsAt(source, cut, since[source])
		if err != nil {
			return 0, err
		}
		request := r.request(source, shards, r.inflow.admitted, r.bearer)
		request.Since = plan.Dawn
		err = r.reread(source, request, nil, circuit.Span{From: since[source], To: until}, func(u push.Update, in circuit.Input) error {
			for _, p := range u.Progress {
				begins = max(begins, p.Begins)
			}
			return cmp.Or(each(in), r.scratch.spill())
		})
		if err != nil && r.ctx.Err() == nil && fault.From(err).Kind == fault.Unreachable {
			return 0, circuit.ErrPostponed
		}
		if err != nil {
			return 0, err
		}
	}
	return begins, nil
}

// shardsAt returns a source's shards as they were at a cut, less those out of reach that have given no event since a time.
func (r *runner) shardsAt(source int, cut circuit.Cut, since int64) (shards []shard, err error) {
	for _, s := range r.Shards[source] {
		next, known := cut[s.key(source)]
		if cut != nil {
			s.Next, s.Durable = next, next
		}
		if s.Log == 0 || cut != nil && !known || s.problem() != "" && s.Latest <= since {
			continue
		}
		// To dial a node that is down would hold up the query's other results.
		if node, _ := r.Snapshot().Node(s.Node); s.problem() != "" && !node.Alive {
			return nil, circuit.ErrPostponed
		}
		shards = append(shards, s)
	}
	return shards, nil
}

// reread gives a source's rows again, between some cursors and those of a request, for the events of a span of time.
func (r *runner) reread(source int, request push.Request, from []push.Cursor, times circuit.Span, each func(push.Update, circuit.Input) error) (err error) {
	if len(request.Cursors) == 0 {
		return nil
	}
	r.owner.block(func() {
		err = r.hub.Replay(r.ctx, request, from, times.From, times.To, func(u push.Update) error {
			r.derive(u.Provenance)
			return each(u, circuit.Input{Source: source, Rows: u.Rows, Revisable: u.Revisable})
		})
	})
	return err
}
