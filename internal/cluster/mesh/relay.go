package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/edged/edged/internal/base/wire"
)

const (
	relayProtocol = "/edged/relay/1"
	maxRelayFrame = 256
	// maxRelayed is how many tunnels a node carries for others. The only node of 50
	// that all can reach has 1,176 pairs to serve.
	maxRelayed  = 2048
	relayBuffer = 8 << 10 // each way
)

type relayRequest struct{ To string }

// verdict is the one byte that a relay says for itself.
type verdict byte

const (
	relayReady verdict = iota
	relayFull
	relayCutOff
)

// openDirect is Open with no relay, since tunnels do not nest.
func (m *Mesh) openDirect(ctx context.Context, name, proto string) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	id, _ := m.IDOf(name)
	if err := m.dial(ctx, id, nil); err != nil {
		return nil, unreachable(name, err)
	}
	s, cert := m.admitted(id)
	if s == nil {
		return nil, unreachable(name, errClosed)
	}
	return m.openOn(ctx, way{session: s}, cert, proto)
}

// openLeg returns a stream that the relay has joined to the far end, or says it has.
func (m *Mesh) openLeg(ctx context.Context, p path) (*Stream, error) {
	leg, err := m.openDirect(ctx, p.via, relayProtocol)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = leg.Reset() })()
	var answer [1]byte
	if err = wire.Write(leg, relayRequest{To: p.name}); err == nil {
		_, err = io.ReadFull(leg, answer[:])
	}
	switch {
	case err != nil:
		err = fmt.Errorf("the relay did not answer: %w", err)
	case verdict(answer[0]) == relayReady:
		return leg, nil
	case verdict(answer[0]) == relayFull:
		err = fmt.Errorf("the relay is at its limit of %d tunnels", maxRelayed)
	default:
		err = errors.New("the relay cannot reach it")
	}
	_ = leg.Reset()
	return nil, err
}

// relay joins a member's stream to a new one to another member, and passes on
// bytes that it cannot read until either breaks.
func (m *Mesh) relay(in *Stream) {
	_ = in.SetDeadline(time.Now().Add(dialTimeout))
	var request relayRequest
	if in.tunnel != nil || wire.ReadMax(in, &request, maxRelayFrame) != nil {
		return
	}
	say := func(v verdict) { _, _ = in.Write([]byte{byte(v)}) } // a dead stream fails the copy
	defer m.relayed.Add(-1)
	if m.relayed.Add(1) > maxRelayed {
		say(relayFull)
		return
	}
	ctx, cancel := context.WithTimeout(m.ctx, openTimeout)
	defer cancel()
	// It does not dial, or each node that misses another would have all the rest dial it too.
	w, cert := m.wayTo(request.To)
	if !w.direct() || cert.User() {
		say(relayCutOff)
		return
	}
	out, err := m.openOn(ctx, w, cert, tunnelProtocol)
	if err != nil {
		say(relayCutOff)
		return
	}
	defer m.carry(in)()
	defer m.carry(out)()
	say(relayReady)
	_ = in.SetDeadline(time.Time{})
	go forward(in, out)
	forward(out, in)
}

// carry has a leg reset if its connection stays silent, until the returned function is called.
func (m *Mesh) carry(leg *Stream) func() {
	m.mu.Lock()
	defer m.mu.Unlock()
	leg.session.legs[leg] = true
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(leg.session.legs, leg)
	}
}

// forward resets both legs when it ends, since a tunnel has no use for half of one.
func forward(to, from *Stream) {
	_, _ = io.CopyBuffer(to, from, make([]byte, relayBuffer))
	_ = to.Reset()
	_ = from.Reset()
}
