package site

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
)

// ServeOrder carries out another node's order. It is the handler of [protocol.Run].
func (s *Site) ServeOrder(stream *mesh.Stream) {
	ctx, done, err := s.life.Begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	var order protocol.Order
	_ = stream.SetReadDeadline(time.Now().Add(protocol.OrderTimeout)) // a dead stream fails the read itself
	if err := wire.Read(stream, &order); err != nil {
		return
	}
	_ = stream.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ctx, hangUp := heartbeat.UntilHangUp(ctx, stream)

	reports := &reporter{door: s.door, stream: stream, broken: cancel}
	r, err := s.accept(ctx, order, reports)
	if err != nil {
		reports.send(protocol.Report{Failure: fault.From(err), Busy: errors.Is(err, query.ErrBusy)}, exchange.Provenance{})
		hangUp()
		return
	}
	stopBeats := order.Heartbeat().Send(ctx, func() {
		reports.send(protocol.Report{Made: r.slots.allWhole(), Awaits: r.Awaited()}, exchange.Provenance{})
	})
	delivered := false
	// Deferred, since the mesh outlives a handler's panic, and the run would keep its place and its shards.
	defer func() {
		hangUp()
		stopBeats()
		r.Close(nil, !delivered)
	}()
	r.Work()
	delivered = ctx.Err() == nil
	if delivered {
		reports.send(protocol.Report{Done: true}, exchange.Provenance{})
	}
}

// accept is [Site.Open] for another node's order.
func (s *Site) accept(ctx context.Context, order protocol.Order, reports *reporter) (*Run, error) {
	from := reports.stream.Peer()
	pass, err := s.verify(order.Ticket, order.Requester, from)
	if err != nil {
		return nil, err
	}
	r, err := s.newRun(ctx, order, pass, Coordinator{Member: from, Report: reports.send})
	if err != nil {
		return nil, err
	}
	reports.pass = r.pass // before any piece can find the run, and fail it
	if err := s.runs.add(r); err != nil {
		return nil, err
	}
	return r, nil
}

// reporter sends a run's reports to a coordinator at another node.
type reporter struct {
	door   *exchange.Door
	stream *mesh.Stream
	pass   exchange.Pass
	// broken is called once the stream is of no more use.
	broken func()

	mu sync.Mutex
}

// send reports something. If the door will not let its words out, the coordinator is told that instead.
func (r *reporter) send(report protocol.Report, provenance exchange.Provenance) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.write(report, provenance)
	if refused, ok := errors.AsType[*fault.Error](err); ok && len(provenance.Tables) > 0 {
		err = r.write(protocol.Report{Failure: refused, Changed: refused.Kind == fault.Refused}, exchange.Provenance{})
	}
	if err != nil {
		r.broken()
	}
}

func (r *reporter) write(report protocol.Report, provenance exchange.Provenance) error {
	return exchange.Send(r.door, r.pass, r.stream, exchange.Parcel[protocol.Report]{Provenance: provenance, What: "error", Message: report}, nil)
}

func malformedOrder(node string) error {
	return fault.New(fault.Failed, "node %s was sent a malformed plan", node)
}

// unpack returns an order's fragments, and a slot for each piece that they make or read, if they are well formed.
func unpack(packed []byte, node string) (fragments []protocol.Fragment, all slots, ok bool) {
	if wire.Unpack(packed, &fragments) != nil || len(fragments) > protocol.MaxFragments {
		return nil, nil, false
	}
	all = slots{}
	for _, f := range fragments {
		tooWide := len(f.Pieces)+len(f.Scans)+len(f.To) > protocol.MaxFragments
		badForward := f.SQL == "" && (len(f.Pieces) != 1 || len(f.To) > 0)
		if all[f.ID] != nil || tooWide || badForward {
			return nil, nil, false
		}
		for _, in := range f.Pieces {
			if all[in.Fragment] == nil && in.From != node {
				all[in.Fragment] = newSlot(in.From)
			}
			// An input from this site must come from an earlier fragment, so that none can wait on itself.
			if all[in.Fragment] == nil || in.Fragment == f.ID {
				return nil, nil, false
			}
		}
		all[f.ID] = newLocalSlot()
	}
	return fragments, all, true
}
