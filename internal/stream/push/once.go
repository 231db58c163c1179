package push

import (
	"context"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/push/scan"
)

// Probe makes the first contact of each shard that needs one, which leaves its cursor at the oldest event, and
// says where each one's watermark is now. One that is out of reach has a Problem, and its cursor as it was.
func (h *Hub) Probe(ctx context.Context, r Request) (progress []Progress, provenance exchange.Provenance, err error) {
	progress = make([]Progress, len(r.Cursors))
	err = h.collect(ctx, r, purpose{probe: true}, func(u Update) error {
		for _, p := range u.Progress {
			progress[slices.IndexFunc(r.Cursors, func(c Cursor) bool { return c.Node == p.Node })] = p
		}
		provenance = provenance.Join(u.Provenance)
		return nil
	})
	if err != nil {
		return nil, exchange.Provenance{}, err
	}
	return progress, provenance, nil
}

// Replay gives the rows that a subscription gives for the events from some cursors up to the request's,
// whose times are in [since, until). With no cursors it starts at the oldest events. It passes over a
// shard that has had no contact, and fails with fault.Unreachable if another cannot be read.
func (h *Hub) Replay(ctx context.Context, r Request, from []Cursor, since, until int64, each func(Update) error) error {
	ends := r.Cursors
	replays := []scan.Replay{}
	r.Cursors = nil
	for i, end := range ends {
		if end.Log == 0 {
			continue
		}
		start := end
		start.Position = ingest.Position{}
		if from != nil && from[i].Log == end.Log {
			start.Position = from[i].Position
		}
		r.Cursors, replays = append(r.Cursors, start), append(replays, scan.Replay{End: end.Position, Since: since, Until: until})
	}
	return h.collect(ctx, r, purpose{replays: replays}, func(u Update) error {
		if u.isCutOff {
			return fault.New(fault.Unreachable, "%s", u.Progress[0].Problem)
		}
		return each(u)
	})
}

// collect takes all the updates of a subscription that has an end.
func (h *Hub) collect(ctx context.Context, r Request, p purpose, each func(Update) error) error {
	ready := newSignal()
	s := h.subscribe(r, p, ready.raise)
	defer s.Close()
	for !s.isDone() {
		u, ok := s.Take()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case u.Err != nil:
			return u.Err
		case ok:
			if err := each(u); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ready:
		case <-ctx.Done():
		case <-h.life.Done():
			return context.Cause(h.life)
		}
	}
	return nil
}
