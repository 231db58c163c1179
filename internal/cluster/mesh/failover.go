package mesh

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/relay"
)

// A relayed node is dialled directly with a backoff that doubles from minRedial to maxRedial.
// After natAfter it is likely to be behind NAT for good, and each try costs 12 kB.
const (
	minRedial = 2 * time.Second
	maxRedial = 15 * time.Second
	natAfter  = 10 * time.Minute
	natRedial = 2 * time.Minute
)

// failover notices connections that fall silent, finds relays for them, keeps to the best
// relay, and returns to a direct connection when there is one. One goroutine owns its state.
type failover struct {
	span   *life.Span
	conns  *Conns
	clones *Clones
	dialer *Dialer
	router *Router

	outages map[string]*outage
}

// outage is a time in which a node has a route, but no healthy direct one. A change of its addresses starts a new one.
type outage struct {
	since    time.Time
	addrs    []string
	relays   *relay.Selector
	redialAt time.Time
	dialling atomic.Bool
}

func newFailover(span *life.Span, conns *Conns, clones *Clones, dialer *Dialer, router *Router) *failover {
	return &failover{span: span, conns: conns, clones: clones, dialer: dialer, router: router}
}

func (f *failover) run() {
	for connHeartbeat.Wait(f.span, nil) {
		f.clones.expire()
		before := f.outages
		f.outages = map[string]*outage{}
		for _, node := range f.conns.tick() {
			name := node.cert.Name()
			o := before[name]
			if o == nil || !slices.Equal(o.addrs, node.addrs) {
				o = &outage{since: time.Now(), addrs: node.addrs, relays: f.router.relays.Selector(name, f.router.candidates)}
			}
			f.outages[name] = o
			f.chooseRelay(node, o)
			f.redial(node, o)
		}
	}
}

func (f *failover) chooseRelay(node memberState, o *outage) {
	if !node.route.healthy() {
		o.relays.FailOver()
		return
	}
	if best, ok := o.relays.Review(node.route.via()); ok {
		f.conns.preferRelay(node.id, best)
	}
}

// redial does nothing while a silent connection is open, since that is pinged.
func (f *failover) redial(node memberState, o *outage) {
	if node.conn != nil || time.Now().Before(o.redialAt) || o.dialling.Load() {
		return
	}
	backoff := min(max(time.Since(o.since), minRedial), maxRedial)
	if time.Since(o.since) > natAfter {
		backoff = natRedial
	}
	o.redialAt = time.Now().Add(backoff*3/4 + rand.N(backoff/2))
	o.dialling.Store(true)
	f.span.Go(func() {
		defer o.dialling.Store(false)
		_ = f.dialer.DialPeer(f.span, node.id, nil) // The relay serves meanwhile.
	})
}
