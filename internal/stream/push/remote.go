package push

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
)

const (
	// The pause between tries doubles from minRedial: up to maxRedial while the node is connected
	// but does not serve, and up to maxAbsent while it is not, since its return ends the pause.
	minRedial = 100 * time.Millisecond
	maxRedial = 2 * time.Second
	maxAbsent = 30 * time.Second
	// A stream that has lasted for settleTime is opened again with no pause.
	settleTime = 2 * time.Second
	// ackDelay lets one order carry many acks.
	ackDelay = 10 * time.Millisecond
	// writeTimeout allows for the largest order on a slow link.
	writeTimeout = 4 * exchange.StallTimeout
)

var (
	errSilent     = errors.New("the source is silent")
	errSuperseded = errors.New("there is a better route")
)

// remote keeps a link's stream to another node open.
type remote struct {
	*orders
	link *link
	pass exchange.Pass
	// heard says that something has arrived since the last heartbeat was due, and beat that the source owes those.
	heard, beat atomic.Bool
}

func newRemote(l *link, pass exchange.Pass) *remote {
	return &remote{orders: newOrders(), link: l, pass: pass}
}

func (r *remote) run(ctx context.Context) {
	h, node := r.link.hub, r.link.key.node
	for pause := time.Duration(0); ctx.Err() == nil; {
		changed, began := h.Mesh.Changed(), time.Now()
		wasOpen, err := r.converse(ctx, changed)
		if ctx.Err() != nil {
			return
		}
		isSettled := wasOpen && time.Since(began) > settleTime
		r.report(err, wasOpen, isSettled)
		if isSettled {
			pause = 0
			continue
		}
		pause = min(max(2*pause, minRedial), maxAbsent)
		r.await(ctx, changed, pause)
		if h.Mesh.Conns.Connected(node) {
			pause = min(pause, maxRedial/2)
		}
	}
}

// await returns after a pause, or sooner if the node is connected after a change in the mesh.
func (r *remote) await(ctx context.Context, changed <-chan struct{}, pause time.Duration) {
	m, over := r.link.hub.Mesh, time.After(pause)
	for {
		select {
		case <-ctx.Done():
			return
		case <-over:
			return
		case <-changed:
			changed = m.Changed()
			if m.Conns.Connected(r.link.key.node) {
				return
			}
		}
	}
}

// report tells the legs why there is no stream. If there was one, their taps have ended with it.
func (r *remote) report(err error, wasOpen, isSettled bool) {
	node := r.link.key.node
	problem := fmt.Sprintf("node %s is unreachable", node)
	refused, isRefused := errors.AsType[refusal](err)
	switch {
	case errors.Is(err, errMalformed):
		problem = fmt.Sprintf("node %s sends updates that are malformed", node)
		r.link.hub.Log.Warn("a member breaks the protocol of subscriptions", "member", node)
	case errors.Is(err, errSuperseded), isSettled && !errors.Is(err, errSilent):
		problem = "" // unless the next try fails too
	}
	for _, g := range r.link.setProblem(problem) {
		switch {
		case isRefused:
			_ = g.receive(&report{Err: refused.cause}, exchange.Provenance{}) // only progress can be malformed
		case wasOpen:
			g.lose(problem)
		default:
			_ = g.receive(&report{Problem: problem}, exchange.Provenance{})
		}
	}
}

// refusal is a source's, of a whole link.
type refusal struct{ cause *fault.Error }

func (r refusal) Error() string { return r.cause.Error() }

// converse opens a stream, and returns why it has ended.
func (r *remote) converse(ctx context.Context, changed <-chan struct{}) (wasOpen bool, err error) {
	h := r.link.hub
	stream, err := h.Mesh.Open(ctx, r.link.key.node, protocol)
	if err != nil {
		return false, err
	}
	var work sync.WaitGroup
	defer work.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	stream.ResetWith(ctx)
	r.beat.Store(true)
	work.Go(func() { end(r.watch(ctx, stream, changed)) })

	in := heeded{stream, &r.heard}
	if err := wire.Write(stream, r.pass.Ticket()); err != nil {
		return false, err
	}
	if err := r.receive(in); err != nil {
		return false, err
	}
	r.link.setProblem("")
	r.restart()
	work.Go(func() { end(r.send(ctx, stream)) })
	for err == nil {
		err = r.receive(in)
	}
	end(err)
	return true, context.Cause(ctx)
}

// watch returns once a stream should be given up.
func (r *remote) watch(ctx context.Context, stream *mesh.Stream, changed <-chan struct{}) error {
	h := r.link.hub
	monitor, ticks := h.timing.heartbeat.Monitor(), time.NewTicker(h.timing.heartbeat.Interval)
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
			changed = h.Mesh.Changed()
			if h.Mesh.Conns.Superseded(stream) && h.Mesh.Conns.Connected(r.link.key.node) {
				return errSuperseded
			}
		case <-ticks.C:
			monitor.Tick(!r.heard.Swap(false) && r.beat.Load())
			if monitor.Missed() > 0 && monitor.Overdue(h.topology().Link(h.name, r.link.key.node).RTT) > 0 {
				return errSilent
			}
		}
	}
}

// send writes orders until ctx ends.
func (r *remote) send(ctx context.Context, stream *mesh.Stream) error {
	var acks <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.acked:
			acks = time.After(ackDelay)
			continue
		case <-acks:
		case <-r.ready:
		}
		next, err := r.take()
		if err != nil {
			return err
		}
		acks, next.Beat = nil, r.link.isUrgent()
		r.beat.Store(next.Beat)
		_ = stream.SetWriteDeadline(time.Now().Add(writeTimeout)) // a dead stream fails the write itself
		if err := wire.Write(stream, next); err != nil {
			return err
		}
	}
}

// receive reads one parcel, and hands out its reports.
func (r *remote) receive(in io.Reader) error {
	var p exchange.Parcel[message]
	if err := wire.Read(in, &p); err != nil {
		return err
	}
	data := p.Message.Reports
	switch {
	case p.Message.Refusal != nil:
		return refusal{p.Message.Refusal}
	case p.Size < 0 || p.Size > maxParcel:
		return errMalformed
	case p.Size > 0:
		data = make([]byte, p.Size)
		if _, err := io.ReadFull(in, data); err != nil {
			return err
		}
	case len(data) == 0:
		return nil
	}
	reports, rows, err := decodeReports(data, p.Message.Compressed)
	for i := 0; i < len(reports) && err == nil; i++ {
		err = r.link.receive(&reports[i], rows[i], p.Provenance)
	}
	return err
}

// heeded notes each time that a read brings something.
type heeded struct {
	io.Reader
	heard *atomic.Bool
}

func (h heeded) Read(b []byte) (int, error) {
	n, err := h.Reader.Read(b)
	if n > 0 {
		h.heard.Store(true)
	}
	return n, err
}
