package discovery

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/edged/edged/internal/mesh"
	"github.com/edged/edged/internal/wire"
)

// A transfer's time includes the CPUs' delays, so it never sets an estimate. One
// that surprises raises an alarm, and a probe settles it.
const (
	alarmProtocol = "/edged/alarm/1"
	minObserved   = 4 << 10
	// A transfer is slow if its bytes took slowFactor times too long and alarmSlack
	// more. Each recent false alarm adds that slack again.
	slowFactor = 3
	alarmSlack = 20 * time.Millisecond
	maxStrikes = 6
	strikeTime = 10 * time.Second // to forget one
	// Alarms start alarmBurst probes of a link at once, and then one in each alarmInterval.
	alarmBurst    = 4
	alarmInterval = 2 * time.Second
	maxProbes     = 4 // at once, from one node
	// realChange is a ratio of two rates that is more than noise. Above fastRate none is.
	realChange = 1.4
	fastRate   = 400e6 / 8
	// A link that has slowed is checked for recovery at waits that double.
	minRecovery = 2 * time.Second
	maxRecovery = 2 * time.Minute
)

// alarmRequest asks a node to check its own link to Peer.
type alarmRequest struct {
	Peer string
	// Rate is what was just measured in the other direction, or zero after a slow detour.
	Rate float64
}

// watch is the state of the alarms about the link to one peer.
type watch struct {
	alarms  chan suspicion
	slowed  signal
	probes  *rate.Limiter
	asks    *rate.Limiter
	probing chan struct{} // a semaphore

	mu       sync.Mutex
	forgiven time.Time // when all false alarms will be forgotten
	usual    float64   // the rate before a drop, until it is back
}

func newWatch() *watch {
	return &watch{
		alarms: make(chan suspicion, 1), slowed: newSignal(), probing: make(chan struct{}, 1),
		probes: rate.NewLimiter(rate.Every(alarmInterval), alarmBurst),
		asks:   rate.NewLimiter(rate.Every(alarmInterval), alarmBurst),
	}
}

func (w *watch) raise(why suspicion) {
	select {
	case w.alarms <- why:
	default:
	}
}

func (w *watch) strikes(now time.Time) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return int((max(w.forgiven.Sub(now), 0) + strikeTime - 1) / strikeTime)
}

func (w *watch) strike(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forgiven = now.Add(min(max(w.forgiven.Sub(now), 0)+strikeTime, maxStrikes*strikeTime))
}

// note takes a new rate, and reports whether it is a real change. A routine probe
// that finds none accepts the rate as the usual one.
func (w *watch) note(old, now float64, why suspicion) bool {
	old, now = min(old, fastRate), min(now, fastRate)
	changed := old > 0 && !within(old, now, realChange)
	w.mu.Lock()
	defer w.mu.Unlock()
	if changed && now < old {
		w.usual = max(w.usual, old)
		w.slowed.raise()
	} else if now*realChange >= w.usual || why == unknown && !changed {
		w.usual = 0
	}
	return changed
}

func (w *watch) belowUsual() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.usual > 0
}

// Observe learns from a transfer that this node sent to peer, through via unless
// that is empty. The time should run from the first byte written to the receiver's
// answer, and leave out any wait for the data to be produced. A transfer that
// belies the estimates has its links measured again. Observe never waits.
func (d *Discovery) Observe(peer, via string, bytes int64, elapsed time.Duration) {
	known := Snapshot{links: d.links.rows()}
	first, path := d.tendedPeer(peer), known.Link(d.self, peer)
	if first != nil && via != "" {
		first, path = d.tendedPeer(via), known.Link(d.self, via).then(known.Link(via, peer))
	}
	if first == nil {
		return
	}
	why, surprised := judge(path, bytes, elapsed, first.watch.strikes(time.Now()))
	if !surprised {
		return
	}
	if via == "" || why == slower {
		first.watch.raise(why)
	}
	if via != "" && why == slower {
		d.ask(first, alarmRequest{Peer: peer})
	}
}

// judge reports whether a transfer belies a path's estimate, and which way.
func judge(path Link, bytes int64, elapsed time.Duration, strikes int) (suspicion, bool) {
	if bytes < minObserved || elapsed <= 0 {
		return unknown, false
	}
	sending := elapsed - path.RTT - time.Duration(1+strikes)*alarmSlack
	if sending.Seconds() > slowFactor*float64(bytes)/path.Rate {
		return slower, true
	}
	return faster, strikes == 0 && min(provenRate(bytes, elapsed, path.RTT), fastRate) > realChange*path.Rate
}

// watchLink answers the alarms about a link, and looks for its recovery once it has slowed.
func (d *Discovery) watchLink(p *tended) {
	var recheck <-chan time.Time
	for w, wait := p.watch, minRecovery; ; {
		select {
		case why := <-w.alarms:
			if w.probes.Allow() {
				d.remeasure(p, why, true)
			}
		case <-w.slowed:
			wait = minRecovery
			recheck = time.After(wait)
		case <-recheck:
			if w.belowUsual() {
				d.remeasure(p, faster, false)
				wait = min(2*wait, maxRecovery)
				recheck = time.After(wait)
			}
		case <-d.ctx.Done():
			return
		}
	}
}

// remeasure probes a link, and reports whether it could. A real change is told to
// all at once, and casts doubt on the other direction.
func (d *Discovery) remeasure(p *tended, why suspicion, alarmed bool) bool {
	w := p.watch
	for _, turn := range []chan struct{}{w.probing, d.probing} {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-d.ctx.Done():
			return false
		}
	}
	if !d.mesh.Connected(p.name) {
		return false
	}
	old := d.links.own(p.name).Rate
	now, err := d.probe(p.name, why)
	if err != nil {
		d.log.Debug("cannot probe a link", "node", p.name, "error", err)
		return false
	}
	select {
	case <-w.alarms: // raised against the estimate that was being checked
	default:
	}
	if now > 0 {
		d.links.setRate(p.name, now)
	}
	switch {
	case now > 0 && w.note(old, now, why):
		d.hurryNews()
		d.ask(p, alarmRequest{Peer: d.self, Rate: now})
	case alarmed && old == 0:
		d.hurryNews()
	case alarmed:
		w.strike(time.Now())
	}
	return true
}

// ask sends a request in the background. If it is lost, the next slow transfer asks again.
func (d *Discovery) ask(p *tended, request alarmRequest) {
	d.mu.Lock() // which orders this with stop
	defer d.mu.Unlock()
	if d.ctx.Err() != nil || request.Rate == 0 && !p.watch.asks.Allow() {
		return
	}
	d.workers.Go(func() {
		ctx, cancel := context.WithTimeout(d.ctx, pollTimeout)
		defer cancel()
		s, err := d.mesh.Open(ctx, p.name, alarmProtocol)
		if err != nil {
			return
		}
		defer s.Close()
		defer resetWith(ctx, s)()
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
