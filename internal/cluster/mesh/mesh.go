// Package mesh connects the members of one cluster over libp2p.
//
// A connection starts as a stranger's. Its first stream exchanges certificates,
// each checked against the key that the connection's TLS handshake proved, and
// only then does any other protocol answer. A stranger can only redeem an
// invitation. Every inbound stream of a connection passes through the gate.
//
// The roster says which certificates are in force. A member that is revoked or
// replaced, or that loses a level or a tag, loses its connections at once.
//
// Where a pair has no direct connection, or that falls silent, its streams take a tunnel
// of package relay by themselves. A route is either: a connection or a tunnel.
//
// The host is assembled from a bare swarm, because libp2p's stock host tells
// any caller its addresses and protocols, and answers its pings. There is no DHT,
// bootstrap list, UPnP, AutoNAT or hole punching.
//
// # Parts
//
// Each part uses only those above it.
//
//	stack       libp2p's swarm, with QUIC and TCP on one port
//	Conns       each member's connections and tunnels, and their liveness
//	Trust       the roster, in force and on disk
//	protocols   the handlers of members' streams, and their versions
//	Clones      two boards that have one key
//	handshaker  the hello, which admits a connection or a tunnel
//	gate        what an inbound stream may ask for
//	Dialer      direct connections
//	tunneler    tunnels, at their ends and in their middle
//	Router      the route for a new stream, made if there is none
//	failover    the tick that notices silence, changes relays and redials
//
// # Locks
//
// The lock of [Trust], of [Clones] or of the relay's dialer may be held while that of
// [Conns] is taken, and that while the tunnel table's is. The notifier's comes last.
package mesh

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/relay"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

// Version is the version of all that nodes say to each other. Nodes of different
// versions learn each other's names and go no further.
//
// Protocol names, signing purposes and msgpack keys are part of it, so they do not follow
// the names in the code: a clone is a "twin" on the wire.
const Version = 2

// DefaultListen is where a node listens unless told otherwise.
const DefaultListen = "0.0.0.0:7420"

// Config describes a node's place on the network. Only Identity is required.
type Config struct {
	Identity pki.Identity
	// Folder is where the roster, and any newer certificate of our own, are kept. The
	// caller must hold a node's lock. Without one they last only as long as the mesh.
	Folder state.Folder
	// Listen is the host:port for both UDP and TCP. Port 0 picks one free for both.
	// A user listens nowhere.
	Listen string
	// Advertise is where others reach the node, if not where it listens.
	Advertise []string
	Log       *slog.Logger

	// ListenPacket replaces the UDP socket, so that a testbed can shape, reroute
	// or simulate the node's links. Set NoTCP with it, or TCP goes round it.
	ListenPacket func(network string, addr *net.UDPAddr) (net.PacketConn, error)
	NoTCP        bool

	version int // in place of Version
}

// Mesh is one member's connections to the others. Its methods are what a service needs:
// identity and streams. Its fields are for those that keep the cluster together. All
// are safe for concurrent use.
type Mesh struct {
	Conns  *Conns
	Trust  *Trust
	Clones *Clones
	Dialer *Dialer
	Router *Router
	// Host is the mesh as a libp2p host, for libraries that need one. Streams
	// that it opens or serves are with admitted nodes only. It runs no identify
	// service, so the caller must tell such a library when a member connects.
	Host host.Host

	identity  pki.Identity
	advertise []string
	span      *life.Span
	changes   *notifier
	stack     *stack
	protocols *protocols
	gate      *gate
	tunneler  *tunneler
}

// New starts listening, unless the member is a user. It dials nobody until asked to.
func New(cfg Config) (*Mesh, error) {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	if err := checkAdvertised(cfg.Advertise); err != nil {
		return nil, err
	}
	listen, err := parseListen(cmp.Or(cfg.Listen, DefaultListen))
	if err != nil {
		return nil, err
	}
	st, err := newStack(cfg, listen.Addr())
	if err != nil {
		return nil, err
	}
	m, err := assemble(cfg, st)
	if err != nil {
		_ = st.close()
		return nil, err
	}
	if !cfg.Identity.Certificate.User() {
		if err := st.listenOrRetry(m.span, listen, cfg.Log); err != nil {
			m.Close()
			return nil, err
		}
	}
	return m, nil
}

