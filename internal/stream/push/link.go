package push

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/exchange"
)

// linkLinger is how long a link with no leg is kept.
const linkLinger = 10 * time.Second

type linkKey struct {
	node   string
	bearer exchange.Bearer
	// requester and stream are set if this node merges that stream for another.
	requester, stream string
}

// carrier takes a link's orders to its source. No method waits.
type carrier interface {
	open(*opening) bool
	want(id uint64, mark int64)
	ack(id uint64, reports int)
	close(id uint64)
}

// link is a home's end of all its legs to one source, under one pass. Its lock is taken after a subscription's and the hub's.
type link struct {
	carrier
	hub  *Hub
	key  linkKey
	stop context.CancelFunc
	// local is the carrier if the source is this node.
	local *session

	mu     sync.Mutex
	legs   map[uint64]*leg
	lastID uint64
	// urgent counts the legs whose readers wait for every source.
	urgent int
	// problem says why the source is out of reach.
	problem string
	linger  *time.Timer
}

// attach puts a leg on a link, which it makes if there is none, and returns the link's problem.
// The pass is nil for one of this node's own.
func (h *Hub) attach(g *leg, key linkKey, pass *exchange.Pass) (problem string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := h.links[key]
	if l == nil {
		if pass == nil {
			pass = new(h.Door.IssueFor(key.bearer))
		}
		l = h.newLink(key, *pass)
		h.links[key] = l
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	g.link, g.id, l.legs[l.lastID] = l, l.lastID, g
	if g.sub.isUrgent() {
		l.urgent++
	}
	return l.problem
}

func (h *Hub) newLink(key linkKey, pass exchange.Pass) *link {
	ctx, stop := context.WithCancel(h.life)
	l := &link{hub: h, key: key, stop: stop, legs: map[uint64]*leg{}}
	if key.node != h.name {
		r := newRemote(l, pass)
		l.carrier = r
		h.life.Go(func() { r.run(ctx) })
		return l
	}
	l.local = h.newSession(pass, h.Mesh.Self(), h.timing.check, l.receiveLocal)
	l.carrier = l.local
	h.life.Go(func() {
		l.local.run(ctx)
		l.local.closeAll()
	})
	return l
}

// detach takes a leg off, and closes its tap.
func (l *link) detach(g *leg) {
	l.mu.Lock()
	delete(l.legs, g.id)
	if g.sub.isUrgent() {
		l.urgent--
	}
	switch {
	case len(l.legs) > 0:
	case l.linger == nil:
		l.linger = time.AfterFunc(linkLinger, l.retire)
	default:
		l.linger.Reset(linkLinger)
	}
	l.mu.Unlock()
	l.close(g.id)
}

// retire ends the link, unless it is in use again.
func (l *link) retire() {
	l.hub.mu.Lock()
	defer l.hub.mu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.legs) == 0 && l.hub.links[l.key] == l {
		delete(l.hub.links, l.key)
		l.stop()
	}
}

func (l *link) isUrgent() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.urgent > 0
}

// setProblem returns the legs that it has as of the change.
func (l *link) setProblem(problem string) []*leg {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.problem = problem
	return slices.Collect(maps.Values(l.legs))
}

// legsOf returns those of some IDs that are still open.
func (l *link) legsOf(ids []uint64) []*leg {
	legs := make([]*leg, 0, len(ids))
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		if g := l.legs[id]; g != nil {
			legs = append(legs, g)
		}
	}
	return legs
}

func (l *link) receiveLocal(r *report) {
	provenance, ok := l.local.guards.pass(r)
	if !ok {
		return
	}
	for _, g := range l.legsOf(r.Taps) {
		if err := g.receive(r, provenance); err != nil {
			g.lose(err.Error())
		}
	}
}

// receive takes a report from another node, and decodes its rows once for all its legs.
func (l *link) receive(r *report, rows []byte, provenance exchange.Provenance) (err error) {
	legs := l.legsOf(r.Taps)
	if len(legs) > 0 && len(rows) > 0 {
		if !all(legs, func(g *leg) bool { return g.form.digest == legs[0].form.digest }) {
			return errMalformed
		}
		r.rows, err = decodeRows(&legs[0].form, rows)
	}
	now := time.Now()
	for i := range r.Progress {
		r.Progress[i].Reported = now
	}
	for i := 0; i < len(legs) && err == nil; i++ {
		err = legs[i].receive(r, provenance)
	}
	return err
}
