package query

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

// serveRun carries out another node's order.
func (s *Service) serveRun(stream *mesh.Stream) {
	ctx, done, err := s.begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	r := &run{Service: s, coordinator: stream.Peer(), heard: func(string) {}}
	_ = stream.SetReadDeadline(time.Now().Add(orderTime)) // a dead stream fails the read itself
	if err := wire.Read(stream, &r.order); err != nil {
		return
	}
	_ = stream.SetReadDeadline(time.Time{})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.ctx = ctx

	var writing sync.Mutex
	var tell func(report, exchange.Provenance)
	tell = func(rep report, provenance exchange.Provenance) {
		err := exchange.Send(s.door, r.pass, stream, exchange.Parcel[report]{Provenance: provenance, What: "error", Message: rep}, nil)
		if refused, ok := errors.AsType[*fault.Error](err); ok && len(provenance.Tables) > 0 {
			tell(report{Failure: refused, Changed: refused.Kind == fault.Refused}, exchange.Provenance{})
		} else if err != nil {
			cancel()
		}
	}
	r.report = func(rep report, provenance exchange.Provenance) {
		writing.Lock()
		defer writing.Unlock()
		tell(rep, provenance)
	}
	if r.pass, err = s.verify(r.Ticket, r.Requester, stream.Peer()); err == nil {
		err = r.open()
	}
	if err != nil {
		r.report(report{Failure: fault.From(err), Busy: errors.Is(err, errBusy)}, exchange.Provenance{})
		return
	}
	var delivered bool
	defer func() { r.close(nil, !delivered) }()

	var helpers sync.WaitGroup
	helpers.Go(func() {
		_, _ = io.Copy(io.Discard, io.LimitReader(stream, 1)) // however the read ends, the coordinator wants no more
		cancel()
	})
	helpers.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(r.beat()):
				r.report(report{Made: r.made(), Awaits: r.awaited()}, exchange.Provenance{})
			}
		}
	})
	r.work()
	if delivered = ctx.Err() == nil; delivered {
		r.report(report{Done: true}, exchange.Provenance{})
	}
	cancel()
	stream.Close()
	helpers.Wait()
}

// verify checks a ticket from its coordinator. The requester's certificate, if there is one, may be news.
func (s *Service) verify(t exchange.Ticket, requester []byte, from privacy.Member) (exchange.Pass, error) {
	if requester != nil {
		_ = s.mesh.Trust.Enter(requester) // without it, the ticket is judged by what this node knew
	}
	return s.door.Verify(t, from)
}

func (o order) beat() time.Duration {
	if o.Brisk {
		return briskBeat
	}
	return beat
}
