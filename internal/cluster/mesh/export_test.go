package mesh

import (
	"context"
	"io"

	"github.com/multiformats/go-multistream"

	"github.com/edged/edged/internal/cluster/relay"
)

// WithVersion returns cfg for a node that speaks another protocol version.
func WithVersion(cfg Config, version int) Config {
	cfg.version = version
	return cfg
}

// MaxStrangers is the number of unadmitted connections that a node keeps.
const MaxStrangers = maxStrangers

// Tunnels counts those that end here.
func (m *Mesh) Tunnels() int { return m.tunneler.table.Len() }

// Relayed counts the tunnels that pass through here.
func (m *Mesh) Relayed() int { return m.tunneler.forwarder.Len() }

// DialTunnel makes a tunnel, even if there is one.
func (m *Mesh) DialTunnel(name, via string) error {
	id, _ := m.Conns.IDOf(name)
	return m.tunneler.Dial(relay.Path{To: name, Via: via}, id)
}

// AnswerTunnel takes a leg as the far end would.
func (m *Mesh) AnswerTunnel(s *Stream) { m.tunneler.accept(s) }

// GreetOver asks far for a tunnel over a leg that any mesh has opened.
func (m *Mesh) GreetOver(s *Stream, far *Mesh) error {
	t := relay.NewTunnel(m.span, leg{s})
	defer t.Close()
	return m.tunneler.greet(m.span, t, far.Host.ID())
}

// Knock asks far for a protocol, whether or not it has admitted this node.
func (m *Mesh) Knock(ctx context.Context, far *Mesh, proto string) error {
	conn, err := m.stack.dial(ctx, far.Host.ID(), far.Addrs())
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
func VersionOfHello(r io.Reader) (int, error) {
	h, err := readHello(r, Version)
	return h.Version, err
}
