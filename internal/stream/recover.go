package stream

import (
	"slices"

	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/circuit"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push"
)

// recover brings a runner from its checkpoint to the progress that its stream has stored with the last
// of its results. It emits nothing on the way, which is what makes those results exactly once.
func (r *runner) recover(written progress) error {
	if r.circuit.Timed() {
		admission, err := r.admission()
		if err != nil {
			return err
		}
		r.inflow.admitted = admission
		if err := r.refill(&written); err != nil {
			return err
		}
	}
	r.circuit.Adopt(written.Circuit)
	written.Circuit, written.Provenance = r.Circuit, written.Provenance.Join(r.Provenance)
	r.progress = written
	return nil
}

func (r *runner) refill(written *progress) error {
	defer r.scratch.dropBrief()
	for source, shards := range written.Shards {
		var from []push.Cursor
		var moved []shard
		for _, s := range shards {
			start := push.Cursor{Node: s.Node, Position: ingest.Position{Log: s.Log}, Fresh: s.Fresh, First: s.First}
			if old := findShard(r.Shards[source], s.Node); old != nil && old.Log == s.Log {
				start = old.Cursor
			}
			if s.Next > start.Next && slices.Contains(r.inflow.admitted.Sources[source].Nodes, s.Node) {
				from, moved = append(from, start), append(moved, s)
			}
		}
		all := circuit.Span{From: plan.Dawn, To: plan.Never}
		err := r.reread(source, r.request(source, moved, r.inflow.admitted, r.bearer), from, all, func(u push.Update, in circuit.Input) error {
			for _, p := range u.Progress {
				if s := findShard(shards, p.Node); s != nil && u.Lost > 0 {
					s.Hole = max(s.Hole, p.Begins)
				}
			}
			written.Lost += u.Lost
			// The stream's progress has the windows that are stale.
			in.Backlog = true
			_, err := r.circuit.Add(in)
			return err
		})
		if err != nil {
			return err
		}
	}
	// A later stage must be given what a revision gave it.
	if len(r.Plan.Stages) > 1 && written.Passes > r.Passes {
		r.Shards = written.Shards
		if err := r.circuit.Revise(r.replay, func([]plan.Result) error { return nil }); err != nil {
			return err
		}
	}
	for {
		if _, more, err := r.circuit.Advance(written.Circuit.Frontier(&r.Plan.Query)); err != nil || !more {
			return err
		}
	}
}
