package discovery

import (
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Alarms start alarmBurst probes of a link at once, and then one in each alarmInterval.
	alarmBurst    = 4
	alarmInterval = time.Second
	maxProbes     = 4 // at once, from one node
	// realChange is a ratio of two rates that is more than noise. Above fastRate none is.
	realChange = 1.4
	fastRate   = 400e6 / 8
	// A link that plans avoid carries no transfers, so only a probe can clear its name.
	// After a drop it is checked at waits that double, for recoveryTime at most.
	minRecovery  = 2 * time.Second
	maxRecovery  = 30 * time.Second
	recoveryTime = time.Hour
	// Otherwise a node checks about one of its links in each routineInterval.
	routineInterval = 10 * time.Minute
)

// watch decides when the link to one peer is probed again.
type watch struct {
	alarms  chan suspicion
	slowed  signal
	probing chan struct{} // a semaphore
	serving chan struct{} // a semaphore, held while the peer probes us

	mu      sync.Mutex
	doubts  map[string]doubt // by the far end of each path that starts with this link
	usual   float64          // the rate before a drop, until it is back
	dropped time.Time
}

func newWatch() *watch {
	return &watch{
		alarms: make(chan suspicion, 1), slowed: newSignal(), doubts: map[string]doubt{},
		probing: make(chan struct{}, 1), serving: make(chan struct{}, 1),
	}
}

// weigh takes a transfer to a path's far end, and reports whether it calls for an alarm.
func (w *watch) weigh(end string, path Link, bytes int64, elapsed time.Duration) (suspicion, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.doubts[end].after(path, bytes, elapsed)
	if w.doubts[end] = now; now.alarming() {
		delete(w.doubts, end)
	}
	return now.why, now.alarming()
}

func (w *watch) raise(why suspicion) {
	select {
	case w.alarms <- why:
	default:
	}
}

// note takes a new rate, and reports whether it is a real change.
func (w *watch) note(old, now float64) bool {
	old, now = min(old, fastRate), min(now, fastRate)
	changed := old > 0 && !within(old, now, realChange)
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.dropped) > recoveryTime || now*(1+notableChange) >= w.usual {
		w.usual = 0
	}
	if changed && now < old {
		w.usual, w.dropped = max(w.usual, old), time.Now()
		w.slowed.raise()
	}
	return changed
}

// nextCheck returns how long to wait before asking whether the link has become faster.
func (w *watch) nextCheck(peers int) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if since := time.Since(w.dropped); w.usual > 0 && since < recoveryTime {
		return min(max(since, minRecovery), maxRecovery)
	}
	round := time.Duration(max(peers, 1)) * routineInterval
	return round/2 + rand.N(round)
}

// watchLink answers the alarms about a link, and looks for its recovery.
func (d *Discovery) watchLink(p *tended) {
	w, allowance := p.watch, rate.NewLimiter(rate.Every(alarmInterval), alarmBurst)
	for {
		_, peers := d.census()
		select {
		case why := <-w.alarms:
			if allowance.Wait(d.ctx) == nil {
				d.remeasure(p, why)
			}
		case <-time.After(w.nextCheck(peers)):
			if d.links.own(p.name).Rate < fastRate {
				d.remeasure(p, faster)
			}
		case <-w.slowed: // which shortens the wait
		case <-p.ctx.Done():
			return
		}
	}
}

// remeasure probes a link, and reports whether it could. A real change is told to
// all at once, and casts doubt on the other direction.
func (d *Discovery) remeasure(p *tended, why suspicion) bool {
	w := p.watch
	for _, turn := range []chan struct{}{w.probing, d.probing} {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-d.ctx.Done():
			return false
		}
	}
	if !d.mesh.Conns.Direct(p.name) {
		return false
	}
	old := d.links.own(p.name).Rate
	now, err := d.probe(p, why)
	if err != nil {
		d.log.Debug("cannot probe a link", "node", p.name, "error", err)
		return false
	}
	if now == 0 {
		return true
	}
	d.links.setRate(p.name, now)
	select {
	case <-w.alarms: // raised against the estimate that has just been replaced
	default:
	}
	if w.note(old, now) {
		d.hurryNews()
		d.ask(p.name, alarmRequest{Peer: d.self, Rate: now})
	} else if old == 0 && why != unknown { // A query is using the link before the survey has come to it.
		d.hurryNews()
	}
	return true
}
