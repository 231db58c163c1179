package mesh

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/edged/edged/internal/cluster/pki"
)

const (
	// headStart is how long a direct dial has to itself. It covers the fall back to TCP.
	headStart = 500 * time.Millisecond
	// A search tries the next relay when one has failed or taken relayPatience, and maxTried in all.
	relayPatience = time.Second
	maxTried      = 8
	searchStep    = 100 * time.Millisecond // while a relay is being tried, and a tick otherwise
)

// Ranker returns those among some nodes that can relay to another, best first. current
// is the relay in use, if any. It must not wait, and is called with no lock held.
type Ranker func(to, current string, among []string) []string

// SetRanker lets the mesh use relays by itself, for nodes that it cannot reach directly.
func (m *Mesh) SetRanker(rank Ranker) { m.ranker.Store(&rank) }

func (m *Mesh) relaysTo(name, current string) []string {
	rank := m.ranker.Load()
	if rank == nil || !m.IsNode(name) || name == m.Self().Name {
		return nil
	}
	var among []string
	m.mu.Lock()
	for other, e := range m.byName {
		if other != name && !e.cert.User() && (way{session: e.best()}).sound() {
			among = append(among, other)
		}
	}
	m.mu.Unlock()
	slices.Sort(among)
	return (*rank)(name, current, among)
}

// search tries one relay after another.
type search struct {
	name     string
	tried    []string
	attempts []*attempt
	last     time.Time // when the newest began
}

// advance tries another relay if that is due, and reports whether any hope is left. It never waits.
func (m *Mesh) advance(s *search) bool {
	s.attempts = slices.DeleteFunc(s.attempts, (*attempt).over)
	if len(s.attempts) > 0 && time.Since(s.last) < relayPatience {
		return true
	}
	relays := m.relaysTo(s.name, "")
	next := slices.IndexFunc(relays, func(via string) bool { return !slices.Contains(s.tried, via) })
	if next < 0 || len(s.tried) == maxTried {
		return len(s.attempts) > 0
	}
	s.tried, s.last = append(s.tried, relays[next]), time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if a, err := m.attemptLocked(path{s.name, relays[next]}); err == nil {
		s.attempts = append(s.attempts, a)
	}
	return true
}

// reach returns a way to a member. If there is none it dials, and asks relays too
// once that has failed or taken longer than patience. The error is the dial's.
func (m *Mesh) reach(ctx context.Context, name string, patience time.Duration) (way, pki.Certificate, error) {
	m.mu.Lock()
	e := m.byName[name]
	if e == nil {
		m.mu.Unlock()
		return way{}, pki.Certificate{}, errors.New("no member has that name")
	}
	if e.relay != "" { // It had no direct route the last time.
		patience = 0
	}
	w, cert := m.wayLocked(e), e.cert
	m.mu.Unlock()
	if w.exists() {
		return w, cert, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dialled := make(chan error, 1)
	go func() { dialled <- m.dial(ctx, e.id, nil) }()
	step := time.NewTimer(patience)
	defer step.Stop()
	var failure error
	for relays, hope := (&search{name: name}), true; ; {
		changed := m.Changed()
		if w, cert := m.wayTo(name); w.exists() {
			return w, cert, nil
		}
		if failure != nil && (!hope || ctx.Err() != nil) {
			return way{}, pki.Certificate{}, failure
		}
		select {
		case <-changed:
		case failure = <-dialled:
			if failure == nil { // It has connected, but may have gone again.
				failure = errClosed
			}
			// An address comes with the advert, in a moment, and a relay may then be needless.
			hope = ctx.Err() == nil && !errors.Is(failure, errNoAddress) && m.advance(relays)
			step.Reset(searchStep)
		case <-step.C:
			if hope = m.advance(relays); hope {
				step.Reset(searchStep)
			} else {
				step.Reset(tick)
			}
		}
	}
}

// backgroundPatience is the head start of a dial that nobody waits for. It grows with
// the cluster, whose nodes may all be starting at once. Of a pair, the lesser name asks
// a relay first, so that one tunnel serves both.
func (m *Mesh) backgroundPatience(name string) time.Duration {
	self := m.Certificate()
	if self.User() {
		return headStart
	}
	m.mu.Lock()
	patience := headStart + time.Duration(len(m.byName))*50*time.Millisecond
	m.mu.Unlock()
	if self.Name() > name {
		patience += headStart
	}
	return patience
}
