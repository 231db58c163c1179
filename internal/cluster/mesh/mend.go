package mesh

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// reviewInterval is how often the choice of a relay is looked at, and a failed search repeated.
	reviewInterval = 2 * time.Second
	// A relayed node is dialled directly at waits that double from reviewInterval to
	// eagerRedial. After eagerTime it is likely to be behind NAT for good, and each try costs 12 kB.
	eagerRedial = 15 * time.Second
	eagerTime   = 10 * time.Minute
	lazyRedial  = 2 * time.Minute
)

// mending is the care of a node that is connected, but not by a sound, direct way.
type mending struct {
	since    time.Time
	addrs    []string
	search   *search
	reviewed time.Time
	redialAt time.Time
	dialling atomic.Bool
}

// ailing is such a node at one moment.
type ailing struct {
	member *member
	name   string
	addrs  []string
	way    way
}

// keepWays notices connections that fall silent, finds relays for them, keeps to
// the best relay, and returns to a direct route when there is one.
func (m *Mesh) keepWays() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for cares := map[string]*mending{}; ; {
		select {
		case <-ticker.C:
		case <-m.ctx.Done():
			return
		}
		before := cares
		cares = map[string]*mending{}
		for _, node := range m.examine() {
			care := before[node.name]
			if care == nil || !slices.Equal(care.addrs, node.addrs) {
				care = &mending{since: time.Now(), addrs: node.addrs}
			}
			cares[node.name] = care
			m.chooseRelay(node, care)
			m.redial(node, care)
		}
	}
}

func (m *Mesh) examine() (nodes []ailing) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ageTwinLocked()
	for name, e := range m.byName {
		if e.cert.User() {
			continue
		}
		m.feelLocked(e)
		w := m.wayLocked(e)
		if !w.exists() {
			continue
		}
		if e.lastSeen = time.Now(); !w.direct() {
			nodes = append(nodes, ailing{e, name, e.addrs, w})
		}
	}
	return nodes
}

func (m *Mesh) chooseRelay(node ailing, care *mending) {
	due := time.Since(care.reviewed) >= reviewInterval
	if !node.way.sound() {
		if care.search == nil && due {
			care.search = &search{name: node.name}
		}
		if care.search != nil && !m.advance(care.search) {
			care.search, care.reviewed = nil, time.Now()
		}
		return
	}
	if care.search = nil; !due {
		return
	}
	care.reviewed = time.Now()
	relays := m.relaysTo(node.name, node.way.relay())
	if len(relays) == 0 {
		return
	}
	// The streams on the old tunnel run to their end.
	if m.Warm(node.name, relays[0]) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if node.member.relay != relays[0] {
			node.member.relay = relays[0]
			m.notifyLocked()
		}
	}
}

// redial does nothing while a silent connection stands, since that is pinged.
func (m *Mesh) redial(node ailing, care *mending) {
	if s, _ := m.admitted(node.member.id); s != nil || time.Now().Before(care.redialAt) || care.dialling.Swap(true) {
		return
	}
	wait := min(max(time.Since(care.since), reviewInterval), eagerRedial)
	if time.Since(care.since) > eagerTime {
		wait = lazyRedial
	}
	care.redialAt = time.Now().Add(wait*3/4 + rand.N(wait/2))
	go func() {
		defer care.dialling.Store(false)
		ctx, cancel := context.WithTimeout(m.ctx, dialTimeout)
		defer cancel()
		_ = m.dial(ctx, node.member.id, nil) // The relay serves meanwhile.
	}()
}
