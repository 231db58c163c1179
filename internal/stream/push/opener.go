package push

import (
	"context"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/push/scan"
)

// maxChecksSkipped bounds the back-off of a tap whose log cannot be read.
const maxChecksSkipped = 30

// opener starts a session's taps, which may wait for DuckDB and for the disk.
type opener struct {
	*session
	waiting []*attempt
}

// attempt is the start of a tap.
type attempt struct {
	*served
	// problem is the last that the home was told.
	problem string
	// It is tried again after skip more checks. pause is what that was last set to.
	skip, pause int
}

func (o *opener) run(ctx context.Context) {
	var retry <-chan time.Time
	for {
		if retry == nil && len(o.waiting) > 0 {
			retry = time.After(o.hub.timing.check)
		}
		var attempts []*attempt
		select {
		case <-ctx.Done():
			return
		case <-retry:
			attempts, o.waiting, retry = o.waiting, nil, nil
		case <-o.openings.ready:
			for _, t := range o.openings.drain() {
				a := &attempt{served: t}
				if t.Retry {
					a.skip = 1
				}
				attempts = append(attempts, a)
			}
		}
		for _, a := range attempts {
			if ctx.Err() == nil && o.isOpen(a.served) && !o.try(ctx, a) {
				o.waiting = append(o.waiting, a)
			}
		}
	}
}

func (o *opener) isOpen(t *served) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.served[t.ID] == t
}

// try reports false if the tap is to be tried again.
func (o *opener) try(ctx context.Context, a *attempt) (isOver bool) {
	if a.skip > 0 {
		a.skip--
		return false
	}
	problem, err := o.start(ctx, a)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		o.end(&report{Taps: []uint64{a.ID}, Err: fault.From(err)})
	case problem != a.problem && problem != "":
		a.problem = problem
		o.emit(&report{Taps: []uint64{a.ID}, Problem: problem})
	}
	return problem == ""
}

// start returns a problem that may pass, or an error that will not.
func (o *opener) start(ctx context.Context, a *attempt) (problem string, err error) {
	if err := o.check(a.served); err != nil {
		return "", err
	}
	feed := a.feed.checked
	stream := o.hub.Streams.Get(feed.Stream)
	if stream == nil {
		return noStream(o.hub.name, feed.Stream), nil
	}
	g := newGuard(stream, feed.Feed)
	if problem, err := o.guards.permit(g); problem != "" || err != nil {
		return problem, err
	}
	if err := a.feed.prove(ctx, o.hub.Engine); err != nil {
		return "", err
	}
	if a.Ticket != nil {
		return "", o.startMerger(a.served, g)
	}
	if err := o.startTap(ctx, a.served, stream, g); err != nil {
		a.pause = min(2*a.pause+1, maxChecksSkipped)
		a.skip = a.pause - 1
		return fault.From(err).Cause, nil
	}
	return "", nil
}

func (o *opener) check(t *served) error {
	if t.err != nil {
		return t.err
	}
	isSound := func(c Cursor) bool { return min(c.Next, c.Durable, c.Fresh, c.First) >= 0 }
	if len(t.Cursors) == 0 || t.Cursors[0].Node != o.hub.name || len(t.Cursors) > 1 && t.Ticket == nil || !all(t.Cursors, isSound) {
		return fault.New(fault.Invalid, "node %s is asked to read from a cursor that is not sound", o.hub.name)
	}
	return t.feed.check()
}

func (o *opener) startTap(ctx context.Context, t *served, stream *ingest.Stream, g *guard) error {
	if t.Retry {
		// Or the home would hear at each try that the stream is back.
		if err := tryRead(stream, t); err != nil {
			return err
		}
	}
	tap := scan.NewTap(scan.Spec{
		ID: t.ID, Feed: t.feed.checked, Cursor: t.Cursors[0], Since: t.Since, Created: t.created,
		Timed: t.Timed, Eager: t.Eager, Probe: t.Probe, Replay: t.Replay,
	}, o.outlet)
	if !o.attach(t, tap, g) {
		return nil
	}
	err := o.hub.scanner.Start(ctx, stream, tap)
	if err != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.stop(t)
	}
	return err
}

// tryRead reads the first of a tap's events.
func tryRead(stream *ingest.Stream, t *served) error {
	r := ingest.Read{From: stream.Resume(t.Cursors[0].Position), To: event.Never, Eager: t.Eager, Most: 1}
	for _, c := range t.feed.checked.Columns {
		r.Columns = append(r.Columns, ingest.Column(c))
	}
	_, err := stream.Read(r)
	return err
}

// attach gives a tap its reader and its guard. If it has been closed meanwhile, it closes the reader and reports false.
func (o *opener) attach(t *served, r reader, g *guard) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.served[t.ID] != t {
		r.Close()
		return false
	}
	t.reader, t.guard = r, o.guards.share(g, t.ID)
	r.Want(t.Want)
	return true
}
