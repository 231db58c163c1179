package coordinator

import (
	"context"
	"errors"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
)

// driver takes a query through its attempts, for as long as each failure shows what to do differently.
type driver struct {
	node      string
	door      *exchange.Door
	cluster   Cluster
	whyBroken func(table string) string
	life      *life.Span

	queue    *queue
	planner  *planner
	executor *executor
	replicas *replicaChecker
	prover   *prover
}

// plan leaves a plan in q, and runs nothing.
func (d *driver) plan(ctx context.Context, q *queryState) error {
	return d.retry(ctx, q, func(context.Context) error { return nil })
}

// run returns the answer, whose piece the caller must close, and leaves its plan in q.
func (d *driver) run(ctx context.Context, q *queryState) (out *outcome, err error) {
	err = d.retry(ctx, q, func(ctx context.Context) (err error) {
		out, err = d.runPlan(ctx, q)
		return err
	})
	return out, err
}

// retry plans a query and calls use, until both succeed or no other plan would do better.
func (d *driver) retry(ctx context.Context, q *queryState, use func(context.Context) error) error {
	off, err := query.ParseRules(q.Without)
	if err != nil {
		return err
	}
	ctx, done, err := d.life.Begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	if !q.internal {
		q.Tracker.Enter(query.Queued)
		if err := d.queue.enter(ctx); err != nil {
			return err
		}
		defer d.queue.leave()
	}
	q.history = newHistory(q.Off.Union(off))
	q.Tracker.Enter(query.Planning)
	refresh(ctx, d.cluster, isStale)
	for {
		q.attempts++
		q.plan, err = d.planner.plan(ctx, q)
		if err == nil {
			err = use(ctx)
		}
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		failure, ok := errors.AsType[*retryable](err)
		if !ok {
			return err
		}
		q.Tracker.Enter(query.Planning)
		if q.attempts == protocol.MaxAttempts || failure.remedy == refreshAll && q.refreshedAll {
			return d.detail(q, failure.err)
		}
		d.applyRemedy(ctx, q, failure)
	}
}

// runPlan runs the query's latest plan, and learns from it.
func (d *driver) runPlan(ctx context.Context, q *queryState) (*outcome, error) {
	p := q.plan
	q.nextPass(d.door)
	comparing, cancel := context.WithCancel(ctx)
	defer cancel()
	compared := d.replicas.start(comparing, q)
	out, err := d.executor.execute(ctx, q)
	if err != nil {
		cancel()
		compared()
		return nil, err
	}
	p.addRunWarnings(out.Metadata, compared())
	p.learn(out.Metadata.Measured)
	d.prover.start(p)
	if q.Parquet {
		q.quotable = q.quotable.Join(out.Provenance) // a value that does not fit would be quoted
		out.Piece, err = d.executor.export(ctx, q, out.Piece)
	}
	return out, err
}

// applyRemedy makes sure that the next plan differs from the one that failed.
func (d *driver) applyRemedy(ctx context.Context, q *queryState, failure *retryable) {
	switch failure.remedy {
	case disableRules:
		q.disabled = q.disabled.Union(failure.rules)
	case dropSite, reconnectSite:
		q.loseSite(failure, q.plan.snap, d.cluster.Snapshot())
	case suspectSite:
		d.planner.suspects.add(failure.site)
	case runAlone:
		q.alone = append(q.alone, failure.site)
	case dropLink:
		q.brokenLinks[failure.link] = true
		q.disabled.Detours = true
	case refreshSite:
		refresh(ctx, d.cluster, func(n discovery.Node) bool { return n.Member.Name == failure.site })
	case refreshAll:
		q.refreshedAll = true
		refresh(ctx, d.cluster, func(n discovery.Node) bool {
			return q.lost[n.Member.Name] == nil && (n.Alive || n.Member.Name == failure.site)
		})
	}
}

// detail adds the file, the line and the value to the error for a broken shard, if it is the shard's owner that asks.
func (d *driver) detail(q *queryState, err error) error {
	broken, ok := errors.AsType[*query.BrokenShard](err)
	if !ok || broken.Node != d.node || !q.askedByOwner() {
		return err
	}
	why := d.whyBroken(broken.Table)
	if why == "" {
		return err
	}
	return fault.New(fault.Unreachable, "table %s is unavailable on node %s: %s", broken.Table, broken.Node, why).Fix("Mend its files or settings, " + query.OrPartial)
}
