package stream

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/stream/circuit"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/lookup"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push"
)

// inflow is a runner's subscriptions, one for each source.
type inflow struct {
	subscriptions []*push.Subscription
	// admitted has the shards for which each was made.
	admitted compile.Admission
	// wanted is the watermark that they were last asked for.
	wanted int64
}

func (f *inflow) want(mark int64) {
	if mark == f.wanted && mark != plan.Dawn {
		return
	}
	f.wanted = mark
	for _, s := range f.subscriptions {
		s.Want(mark)
	}
}

func (f *inflow) close() {
	for _, s := range f.subscriptions {
		s.Close()
	}
	f.subscriptions = nil
}

// outdated is the error of a query whose plan no longer fits the columns that it reads.
type outdated struct{ error }

func (o outdated) Unwrap() error { return o.error }

// admission checks the query against the cluster as it is now.
func (r *runner) admission() (a compile.Admission, err error) {
	r.owner.block(func() { a, err = r.compiler.Admit(r.ctx, r.Plan, r.bearer) })
	if err == nil && a.Outdated != "" {
		err = outdated{fault.New(fault.Failed, "%s", a.Outdated).Fix(lookup.RestartRemedy)}
	}
	return a, err
}

// admit checks the query, and subscribes afresh if its shards have changed.
func (r *runner) admit() error {
	admission, err := r.admission()
	if err != nil {
		return err
	}
	r.derive(admission.Provenance)
	for _, warning := range admission.Warnings {
		r.notices.once(r, warning)
	}
	same := func(a, b compile.Shards) bool {
		return slices.Equal(a.Nodes, b.Nodes) && slices.Equal(a.Blind, b.Blind) && maps.EqualFunc(a.Withheld, b.Withheld, slices.Equal)
	}
	if slices.EqualFunc(admission.Sources, r.inflow.admitted.Sources, same) && r.inflow.subscriptions != nil {
		return nil
	}
	r.inflow.close()
	r.inflow = inflow{admitted: admission, wanted: plan.Never}
	for i, source := range admission.Sources {
		r.follow(i, source.Nodes)
		request := live(r.request(i, r.Shards[i], admission, r.bearer), r.toStream)
		r.inflow.subscriptions = append(r.inflow.subscriptions, r.hub.Subscribe(request, r.owner.wake))
	}
	return nil
}

// live returns a request that takes events before their sync, if neither state nor a stream would keep what a crash then takes back.
func live(r push.Request, toStream bool) push.Request {
	r.Eager = !r.Timed && !toStream
	return r
}

// follow makes a source's shards those of some nodes. One that is gone was revoked, or has dropped its stream.
func (r *runner) follow(source int, nodes []string) {
	shards := newShards(nodes)
	for _, old := range r.Shards[source] {
		if s := findShard(shards, old.Node); s != nil {
			*s = old
		} else {
			r.owner.warn(fmt.Sprintf("node %s no longer has stream %s", old.Node, r.feed(source).Stream))
		}
	}
	r.Shards[source] = shards
}

func (s *spec) feed(source int) *plan.Feed { return &s.Plan.Stages[0].Sources[source].Feed }

// take takes in updates, and reports whether it has left any.
func (r *runner) take() (more bool, err error) {
	for rows, took := 0, true; took; {
		took = false
		for source, s := range r.inflow.subscriptions {
			if r.isAhead(source) {
				continue
			}
			u, ok := s.Take()
			if !ok {
				continue
			}
			if err := r.receive(source, u); err != nil {
				return false, err
			}
			rows, took = rows+u.Rows.Rows+1, true
		}
		if rows >= roundRows {
			return true, nil
		}
	}
	return false, nil
}

// isAhead reports whether a source had better keep its events, which would only wait for those of another that is catching up.
func (r *runner) isAhead(source int) bool {
	if len(r.Shards) == 1 {
		return false
	}
	least := func(shards []shard) (mark int64) {
		mark = plan.Never
		for i := range shards {
			if shards[i].heard != nil && shards[i].isBehind() {
				mark = min(mark, shards[i].Mark)
			}
		}
		return mark
	}
	own := least(r.Shards[source])
	return own != plan.Never && slices.ContainsFunc(r.Shards, func(other []shard) bool { return least(other) < own })
}

// catchUp takes in how far the sources have got with nothing for the query.
func (r *runner) catchUp() error {
	for source, s := range r.inflow.subscriptions {
		if u, ok := s.Idle(); ok {
			if err := r.receive(source, u); err != nil {
				return err
			}
		}
	}
	r.board.show(r, false)
	return nil
}

func (r *runner) receive(source int, u push.Update) (err error) {
	if u.Err != nil {
		return u.Err
	}
	r.derive(u.Provenance)
	var results []plan.Result
	late := r.Circuit.Late
	if u.Rows.Rows > 0 {
		backlog := slices.ContainsFunc(u.Progress, func(p push.Progress) bool {
			s := findShard(r.Shards[source], p.Node)
			return s != nil && (s.Log == 0 || s.Next < s.Fresh)
		})
		if results, err = r.circuit.Add(circuit.Input{Source: source, Rows: u.Rows, Revisable: u.Revisable, Backlog: backlog}); err != nil {
			return err
		}
	}
	if r.Circuit.Late != late || u.Revisable {
		r.reviser.disturbed = time.Now()
	}
	r.Events, r.Late, r.Lost = r.Events+u.Events, r.Late+u.Late, r.Lost+u.Lost
	if u.Failed > 0 {
		r.failed(u.Failed, func() string { return u.Failure })
	}
	for _, p := range u.Progress {
		if s := findShard(r.Shards[source], p.Node); s != nil {
			r.hear(source, s, p, &u)
		}
	}
	return r.put(results)
}

// hear takes in what an update says of one shard.
func (r *runner) hear(source int, s *shard, p push.Progress, u *push.Update) {
	feed := r.feed(source)
	switch {
	case slices.Contains(u.NewLog, s.Node):
		r.owner.warn(fmt.Sprintf("node %s has a new log of stream %s, so what was unread of the old one is lost", s.Node, feed.Stream))
	case u.Lost > 0:
		r.owner.warn(fmt.Sprintf("node %s dropped %d events of stream %s before they were read; raise its retain or retain_size", s.Node, u.Lost, feed.Stream))
	}
	if p.Log != s.Log || u.Lost > 0 {
		s.Hole = max(s.Hole, p.Begins)
		// Which events are new to the query rests on the clocks, until it is stored.
		r.urgent = true
	}
	if u.Rows.Rows > 0 && r.circuit.Closes() {
		s.Latest = max(s.Latest, slices.Max(u.Rows.At)+paneReach(feed.Window))
	}
	if p.Log != 0 {
		s.Cursor, s.Mark = p.Cursor, max(s.Mark, p.Mark)
	}
	if was := s.problem(); p.Problem != was {
		r.notices.trouble(r, feed.Stream, s.Node, p.Problem)
		if was == "" {
			s.troubled = time.Now()
		}
	}
	if s.heard == nil {
		s.heard = new(push.Progress)
	}
	*s.heard = p
	if s.Missed != nil && p.Problem == "" && !p.More {
		r.circuit.Complete(s.Missed.From, s.Missed.To)
		s.Missed, r.reviser.disturbed = nil, time.Now()
	}
}

// paneReach returns the most by which an event's time is past the one under which a window keeps it.
func paneReach(w plan.Window) int64 {
	if w.Zone != "" {
		return w.Size + (24 * time.Hour).Microseconds()
	}
	return w.Size
}
