package discovery

import (
	"context"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
)

// A transfer's time includes the CPUs' delays and other transfers, so it never sets
// an estimate. Those that surprise raise an alarm, and a probe settles it.
const (
	alarmProtocol = "/edged/alarm/1"
	minObserved   = 4 << 10
	// A transfer is late if its bytes took slowFactor times too long, and lateSlack more.
	slowFactor = 3
	lateSlack  = 10 * time.Millisecond
	// Surprises in a row raise an alarm at alarmBytes, which is much more than a false
	// one costs, or once they are alarmDelay late in all.
	alarmBytes = 48 << 10
	alarmDelay = 100 * time.Millisecond
)

// doubt sums the latest transfers on a path, while they belie its estimate in one way.
type doubt struct {
	why   suspicion
	bytes int64
	late  time.Duration
}

// after returns the doubt that is left by one more transfer.
func (d doubt) after(path Link, bytes int64, elapsed time.Duration) doubt {
	next := doubt{bytes: bytes}
	late := elapsed - path.RTT - time.Duration(slowFactor*float64(bytes)/path.Rate*float64(time.Second))
	switch {
	case late > lateSlack:
		next.why, next.late = slower, late
	case late > 0: // too short to tell
		return d
	case min(provenRate(bytes, elapsed, path.RTT), fastRate) > realChange*path.Rate:
		next.why = faster
	default:
		return doubt{}
	}
	if next.why == d.why {
		next.bytes, next.late = next.bytes+d.bytes, next.late+d.late
	}
	return next
}

func (d doubt) alarming() bool { return d.bytes >= alarmBytes || d.late >= alarmDelay }

// Observe learns from a transfer that this node sent to peer, through via unless
// that is empty. The time should run from the first byte written to the receiver's
// answer, and leave out any wait for the data to be produced or taken. Transfers
// that belie the estimates have their links measured again. Observe never waits.
func (d *Discovery) Observe(peer, via string, bytes int64, elapsed time.Duration) {
	if bytes < minObserved || elapsed <= 0 {
		return
	}
	known := Snapshot{links: d.links.rows()}
	first, path := d.tendedPeer(peer), known.Link(d.self, peer)
	if first != nil && via != "" {
		first, path = d.tendedPeer(via), known.Link(d.self, via).then(known.Link(via, peer))
	}
	if first == nil {
		return
	}
	why, alarming := first.watch.weigh(peer, path, bytes, elapsed)
	if !alarming {
		return
	}
	if via == "" {
		first.watch.raise(why)
	} else if why == slower { // Either hop may be at fault.
		first.watch.raise(why)
		d.ask(via, alarmRequest{Peer: peer})
	}
}

// alarmRequest asks a node to check its own link to Peer.
type alarmRequest struct {
	Peer string
	// Rate is what was just measured in the other direction, or zero after a slow detour.
	Rate float64
}

// ask sends a request in the background. If it is lost, later transfers ask again.
func (d *Discovery) ask(name string, request alarmRequest) {
	d.mu.Lock() // which orders this with stop
	defer d.mu.Unlock()
	if d.ctx.Err() != nil {
		return
	}
	d.workers.Go(func() {
		ctx, cancel := context.WithTimeout(d.ctx, pollTimeout)
		defer cancel()
		s, err := d.mesh.Open(ctx, name, alarmProtocol)
		if err != nil {
			return
		}
		defer s.Close()
		defer s.ResetWith(ctx)()
		_ = wire.Write(s, request)
	})
}

func (d *Discovery) serveAlarm(s *mesh.Stream) {
	_ = s.SetDeadline(time.Now().Add(pollTimeout))
	var request alarmRequest
	if wire.ReadMax(s, &request, maxProbeFrame) != nil {
		return
	}
	p := d.tendedPeer(request.Peer)
	if p == nil {
		return
	}
	ours, theirs := d.links.own(p.name).Rate, boundRate(request.Rate)
	switch {
	case theirs > ours*realChange:
		p.watch.raise(faster)
	case theirs*realChange < ours || ours == 0:
		p.watch.raise(slower)
	}
}
