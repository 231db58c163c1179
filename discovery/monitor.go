package discovery

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
)

const (
	checkProtocol = "/edged/check/1"
	// A link is checked on request up to checkAllowance times at once, and then once in each checkInterval.
	checkAllowance = 4
	checkInterval  = time.Second
	maxProbes      = 4 // at once, from one node
	// A cluster has n² links, often on one radio channel. So that first probes do not time
	// each other, a node waits n² times firstProbeGap between them, and minFirstProbeGap at least.
	firstProbeGap    = 5 * time.Millisecond
	minFirstProbeGap = 100 * time.Millisecond
	// firstProbeRetry spaces the probes of a link that fails them, or keeps reconnecting.
	firstProbeRetry = 20 * time.Second
)

// checkRequest asks a node to check its own link to Peer.
type checkRequest struct {
	Peer string
	// Rate is what was just measured in the other direction, or zero after a slow detour.
	Rate float64
}

// linkMonitor keeps the rates of this node's links true. It probes each new connection. After that
// it only checks a link, by a probe that stops early if the estimate holds: when transfers contradict
// the estimate, when the other direction has changed, after a drop, and now and then for a higher rate.
type linkMonitor struct {
	span        *life.Span
	mesh        *mesh.Mesh
	links       *linkTable
	announceNow func()
	log         *slog.Logger
	probing     semaphore // taken after a link's own

	mu     sync.Mutex // guards byPeer; no other lock is taken under it
	byPeer map[string]*monitoredLink
}

type monitoredLink struct {
	peer    string
	stop    context.CancelFunc
	history *linkHistory
	checks  chan probeReason // holds the one check that waits
	dropped signal
	probing semaphore // held while we probe the peer
	serving semaphore // held while the peer probes us
}

func (l *monitoredLink) requestCheck(reason probeReason) {
	select {
	case l.checks <- reason:
	default:
	}
}

func newLinkMonitor(span *life.Span, m *mesh.Mesh, links *linkTable, announceNow func(), log *slog.Logger) *linkMonitor {
	return &linkMonitor{
		span: span, mesh: m, links: links, announceNow: announceNow, log: log,
		probing: make(semaphore, maxProbes), byPeer: map[string]*monitoredLink{},
	}
}

func (m *linkMonitor) add(peer string) {
	ctx, stop := context.WithCancel(m.span)
	l := &monitoredLink{
		peer: peer, stop: stop, history: newLinkHistory(), checks: make(chan probeReason, 1), dropped: newSignal(),
		probing: make(semaphore, 1), serving: make(semaphore, 1),
	}
	m.mu.Lock()
	m.byPeer[peer] = l
	m.mu.Unlock()
	m.span.Go(func() { m.runChecks(ctx, l) })
}

func (m *linkMonitor) remove(peer string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byPeer[peer].stop()
	delete(m.byPeer, peer)
}

func (m *linkMonitor) link(peer string) *monitoredLink {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byPeer[peer]
}

// observe is [Discovery.Observe].
func (m *linkMonitor) observe(peer, via string, bytes int64, elapsed time.Duration) {
	if bytes < minObserved || elapsed <= 0 {
		return
	}
	known, self := Snapshot{links: m.links.rows()}, m.links.self
	first, path := m.link(peer), known.Link(self, peer)
	if first != nil && via != "" {
		first, path = m.link(via), known.Link(self, via).then(known.Link(via, peer))
	}
	if first == nil {
		return
	}
	reason, check := first.history.addTransfer(peer, path, bytes, elapsed)
	switch {
	case !check:
	case via == "":
		first.requestCheck(reason)
	case reason == maybeSlower: // Either hop may be at fault.
		first.requestCheck(reason)
		m.sendCheck(via, checkRequest{Peer: peer})
	}
}

// sendCheck sends a request in the background. If it is lost, later transfers ask again.
func (m *linkMonitor) sendCheck(to string, request checkRequest) {
	m.span.Go(func() {
		ctx, cancel := context.WithTimeout(m.span, pollTimeout)
		defer cancel()
		s, err := m.mesh.Open(ctx, to, checkProtocol)
		if err != nil {
			return
		}
		defer s.Close()
		defer s.ResetWith(ctx)()
		_ = wire.Write(s, request)
	})
}

func (m *linkMonitor) serveCheck(s *mesh.Stream) {
	_ = s.SetDeadline(time.Now().Add(pollTimeout))
	var request checkRequest
	if wire.ReadMax(s, &request, maxProbeFrame) != nil {
		return
	}
	l := m.link(request.Peer)
	if l == nil {
		return
	}
	ours, theirs := m.links.own(l.peer).Rate, boundRate(request.Rate)
	switch {
	case theirs > ours*realChange:
		l.requestCheck(maybeFaster)
	case theirs*realChange < ours || ours == 0:
		l.requestCheck(maybeSlower)
	}
}

