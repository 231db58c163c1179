package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/internal/sql/sqltree"
)

// outcome is the answer of a plan that ran to its end.
type outcome struct {
	site.Output
	elapsed time.Duration
}

// executor runs plans.
type executor struct {
	node   string
	mesh   *mesh.Mesh
	door   *exchange.Door
	engine *engine.Engine
	site   *site.Site
}

// execute runs a query's latest plan under its latest pass. It sends every site its order at once, and waits for the answer.
func (e *executor) execute(ctx context.Context, q *queryState) (*outcome, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	p, pass, tracker := q.plan, q.pass, q.Tracker
	x := &execution{node: e.node, mesh: e.mesh, plan: p, abort: abort, monitor: newMonitor(maps.Keys(p.packed), abort)}
	defer func() { q.quotable = q.quotable.Join(x.quoted) }()
	tracker.Run(func(progress *query.Progress) {
		// The choice of sites derives from data too, and the requester may have been lowered since.
		if e.door.Admits(pass, e.mesh.Self(), p.provenance()) {
			x.monitor.addSites(progress, e.node)
		}
	})
	common := e.commonOrder(q)
	local, err := e.site.Open(ctx, orderFor(e.node, common, q), pass, site.Coordinator{
		Member: e.mesh.Self(),
		Locals: q.Locals,
		Report: func(report protocol.Report, provenance exchange.Provenance) {
			x.handleFailure(e.node, report, provenance)
		},
		Received: func(from string, bytes int) {
			x.monitor.heard(from)
			tracker.AddBytes(bytes)
		},
	})
	if err != nil {
		return nil, err
	}
	var sites sync.WaitGroup
	for name := range p.packed {
		if name != e.node {
			sites.Go(func() { x.direct(ctx, name, orderFor(name, common, q)) })
		}
	}
	sites.Go(local.Work)
	out, err := x.await(ctx, local, !common.Parquet)
	abort(nil)
	sites.Wait()
	if err != nil {
		_, mayRetry := errors.AsType[*retryable](err)
		local.Close(nil, mayRetry)
		return nil, err
	}
	local.Close(out.Piece, false)
	return out, nil
}

// commonOrder returns what every site's order has.
func (e *executor) commonOrder(q *queryState) protocol.Order {
	order := protocol.Order{
		Ticket: q.pass.Ticket(), Requester: q.requesterCertificate(e.mesh), Earlier: q.earlier, Clock: e.clock(q),
		WantVersions: q.wantVersions, Direct: q.plan.off.Detours, Parquet: q.Parquet || q.AsPiece,
	}
	if q.plan.Hashes {
		order.Hash = e.engine.Hash
	}
	return order
}

// orderFor adds what concerns one site alone.
func orderFor(name string, order protocol.Order, q *queryState) protocol.Order {
	order.Fragments = q.plan.packed[name]
	order.FastFailover = q.attempts <= fastFailoverAttempts && q.plan.canSpare(name)
	order.Alone = slices.Contains(q.alone, name)
	order.Versions = slices.DeleteFunc(slices.Clone(q.plan.versions), func(v protocol.Version) bool { return v.Node != name })
	return order
}

func (e *executor) clock(q *queryState) engine.Clock {
	clock := e.engine.Now()
	clock.Zone = cmp.Or(q.Zone, clock.Zone)
	return clock
}

// export turns an answer that arrived as a piece into a Parquet file with the query's own names and types. It closes the piece.
func (e *executor) export(ctx context.Context, q *queryState, answer *engine.Piece) (*engine.Piece, error) {
	defer answer.Data.Close()
	piece := *answer
	piece.Columns = slices.Clone(piece.Columns)
	var list []string
	for i, c := range q.plan.columns {
		piece.Columns[i].Name = fmt.Sprint("c", i)
		list = append(list, fmt.Sprintf("c%d AS %s", i, sqltree.Ident(c.Name)))
	}
	return e.engine.Make(ctx, engine.Fragment{
		SQL: "SELECT " + strings.Join(list, ", ") + " FROM answer", Inputs: []engine.Input{piece.Input("answer")},
		Clock: e.clock(q), Encoding: engine.Export, Long: true,
	})
}

// execution is the coordinator's side of one run of a plan.
type execution struct {
	node    string
	mesh    *mesh.Mesh
	plan    *plan
	monitor *monitor
	// abort ends the run at every site. The first cause is the one that counts.
	abort context.CancelCauseFunc

	mu sync.Mutex
	// quoted is the provenance of all that sites have said of their failures.
	quoted exchange.Provenance
}

// await returns the answer. Every piece of it arrived whole, so a later failure takes nothing from it.
func (x *execution) await(ctx context.Context, local *site.Run, wantText bool) (*outcome, error) {
	last := len(x.plan.Fragments) - 1
	for {
		running := protocol.Heartbeat.Wait(ctx, local.Ready(last))
		answer, whole := local.Output(last)
		switch {
		case whole && (answer.Piece.Encoding.IsText() != wantText || len(answer.Piece.Columns) != len(x.plan.columns)):
			return nil, fault.New(fault.Failed, "the answer arrived malformed")
		case whole:
			return &outcome{answer, x.monitor.elapsed()}, nil
		case !running:
			return nil, context.Cause(ctx)
		}
		x.monitor.checkOverdue(x.node, local.Awaited())
	}
}

// direct sends another site its order, and follows it until it is done.
func (x *execution) direct(ctx context.Context, name string, order protocol.Order) {
	var via string
	if !order.Direct {
		via, _ = protocol.OpenRoute(x.mesh, x.plan.snap, name, int64(len(order.Fragments)), x.plan.placement.label)
	}
	stream, err := x.mesh.OpenVia(ctx, name, via, protocol.Run)
	if err != nil {
		x.abort(lostSite(name, via, errors.Join(err, mesh.ErrBroke)))
		return
	}
	stopWatching := life.Start(ctx, func(ctx context.Context) {
		x.monitor.watch(ctx, name, via, x.plan.snap.Link(x.node, name), order)
		_ = stream.Reset() // which cancels the site's work, and ends the read of its reports
	})
	defer stopWatching()
	if err := x.follow(stream, name, order); err != nil {
		x.abort(lostSite(name, via, mesh.Plain(err)))
	}
}

// follow writes an order, and reads reports until the site is done or its stream ends.
func (x *execution) follow(stream *mesh.Stream, name string, order protocol.Order) error {
	if err := wire.Write(stream, order); err != nil {
		return err
	}
	for {
		parcel, err := exchange.Receive[protocol.Report](stream)
		if err != nil {
			return err
		}
		x.monitor.reported(name, parcel.Message)
		if parcel.Message.Done {
			return nil
		}
		x.handleFailure(name, parcel.Message, parcel.Provenance)
	}
}

// handleFailure aborts the run if a report is of a failure.
func (x *execution) handleFailure(name string, report protocol.Report, provenance exchange.Provenance) {
	if report.Failure == nil {
		return
	}
	x.mu.Lock()
	x.quoted = x.quoted.Join(provenance)
	x.mu.Unlock()
	if report.Outdated != "" {
		x.plan.view.proofs.forget(report.Outdated)
	}
	x.abort(reportedFailure(report, name, x.node, x.plan.off))
}
