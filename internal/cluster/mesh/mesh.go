// Package mesh connects the members of one cluster over libp2p.
//
// A connection starts as a stranger's. Its first stream exchanges certificates,
// each checked against the key that the connection's TLS handshake proved, and
// only then does any other protocol answer. A stranger can only redeem an
// invitation. Everything inbound passes through Mesh.gate.
//
// The roster says which certificates are in force. A member that is revoked or
// replaced, or that loses a level or a tag, loses its connections at once.
//
// A node also carries tunnels between two others. The ends of a tunnel repeat
// the handshake and the exchange of certificates inside it. Where a pair has no
// direct route, or that falls silent, their streams take a tunnel by themselves.
//
// The host is assembled from a bare swarm, because libp2p's stock host tells
// any caller its addresses and protocols, and answers its pings.
package mesh

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

// Version is the version of all that nodes say to each other. Nodes of different
// versions learn each other's names and go no further.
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

// Mesh is one member's connections to the others. It is safe for concurrent use.
type Mesh struct {
	Trust, Conns, Dialer *Mesh

	cfg     Config
	log     *slog.Logger
	stack   *stack
	host    *memberHost
	door    protocol.Switch // the protocols that strangers may use
	boot    uint64          // tells this run of the node from its earlier ones
	started time.Time
	ctx     context.Context
	cancel  context.CancelFunc
	relayed atomic.Int32 // tunnels that this node carries
	trust   atomic.Pointer[trust]
	ranker  atomic.Pointer[Ranker]
	keeper  keeper

	mu       sync.Mutex
	byName   map[string]*member // ourselves too
	byID     map[peer.ID]*member
	sessions map[network.Conn]*session
	foundAt  map[string]peer.ID // who last answered at an address given to DialAddr
	changed  chan struct{}
	tunnels  []*tunnel // oldest first
	attempts map[path]*attempt
	twin     twinState
}

// New starts listening, unless the member is a user. It dials nobody until asked to.
func New(cfg Config) (*Mesh, error) {
	cfg.Listen = cmp.Or(cfg.Listen, DefaultListen)
	cfg.version = cmp.Or(cfg.version, Version)
	if err := checkAdvertised(cfg.Advertise); err != nil {
		return nil, err
	}
	listen, err := parseListen(cfg.Listen)
	if err != nil {
		return nil, err
	}
	st, err := newStack(cfg, listen.Addr())
	if err != nil {
		return nil, err
	}
	self := &member{cert: cfg.Identity.Certificate, id: st.swarm.LocalPeer()}
	m := &Mesh{
		cfg:      cfg,
		log:      cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
		stack:    st,
		door:     multistream.NewMultistreamMuxer[protocol.ID](),
		boot:     rand.Uint64(),
		started:  time.Now(),
		byName:   map[string]*member{self.cert.Name(): self},
		byID:     map[peer.ID]*member{self.id: self},
		sessions: map[network.Conn]*session{},
		foundAt:  map[string]peer.ID{},
		attempts: map[path]*attempt{},
		changed:  make(chan struct{}),
		keeper:   keeper{changed: make(chan struct{}, 1)},
	}
	m.Trust, m.Conns, m.Dialer = m, m, m
	m.trust.Store(newTrust(self.cert))
	m.ctx, m.cancel = context.WithCancel(context.Background())
	if m.host, err = newMemberHost(m); err == nil {
		err = m.loadRoster()
	}
	if err == nil {
		m.Handle(versionsProtocol, m.answerVersions)
		st.swarm.SetStreamHandler(m.serve)
		st.swarm.Notify(&network.NotifyBundle{ConnectedF: m.connected, DisconnectedF: m.disconnected})
	}
	if err == nil && !self.cert.User() {
		m.door.AddHandler(helloProtocol, streamHandler(m.answerHello))
		m.Handle(relayProtocol, m.relay)
		m.Handle(tunnelProtocol, m.answerTunnel)
		m.Handle(pingProtocol, func(*Stream) {})
		m.Handle(twinProtocol, m.answerChallenge)
		err = m.listen(listen)
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	m.keeper.running.Go(m.keepSaved)
	go m.keepWays()
	return m, nil
}

// Close ends every connection, and with them every stream. It does not wait for
// handlers to return.
func (m *Mesh) Close() error {
	m.cancel()
	return errors.Join(m.stack.close(), m.stopSaving())
}

// Self returns this member, as its certificate describes it.
func (m *Mesh) Self() privacy.Member { return m.Certificate().Member() }

// Certificate returns this member's newest certificate.
func (m *Mesh) Certificate() pki.Certificate { return m.trust.Load().own }

// Sign signs msg as this member. The signature is good for no other purpose.
func (m *Mesh) Sign(purpose string, msg []byte) []byte { return m.cfg.Identity.Sign(purpose, msg) }

// Agree returns the secret that this member shares with the holder of a key.
func (m *Mesh) Agree(peer pki.PublicKey) ([]byte, error) { return m.cfg.Identity.Key.Agree(peer) }

// Verify returns the named member if sig is its signature of msg for the purpose.
func (m *Mesh) Verify(name, purpose string, msg, sig []byte) (privacy.Member, error) {
	cert, ok := m.certificate(name)
	if m.Roster().Revoked(name) {
		return privacy.Member{}, fault.New(fault.Refused, "%s was revoked", name).Fix("Ask as another member.")
	}
	if !ok {
		return privacy.Member{}, fault.New(fault.Refused, "%s knows no member named %.80q", m.Self().Name, name).
			Fix("If it has only just joined, try again in a moment.")
	}
	if !cert.Signed(purpose, msg, sig) {
		return privacy.Member{}, fault.New(fault.Refused, "a signature in the name of %s is not its own", name).
			Fix("Check that every node runs the same, unaltered edged.")
	}
	return cert.Member(), nil
}

// Changed returns a channel that is closed when [Mesh.Peers] or [Mesh.Roster] next
// changes. Take it before looking, or a change may slip in between.
func (m *Mesh) Changed() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.changed
}

func (m *Mesh) notifyLocked() {
	close(m.changed)
	m.changed = make(chan struct{})
}