// runChecks makes the checks of a link that are requested, and looks for its recovery.
func (m *linkMonitor) runChecks(ctx context.Context, l *monitoredLink) {
	allowance := rate.NewLimiter(rate.Every(checkInterval), checkAllowance)
	for {
		select {
		case reason := <-l.checks:
			if err := allowance.Wait(m.span); err == nil {
				m.measure(l, reason)
			}
		case <-time.After(l.history.nextCheck(len(m.mesh.Peers()))):
			if m.links.own(l.peer).Rate < fastRate {
				m.measure(l, maybeFaster)
			}
		case <-l.dropped: // which shortens the wait
		case <-ctx.Done():
			return
		}
	}
}

// firstProbe is the last probe of a link that was made for a new connection.
type firstProbe struct {
	at         time.Time
	connection uint64 // zero if the probe failed
}

// probeNewConnections probes each once, since its congestion window is still narrow. It
// announces the results when none is left.
func (m *linkMonitor) probeNewConnections() {
	done := map[string]firstProbe{}
	unannounced := false
	for {
		n := time.Duration(len(m.mesh.Peers()) + 1)
		if !sleep(m.span, max(n*n*firstProbeGap, minFirstProbeGap), nil) {
			return
		}
		l, connection := m.nextUnprobed(done)
		if l == nil {
			if unannounced {
				m.announceNow()
			}
			unannounced = false
			continue
		}
		if ok := m.measure(l, unmeasured); !ok {
			connection = 0
		}
		done[l.peer], unannounced = firstProbe{time.Now(), connection}, true
	}
}

func (m *linkMonitor) nextUnprobed(done map[string]firstProbe) (_ *monitoredLink, connection uint64) {
	peers := m.mesh.Peers()
	for _, i := range rand.Perm(len(peers)) {
		name, connection := peers[i].Certificate.Name(), peers[i].Connection
		l, last := m.link(name), done[name]
		isNew := peers[i].Direct && connection != last.connection
		if l != nil && isNew && time.Since(last.at) >= firstProbeRetry && m.links.own(name).RTT > 0 {
			return l, connection
		}
	}
	return nil, 0
}

// measure probes a link, and reports whether it could. A real change is announced
// at once, and has the peer check the other direction.
func (m *linkMonitor) measure(l *monitoredLink, reason probeReason) bool {
	for _, turn := range []semaphore{l.probing, m.probing} {
		if err := turn.acquire(m.span); err != nil {
			return false
		}
		defer turn.release()
	}
	if !m.mesh.Conns.Direct(l.peer) {
		return false
	}
	old := m.links.own(l.peer).Rate
	now, err := m.probe(l, reason)
	if err != nil {
		m.log.Debug("cannot probe a link", "node", l.peer, "error", err)
		return false
	}
	if now == 0 {
		return true
	}
	m.links.setRate(l.peer, now)
	select {
	case <-l.checks: // requested against the estimate that has just been replaced
	default:
	}
	changed, dropped := l.history.addRate(old, now)
	if dropped {
		l.dropped.notify()
	}
	if changed {
		m.announceNow()
		m.sendCheck(l.peer, checkRequest{Peer: m.links.self, Rate: now})
	} else if old == 0 && reason != unmeasured { // A query is using the link before its first probe.
		m.announceNow()
	}
	return true
}

// probe returns the rate to a peer, or zero if a check has confirmed the estimate.
func (m *linkMonitor) probe(l *monitoredLink, reason probeReason) (float64, error) {
	ctx, cancel := context.WithTimeout(m.span, probeTimeout)
	defer cancel()
	s, err := m.mesh.Open(ctx, l.peer, probeProtocol)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	if s.Via() != "" {
		return 0, errors.New("the direct link has gone")
	}
	p := newProber(reason, m.links.own(l.peer).Rate)
	var spent time.Duration
	for spent < probeTime {
		// Bursts the other way delay our ACKs, which QUIC takes for a full link, and its
		// window then all but stops growing. So the greater name waits for the lesser.
		if m.links.self > l.peer {
			if err := l.serving.acquire(ctx); err != nil {
				return 0, err
			}
			l.serving.release()
		}
		start := time.Now()
		b, err := sendBurst(s, p.next, m.links.own(l.peer).RTT)
		if err != nil {
			return 0, err
		}
		m.links.sampleRTT(l.peer, b.rtt, time.Now())
		spent += time.Since(start)
		if more := p.take(b, m.links.own(l.peer).RTT); !more {
			break
		}
	}
	m.log.Debug("probed a link", "node", l.peer, "bursts", p.bursts, "bytes", p.sent, "rate", p.rate(), "false_alarm", p.confirmed)
	if p.confirmed {
		return 0, nil
	}
	return p.rate(), nil
}

func (m *linkMonitor) serveProbe(s *mesh.Stream) {
	if l := m.link(s.Peer().Name); l != nil && l.serving.tryAcquire() {
		defer l.serving.release()
	}
	serveBursts(s)
}
