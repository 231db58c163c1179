package mesh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	// maxTunnels is how many tunnels may end at a node, and how many it makes at once.
	maxTunnels = 128
	// warmRetry is how long Warm leaves a path alone after failing on it.
	warmRetry = 2 * time.Second
)

var errTooManyTunnels = fmt.Errorf("this node is at its limit of %d tunnels", maxTunnels)

// path is a member, and the relay through which to reach it.
type path struct{ name, via string }

// attempt is the making of a tunnel, which all who want it share.
type attempt struct {
	done chan struct{}
	// Set under Mesh.mu, before done is closed.
	err    error
	failed time.Time
}

func (a *attempt) over() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// OpenVia is [Mesh.Open] through the member via, or Open itself if via is empty. The
// stream is encrypted and authenticated from end to end. It costs no round trip
// if the path is [Mesh.Warm], and otherwise up to three to make its tunnel.
func (m *Mesh) OpenVia(ctx context.Context, name, via, proto string) (*Stream, error) {
	if via == "" {
		return m.Open(ctx, name, proto)
	}
	bounded, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	for {
		t, err := m.awaitTunnel(bounded, path{name, via})
		if err == nil {
			var stream *Stream
			if stream, err = m.openOn(bounded, way{tunnel: t}, pki.Certificate{}, proto); err == nil {
				return stream, nil
			}
			if t.closed() && bounded.Err() == nil {
				continue
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, fault.New(fault.Unreachable, "%s is unreachable through %s: %s", name, via, fault.From(Plain(err)).Cause).
			Fix("Check with `edged peers` on %s that both nodes are alive there.", via)
	}
}

// Warm reports whether the tunnel to name through via is up, and if not starts
// making it. It never waits. With via empty it is [Mesh.Connected].
func (m *Mesh) Warm(name, via string) bool {
	if via == "" {
		return m.Connected(name)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	p := path{name, via}
	if m.tunnelLocked(p) != nil {
		return true
	}
	if a := m.attempts[p]; a == nil || time.Since(a.failed) > warmRetry {
		_, _ = m.attemptLocked(p) // OpenVia gives the reason to whoever needs it.
	}
	return false
}

func (m *Mesh) awaitTunnel(ctx context.Context, p path) (*tunnel, error) {
	for {
		var a *attempt
		var err error
		m.mu.Lock()
		t := m.tunnelLocked(p)
		if t == nil {
			a, err = m.attemptLocked(p)
		}
		m.mu.Unlock()
		if a == nil {
			return t, err
		}
		select {
		case <-a.done:
			if a.err != nil {
				return nil, a.err
			}
		case <-ctx.Done():
			return nil, errors.New("nothing answers")
		}
	}
}

// tunnelLocked returns the newest tunnel on a path. There are two if both ends
// made one at once, or if the far end has given the older up.
func (m *Mesh) tunnelLocked(p path) *tunnel {
	for _, t := range slices.Backward(m.tunnels) {
		if t.path == p && t.usable() {
			return t
		}
	}
	return nil
}

// attemptLocked returns the attempt under way on a path, or starts one.
func (m *Mesh) attemptLocked(p path) (*attempt, error) {
	if a := m.attempts[p]; a != nil && a.err == nil {
		return a, nil
	}
	maps.DeleteFunc(m.attempts, func(q path, a *attempt) bool {
		return q == p || a.err != nil && time.Since(a.failed) > warmRetry
	})
	far, relay, self := m.byName[p.name], m.byName[p.via], m.host.ID()
	switch {
	case far == nil || relay == nil:
		return nil, errors.New("no member has that name")
	case far == relay || far.id == self || relay.id == self:
		return nil, errors.New("a detour takes three different nodes")
	case len(m.tunnels) >= maxTunnels || len(m.attempts) >= maxTunnels:
		return nil, errTooManyTunnels
	}
	a, id := &attempt{done: make(chan struct{})}, far.id
	m.attempts[p] = a
	go func() {
		defer close(a.done)
		err := m.dialTunnel(p, id)
		m.mu.Lock()
		defer m.mu.Unlock()
		if a.err, a.failed = err, time.Now(); err == nil {
			delete(m.attempts, p)
		}
	}()
	return a, nil
}

// dropTunnelsLocked closes and forgets the tunnels that match.
func (m *Mesh) dropTunnelsLocked(match func(*tunnel) bool) {
	m.tunnels = slices.DeleteFunc(m.tunnels, func(t *tunnel) bool {
		if !match(t) {
			return false
		}
		t.close()
		m.notifyLocked()
		return true
	})
}