// assemble builds the parts on a stack, and gives them its connections and streams.
func assemble(cfg Config, st *stack) (*Mesh, error) {
	blank, err := st.blankHost()
	if err != nil {
		return nil, err
	}
	m := &Mesh{identity: cfg.Identity, advertise: cfg.Advertise, span: life.New(), changes: newNotifier(), stack: st}
	tunnels := relay.NewTable(m.changes.notify)
	m.Conns = newConns(m.span, st.id(), cfg.Identity.Certificate, tunnels, m.changes)
	m.Trust, err = loadTrust(cfg.Identity, cfg.Folder, m.Conns, cfg.Log)
	if err != nil {
		return nil, err
	}
	m.protocols = newProtocols(m.span, blank.Mux(), m.Conns, cfg.Log)
	m.Clones = newClones(m.span, cfg.Identity, m.Addrs, m.Conns, m.protocols, m.changes)
	hellos := &handshaker{ctx: m.span, self: st.id(), version: cmp.Or(cfg.version, Version), trust: m.Trust, conns: m.Conns, clones: m.Clones, log: cfg.Log}
	m.gate = newGate(hellos, m.Conns, m.protocols)
	m.Dialer = newDialer(st, m.Trust, m.Conns, m.Clones, hellos, m.changes)
	m.tunneler = newTunneler(m.span, st.tls, tunnels, m.Conns, m.Dialer, hellos, m.protocols, cfg.Log)
	m.Router = &Router{conns: m.Conns, trust: m.Trust, dialer: m.Dialer, relays: relay.NewDialer(m.tunneler, tunnels), protocols: m.protocols, changes: m.changes}
	m.Host = &memberHost{BlankHost: blank, conns: m.Conns, dialer: m.Dialer, close: m.Close}

	st.swarm.SetStreamHandler(m.gate.serve)
	st.swarm.Notify(&network.NotifyBundle{
		ConnectedF:    func(_ network.Network, raw network.Conn) { hellos.track(raw) },
		DisconnectedF: func(_ network.Network, raw network.Conn) { m.Conns.remove(raw) },
	})
	if !cfg.Identity.Certificate.User() {
		m.gate.handleStrangers(helloProtocol, hellos.answer)
		m.Handle(relay.ForwardProtocol, m.tunneler.forward)
		m.Handle(relay.TunnelProtocol, m.tunneler.accept)
		m.Handle(pingProtocol, func(*Stream) {})
		m.Handle(cloneProtocol, m.Clones.answerChallenge)
	}
	m.span.Go(newFailover(m.span, m.Conns, m.Clones, m.Dialer, m.Router).run)
	return m, nil
}

// Close ends every connection, and with them every stream. It does not wait for
// handlers to return.
func (m *Mesh) Close() error {
	m.span.End(nil)
	return errors.Join(m.stack.close(), m.Trust.close())
}

// Self returns this member, as its certificate describes it.
func (m *Mesh) Self() privacy.Member { return m.Certificate().Member() }

// Certificate returns this member's newest certificate.
func (m *Mesh) Certificate() pki.Certificate { return m.Trust.now().own }

// Roster returns all that is known now of who is a member.
func (m *Mesh) Roster() pki.Roster { return m.Trust.now().roster }

// Member returns the named node or user, this one included, from its newest
// certificate. It reports false for one that is revoked.
func (m *Mesh) Member(name string) (privacy.Member, bool) {
	cert, ok := m.Trust.now().certificate(name)
	return cert.Member(), ok
}

// Ousted returns nil while this is a member, and a refusal that says why once it is
// revoked or replaced. The mesh then has no connection, and makes none.
func (m *Mesh) Ousted() error { return m.Trust.now().ousted }

// Clearance returns a context that ends, with a refusal as its cause, when this
// member next loses a level or a tag, or is ousted. Take it before reading [Mesh.Self].
func (m *Mesh) Clearance() context.Context { return m.Trust.now().clearance }

// Sign signs msg as this member. The signature is good for no other purpose.
func (m *Mesh) Sign(purpose string, msg []byte) []byte { return m.identity.Sign(purpose, msg) }

// Agree returns the secret that this member shares with the holder of a key.
func (m *Mesh) Agree(peer pki.PublicKey) ([]byte, error) { return m.identity.Key.Agree(peer) }

