package mesh

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/relay"
)

const (
	// headStart is how long a direct dial has to itself before relays are asked. It covers the fall back to TCP.
	headStart = 500 * time.Millisecond
	// A dial that nobody waits for has this much more for each member, since all may be starting at once.
	headStartPerMember = 50 * time.Millisecond
	// searchStep is how often a search is advanced while it tries a relay.
	searchStep = 100 * time.Millisecond
)

// Ranker returns those among some nodes that can relay to another, best first. current
// is the relay in use, if any. It must not wait, and is called with no lock held.
type Ranker func(to, current string, among []string) []string

// Router finds the route for a new stream. Where there is none, it races a direct dial
// against a search for a relay.
type Router struct {
	conns     *Conns
	trust     *Trust
	dialer    *Dialer
	relays    *relay.Dialer
	protocols *protocols
	changes   *notifier
	ranker    atomic.Pointer[Ranker]
}

// SetRanker lets the mesh use relays by itself, for nodes that it cannot reach directly.
func (r *Router) SetRanker(rank Ranker) { r.ranker.Store(&rank) }

// Connect returns once the named member is [Conns.Connected].
func (r *Router) Connect(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if _, err := r.reach(ctx, name, r.backgroundHeadStart(name)); err != nil {
		return unreachable(name, err)
	}
	return nil
}

// backgroundHeadStart has the lesser name of a pair ask a relay first, so that one tunnel serves both.
func (r *Router) backgroundHeadStart(name string) time.Duration {
	self := r.trust.now().own
	if self.User() {
		return headStart
	}
	wait := headStart + time.Duration(r.conns.size())*headStartPerMember
	if self.Name() > name {
		wait += headStart
	}
	return wait
}

func (r *Router) open(ctx context.Context, name, proto string) (*Stream, error) {
	s, err := r.openOn(ctx, proto, func(ctx context.Context) (memberState, error) { return r.reach(ctx, name, headStart) })
	switch {
	case err == nil:
		return s, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, unreachable(name, err)
}

func (r *Router) openVia(ctx context.Context, p relay.Path, proto string) (*Stream, error) {
	s, err := r.openOn(ctx, proto, func(ctx context.Context) (memberState, error) {
		t, err := r.relays.Tunnel(ctx, p)
		return memberState{route: route{tunnel: t}}, err
	})
	switch {
	case err == nil:
		return s, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, fault.New(fault.Unreachable, "%s is unreachable through %s: %s", p.To, p.Via, fault.From(Plain(err)).Cause).
		Fix("Check with `edged peers` on %s that both nodes are alive there.", p.Via)
}

// openOn opens a stream on the route that find gives, and asks for another if that one has just closed.
func (r *Router) openOn(ctx context.Context, proto string, find func(context.Context) (memberState, error)) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	for {
		m, err := find(ctx)
		if err != nil {
			return nil, err
		}
		s, err := r.protocols.open(ctx, m.route, m.cert, proto)
		if err == nil || !m.route.closed() || ctx.Err() != nil {
			return s, err
		}
	}
}

func (r *Router) openBeside(ctx context.Context, other *Stream, proto string) (*Stream, error) {
	cert, admitted := r.conns.peerOn(other.route)
	if !admitted {
		return nil, unreachable(other.peer.Name(), errClosed)
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	s, err := r.protocols.open(ctx, other.route, cert, proto)
	if err != nil {
		return nil, unreachable(other.peer.Name(), err)
	}
	return s, nil
}

// reach returns a member once it has a route. If there is none it dials, and asks relays too
// once that has failed or taken longer than directOnly. The error is the dial's.
func (r *Router) reach(ctx context.Context, name string, directOnly time.Duration) (memberState, error) {
	m := r.conns.lookup(name)
	switch {
	case !m.exists():
		return m, errNoMember
	case m.route.exists():
		return m, nil
	case m.relay != "": // It had no direct route the last time.
		directOnly = 0
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dialled := make(chan error, 1)
	go func() { dialled <- r.dialer.dial(ctx, m.id, nil) }()
	step := time.NewTimer(directOnly)
	defer step.Stop()
	search, searching := r.relays.Search(name, r.candidates), true
	var dialErr error
	for {
		changed := r.changes.next()
		if now := r.conns.lookup(name); now.route.exists() {
			return now, nil
		}
		if dialErr != nil && (!searching || ctx.Err() != nil) {
			return memberState{}, dialErr
		}
		select {
		case <-changed:
		case dialErr = <-dialled:
			if dialErr == nil { // It has connected, but may have gone again.
				dialErr = errClosed
			}
			// An address comes with the advert, in a moment, and a relay may then be needless.
			searching = false
			if ctx.Err() == nil && !errors.Is(dialErr, errNoAddress) {
				searching = search.Advance()
			}
			step.Reset(searchStep)
		case <-step.C:
			searching = search.Advance()
			if searching {
				step.Reset(searchStep)
			} else {
				step.Reset(tick)
			}
		}
	}
}

// candidates is a [relay.Candidates]: the ranker's choice among the nodes that have a healthy direct connection.
func (r *Router) candidates(to, current string) []string {
	rank := r.ranker.Load()
	if rank == nil || !r.trust.IsNode(to) || to == r.trust.now().own.Name() {
		return nil
	}
	var among []string
	for _, p := range r.conns.peers() {
		if name := p.Certificate.Name(); p.Direct && name != to {
			among = append(among, name)
		}
	}
	return (*rank)(to, current, among)
}
