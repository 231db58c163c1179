package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/wire"
)

// outcome is a plan that ran to its end.
type outcome struct {
	rows *engine.Piece
	time time.Duration
	// measured is by fragment, and filled only for an analysis.
	measured []*Measurement
}

// orders deals a plan's fragments out to their sites.
func (p *plan) orders(common order) map[string]*order {
	fragments := make([]fragment, len(p.Fragments))
	for id, f := range p.Fragments {
		fragments[id] = fragment{ID: id, SQL: f.SQL, Scans: f.Scans}
		for _, in := range f.Pieces {
			from, producer := p.site(p.Fragments[in.Fragment]), &fragments[in.Fragment]
			fragments[id].Pieces = append(fragments[id].Pieces, source{Name: in.Name, Fragment: in.Fragment, From: from})
			if from != p.site(f) && !slices.Contains(producer.To, p.site(f)) {
				producer.To = append(producer.To, p.site(f))
			}
		}
	}
	orders := map[string]*order{}
	for id, f := range p.Fragments {
		if orders[p.site(f)] == nil {
			orders[p.site(f)] = new(common)
		}
		orders[p.site(f)].Fragments = append(orders[p.site(f)].Fragments, fragments[id])
	}
	return orders
}

// execution is the coordinator's side of one attempt.
type execution struct {
	*Service
	plan *plan
	// stop ends the attempt. The first cause is the one that counts.
	stop  context.CancelCauseFunc
	began time.Time
	// heard holds when each other site was last heard from, as time since began.
	heard map[string]*atomic.Int64

	mu       sync.Mutex
	measured []*Measurement
}

// execute sends every site its order at once, and waits for the answer.
func (s *Service) execute(ctx context.Context, p *plan, analyze bool) (*outcome, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	x := &execution{Service: s, plan: p, stop: stop, began: time.Now(), heard: map[string]*atomic.Int64{}, measured: make([]*Measurement, len(p.Fragments))}
	pass := s.door.Issue()
	orders := p.orders(order{Ticket: pass.Ticket(), Clock: s.engine.Now(), Analyze: analyze})
	for site := range orders {
		x.heard[site] = new(atomic.Int64)
	}
	local := &run{
		Service: s, order: *orders[s.name()], pass: pass, coordinator: s.mesh.Self(), ctx: ctx, result: len(p.Fragments) - 1,
		report: func(rep report, _ exchange.Mark) { x.take(s.name(), rep) }, heard: x.hear,
	}
	if err := local.open(); err != nil {
		return nil, err
	}
	var sites sync.WaitGroup
	for site, o := range orders {
		if site == s.name() {
			sites.Go(func() { local.work() })
		} else {
			sites.Go(func() { x.follow(ctx, site, o) })
		}
	}
	var out *outcome
	select {
	case <-local.slots[local.result].filled:
		out = &outcome{time: time.Since(x.began), measured: x.measured}
		if analyze {
			sites.Wait()
		}
	case <-ctx.Done():
	}
	err := context.Cause(ctx)
	stop(nil)
	sites.Wait()
	// Every piece arrived whole, so a later failure takes nothing from the answer.
	if answer := local.slots[local.result]; out != nil {
		out.rows, answer.piece, err = answer.piece, nil, nil
	}
	local.close()
	return out, err
}

func (x *execution) hear(site string) {
	if last := x.heard[site]; last != nil {
		last.Store(int64(time.Since(x.began)))
	}
}

func (x *execution) lose(site string, why error) {
	err := fmt.Errorf("node %s stopped answering (%w)", site, why)
	x.stop(&setback{lost: site, err: fault.New(fault.Unreachable, "%v", err)})
}

// follow sends a site its order, and takes its reports until it is done.
func (x *execution) follow(ctx context.Context, site string, o *order) {
	stream, err := x.mesh.Open(ctx, site, runProtocol)
	if err != nil {
		x.lose(site, err)
		return
	}
	ctx, finished := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer finished()
	watching.Go(func() {
		x.watch(ctx, site)
		_ = stream.Reset()
	})
	if err = wire.Write(stream, o); errors.Is(err, wire.ErrTooLarge) {
		x.stop(fault.New(fault.Invalid, "the query's fragments for node %s are larger than %d MiB", site, wire.MaxFrame>>20).Fix("Ask a smaller query."))
	}
	for err == nil {
		var parcel exchange.Parcel[report]
		if parcel, err = exchange.Receive[report](stream); err == nil {
			if x.hear(site); parcel.Message.Done {
				return
			}
			x.take(site, parcel.Message)
		}
	}
	x.lose(site, err)
}

// watch gives a site up once it has been silent too long. A dead node resets no
// QUIC stream, so only its silence tells.
func (x *execution) watch(ctx context.Context, site string) {
	patience := silence + 4*x.plan.snap.Link(x.name(), site).RTT
	x.hear(site)
	for {
		quiet := time.Since(x.began) - time.Duration(x.heard[site].Load())
		if quiet >= patience {
			x.lose(site, fmt.Errorf("silent for %v", patience.Round(time.Second)))
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(patience - quiet):
		}
	}
}

func (x *execution) take(site string, rep report) {
	if m := rep.Measured; m != nil && m.Fragment >= 0 && m.Fragment < len(x.measured) {
		// The site's clock started when the order arrived.
		travel := x.plan.snap.Link(x.name(), site).RTT / 2
		m.Started, m.Ready = m.Started+travel, m.Ready+travel
		x.mu.Lock()
		x.measured[m.Fragment] = m
		x.mu.Unlock()
	}
	if rep.Failure == nil {
		return
	}
	if rep.Failure.Kind < fault.Failed || rep.Failure.Kind > fault.Unreachable {
		rep.Failure.Kind = fault.Failed
	}
	switch from, to := rep.Link[0], rep.Link[1]; {
	case rep.Changed:
		x.stop(&setback{changed: site, err: rep.Failure})
	case from == x.name() && to != "":
		x.stop(&setback{lost: to, err: rep.Failure})
	case to == x.name():
		x.stop(&setback{lost: from, err: rep.Failure})
	case from != "":
		x.stop(&setback{link: rep.Link, err: rep.Failure})
	default:
		x.stop(rep.Failure)
	}
}