// Verify returns the named member if sig is its signature of msg for the purpose.
func (m *Mesh) Verify(name, purpose string, msg, sig []byte) (privacy.Member, error) {
	now := m.Trust.now()
	if now.roster.Revoked(name) {
		return privacy.Member{}, fault.New(fault.Refused, "%s was revoked", name).Fix("Ask as another member.")
	}
	cert, ok := now.certificate(name)
	if !ok {
		return privacy.Member{}, fault.New(fault.Refused, "%s knows no member named %.80q", now.own.Name(), name).
			Fix("If it has only just joined, try again in a moment.")
	}
	if !cert.Signed(purpose, msg, sig) {
		return privacy.Member{}, fault.New(fault.Refused, "a signature in the name of %s is not its own", name).
			Fix("Check that every node runs the same, unaltered edged.")
	}
	return cert.Member(), nil
}

// Addrs returns where others can reach this node now.
func (m *Mesh) Addrs() []string {
	if len(m.advertise) > 0 {
		return slices.Clone(m.advertise)
	}
	return m.ListenAddrs()
}

// ListenAddrs returns where this node listens. If that is on every interface, it
// names loopback only while it has nothing else.
func (m *Mesh) ListenAddrs() []string { return m.stack.listenAddrs() }

// Peers returns every other node whose certificate is in force, sorted by name. Users are not among them.
func (m *Mesh) Peers() []Peer { return m.Conns.peers() }

// Changed returns a channel that is closed when [Mesh.Peers] or [Mesh.Roster] next
// changes. Take it before looking, or a change may slip in between.
func (m *Mesh) Changed() <-chan struct{} { return m.changes.next() }

// Open returns a stream to the named member, through a relay if there is no direct
// route. On a live connection that costs no round trip; otherwise it dials at once,
// and gives up within three seconds. The context bounds only the opening. If the
// member does not serve the protocol, the first Read says so.
func (m *Mesh) Open(ctx context.Context, name, proto string) (*Stream, error) {
	return m.Router.open(ctx, name, proto)
}

// OpenVia is [Mesh.Open] through the member via, or Open itself if via is empty. The
// stream is encrypted and authenticated from end to end. It costs no round trip
// if the path is [Mesh.Warm], and otherwise up to three to make its tunnel.
func (m *Mesh) OpenVia(ctx context.Context, name, via, proto string) (*Stream, error) {
	if via == "" {
		return m.Open(ctx, name, proto)
	}
	return m.Router.openVia(ctx, relay.Path{To: name, Via: via}, proto)
}

// Warm reports whether the tunnel to name through via is up, and if not starts
// making it. It never waits. With via empty it is [Conns.Connected].
func (m *Mesh) Warm(name, via string) bool {
	if via == "" {
		return m.Conns.Connected(name)
	}
	return m.Router.relays.Warm(relay.Path{To: name, Via: via})
}

// OpenBeside is [Mesh.Open] to the very process at the other end of a stream. That
// matters for a user, each of whose commands is a mesh of its own.
func (m *Mesh) OpenBeside(ctx context.Context, other *Stream, proto string) (*Stream, error) {
	if !other.peer.User() {
		return m.Open(ctx, other.peer.Name(), proto)
	}
	return m.Router.openBeside(ctx, other, proto)
}

// Handle serves a protocol to admitted members, each stream in a goroutine of its
// own. The stream is closed when the handler returns, and reset if it panics.
// Handle panics if the protocol is served already, since one of the two would never run.
func (m *Mesh) Handle(proto string, handler func(*Stream)) { m.protocols.handle(proto, handler) }

// Unhandle stops serving a protocol. Streams that are open stay so.
func (m *Mesh) Unhandle(proto string) { m.protocols.mux.RemoveHandler(protocol.ID(proto)) }

// notifier wakes all who wait for a change. A part notifies after its change, or while it
// holds the lock that guards it, so that a waiter's next look sees it.
type notifier struct {
	mu      sync.Mutex // guards changed
	changed chan struct{}
}

func newNotifier() *notifier { return &notifier{changed: make(chan struct{})} }

func (n *notifier) next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.changed
}

func (n *notifier) notify() {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.changed)
	n.changed = make(chan struct{})
}
