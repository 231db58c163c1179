package push

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/plan"
)

// serve is the source's end of a link from another member.
func (h *Hub) serve(stream *mesh.Stream) {
	ctx, done, err := h.life.Begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer stream.ResetWith(ctx)()

	var ticket exchange.Ticket
	_ = stream.SetReadDeadline(time.Now().Add(exchange.StallTimeout)) // a dead stream fails the read itself
	if wire.ReadMax(stream, &ticket, maxTicket) != nil {
		return
	}
	_ = stream.SetReadDeadline(time.Time{})
	pass, err := h.Door.Verify(ticket, stream.Peer())
	if err == nil {
		err = h.quota.acquire(h.name, ticket.Requester, usage{sessions: 1})
	}
	if err != nil {
		_ = exchange.Send(h.Door, exchange.Pass{}, stream, exchange.Parcel[message]{Message: message{Refusal: fault.From(err)}}, nil) // or the home finds the stream dead
		return
	}
	defer h.quota.release(ticket.Requester, usage{sessions: 1})

	out := newOutbox(cancel)
	s := h.newSession(pass, stream.Peer(), h.timing.idle, out.put)
	defer s.closeAll()
	out.session, out.flow = s, exchange.NewFlow[message](h.Door, pass.Under(out.tightened), stream)
	var beat atomic.Bool
	var work sync.WaitGroup
	work.Go(func() { s.run(ctx) })
	work.Go(func() {
		defer cancel()
		out.run(ctx, &beat)
	})
	if err := s.obey(stream, &beat); errors.Is(err, errBadOrder) {
		h.Log.Warn("a member breaks the protocol of subscriptions", "member", stream.Peer().Name)
	}
	cancel()
	work.Wait()
}

var errBadOrder = errors.New("an order is malformed")

// obey carries out a home's orders until its stream ends.
func (s *session) obey(stream *mesh.Stream, beat *atomic.Bool) error {
	for {
		var o order
		if err := wire.Read(stream, &o); err != nil {
			return err
		}
		var opens []opening
		if o.Opens != nil && wire.Unpack(o.Opens, &opens) != nil {
			return errBadOrder
		}
		beat.Store(o.Beat)
		for _, id := range o.Closes {
			s.close(id)
		}
		for _, open := range opens {
			open.created = time.Now().Add(-max(open.Age, 0))
			if !s.open(&open) {
				return errBadOrder
			}
		}
		for id, reports := range o.Acks {
			s.ack(id, reports)
		}
		for id, mark := range o.Wants {
			s.want(id, mark)
		}
		for _, id := range o.Asks {
			s.want(id, plan.Dawn)
		}
	}
}
