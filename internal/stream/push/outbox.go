package push

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

const (
	// A parcel is sent once it holds about parcelSize, so that a slow link shows progress.
	parcelSize = 512 << 10
	// reportSize is about the most bytes of a report, beside its rows, its texts and its lists.
	reportSize = 256
	// A parcel of up to maxInline is one write, and so as a rule one packet.
	maxInline = 16 << 10
	maxText   = 4 << 10
	// maxQueued reports are more than credit allows, so the home is not reading.
	maxQueued = 1 << 18
	// A tap may be sent ahead what its link carries in windowTime, and at least minWindow.
	windowTime = 2 * time.Second
	minWindow  = 64 << 10
)

// outbox sends a session's reports through the door.
type outbox struct {
	session *session
	flow    *exchange.Flow[message]
	reports *queue[*report]
	abandon func()
	// sending has the guards of the parcel that is being written.
	sending []*guard
}

func newOutbox(abandon func()) *outbox {
	return &outbox{reports: newQueue[*report](), abandon: abandon}
}

// tightened returns a label of the parcel being written that its receiver no longer satisfies, if
// there is one. On a slow link a parcel takes long, and the door then cuts it short.
func (o *outbox) tightened() (label privacy.Label) {
	for _, g := range o.sending {
		if p, ok := o.session.guards.admits(g); !ok {
			return p.Label
		}
	}
	return label
}

func (o *outbox) put(r *report) {
	if o.reports.put(r) > maxQueued {
		o.abandon()
	}
}

// run sends until ctx ends, or the stream fails.
func (o *outbox) run(ctx context.Context, beat *atomic.Bool) {
	s, h := o.session, o.session.hub
	defer func() {
		if err := o.flow.Close(); err != nil {
			h.Log.Warn("the audit log lacks the last counts of a subscription", "why", err)
		}
	}()
	ticks, idle := time.NewTicker(h.timing.heartbeat.Interval), time.NewTicker(h.timing.idle)
	defer ticks.Stop()
	defer idle.Stop()
	fitWindow := func() {
		link := h.topology().Link(h.name, s.peer.Name)
		s.outlet.SetWindow(max(int64(link.Rate*(windowTime+link.RTT).Seconds()), minWindow))
	}
	fitWindow()
	for err := o.flow.Send(exchange.Parcel[message]{}, 0, nil); err == nil; {
		select {
		case <-ctx.Done():
			return
		case <-o.reports.ready:
			err = o.send(o.reports.drain())
		case <-idle.C:
			s.reportIdle()
		case <-ticks.C:
			fitWindow()
			_ = o.flow.Tally() // if it fails, so does the next labelled parcel
			if beat.Load() {
				err = o.flow.Send(exchange.Parcel[message]{}, 0, nil)
			}
		}
	}
}

// parcel is reports of one provenance.
type parcel struct {
	provenance exchange.Provenance
	guards     []*guard
	reports    []*report
	rows       []byte
	count      int64
	size       int
}

// send sends some reports, each under its own provenance. Those of one tap stay in their order.
func (o *outbox) send(reports []*report) error {
	s := o.session
	var parcels []*parcel
	byProvenance, byGuard := map[string]*parcel{}, map[*guard]*parcel{}
	flush := func() error {
		for _, p := range parcels {
			if err := o.sendParcel(p); err != nil {
				return err
			}
		}
		parcels = nil
		clear(byProvenance)
		clear(byGuard)
		return nil
	}
	for _, r := range reports {
		// A tap's guarded reports and its others must not pass each other.
		if len(parcels) > 0 && (r.guard == nil) != (parcels[0].provenance.Tables == nil) {
			if err := flush(); err != nil {
				return err
			}
		}
		p := byGuard[r.guard]
		if p == nil {
			provenance, ok := s.guards.pass(r)
			if !ok {
				continue
			}
			key := provenance.Key()
			if byProvenance[key] == nil {
				byProvenance[key] = &parcel{provenance: provenance}
				parcels = append(parcels, byProvenance[key])
			}
			p = byProvenance[key]
			byGuard[r.guard] = p
			if r.guard != nil {
				p.guards = append(p.guards, r.guard)
			}
		}
		p.add(s, r)
		if p.size >= parcelSize {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

func (p *parcel) add(s *session, r *report) {
	if r.rows.Rows > 0 {
		before := len(p.rows)
		p.rows = r.rows.Encode(p.rows)
		r.Size = len(p.rows) - before
	}
	if r.Size > maxRows {
		p.rows = p.rows[:len(p.rows)-r.Size]
		for _, id := range r.Taps {
			s.close(id)
		}
		r = &report{Taps: r.Taps, guard: r.guard, Err: fault.New(fault.Failed, "one batch of events gives the query more than %d MiB on node %s", maxRows>>20, s.hub.name).
			Fix("Select shorter values.")}
	}
	if r.describe != nil {
		r.Failure = r.describe()
	}
	if len(r.Failure) > maxText {
		r.Failure = strings.ToValidUTF8(r.Failure[:maxText], "") + "…"
	}
	p.reports, p.count = append(p.reports, r), p.count+int64(r.rows.Rows)
	p.size += r.Size + len(r.Failure) + reportSize*(1+len(r.Progress)) + 9*len(r.Taps)
}

func (o *outbox) sendParcel(p *parcel) error {
	data, compressed, err := encodeReports(p.reports, p.rows)
	if err != nil {
		return err
	}
	out := exchange.Parcel[message]{Provenance: p.provenance, What: "events", Rows: p.count, Message: message{Compressed: compressed}}
	if len(data) <= maxInline {
		out.Message.Reports = data
	} else {
		out.Size = int64(len(data))
	}
	o.sending = p.guards
	err = o.flow.Send(out, int64(len(data)), bytes.NewReader(data))
	o.sending = nil
	door, isDoors := errors.AsType[*fault.Error](err)
	if !isDoors || errors.Is(err, exchange.ErrInterrupted) || p.provenance.Tables == nil {
		return err
	}
	// Nothing was written. The taps' next start finds out whether they are refused.
	for _, r := range p.reports {
		o.session.guards.shut(r.guard, door.Cause, nil)
		o.session.guards.withhold(r)
	}
	return nil
}
