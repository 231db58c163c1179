package mesh

import (
	"context"
	"io"

	"github.com/multiformats/go-multistream"
)

// WithVersion returns cfg for a node that speaks another protocol version.
func WithVersion(cfg Config, version int) Config {
	cfg.version = version
	return cfg
}

// MaxStrangers is the number of unadmitted connections that a node keeps.
const MaxStrangers = maxStrangers

const (
	RelayProtocol  = relayProtocol
	TunnelProtocol = tunnelProtocol
	MaxTunnels     = maxTunnels
	// TunnelPatience is longer than a tunnel bears silence.
	TunnelPatience = (silentBeats + 2) * tunnelBeat
)

type RelayRequest = relayRequest

// Tunnels counts those that end here.
func (m *Mesh) Tunnels() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.tunnels)
}

// Relayed counts the tunnels that pass through here.
func (m *Mesh) Relayed() int { return int(m.relayed.Load()) }

// AgeTunnels makes every tunnel long idle.
func (m *Mesh) AgeTunnels() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tunnels {
		t.used.Store(-int64(tunnelIdle + tunnelLinger))
	}
}

// DialTunnel makes a tunnel, even if there is one.
func (m *Mesh) DialTunnel(name, via string) error {
	id, _ := m.IDOf(name)
	return m.dialTunnel(path{name, via}, id)
}

// AnswerTunnel takes a leg as the far end would.
func (m *Mesh) AnswerTunnel(leg *Stream) { m.answerTunnel(leg) }

// GreetOver asks far for a tunnel over a leg that any mesh has opened.
func (m *Mesh) GreetOver(leg *Stream, far *Mesh) error {
	t := m.newTunnel(leg)
	defer t.close()
	return m.greet(t.ctx, t, far.host.ID())
}

// Knock asks far for a protocol, whether or not it has admitted this node.
func (m *Mesh) Knock(ctx context.Context, far *Mesh, proto string) error {
	conn, err := m.stack.dial(ctx, far.host.ID(), far.Addrs())
	if err != nil {
		return err
	}
	raw, err := conn.NewStream(ctx)
	if err != nil {
		return err
	}
	defer raw.Close()
	return multistream.SelectProtoOrFail(proto, raw)
}

// VersionOfHello reads a hello.
func (m *Mesh) VersionOfHello(r io.Reader) (int, error) {
	var h hello
	err := m.readHello(r, &h)
	return h.Version, err
}
