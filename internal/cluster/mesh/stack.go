package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	blankhost "github.com/libp2p/go-libp2p/p2p/host/blank"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	p2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	p2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/quic-go/quic-go"

	"github.com/edged/edged/internal/cluster/pki"
)

// tcpDelay is QUIC's head start. It covers one lost packet, so that a lossy link
// does not end up on TCP, where a connection stays until it ends.
const tcpDelay = 400 * time.Millisecond

// stack is libp2p with no protocols on it: a swarm and its two transports.
type stack struct {
	swarm *swarm.Swarm
	bus   event.Bus
	tls   sec.SecureTransport // for TCP and for tunnels
	noTCP bool
	close func() error
}

// newStack builds a stack that will listen on ip, if on anything.
func newStack(cfg Config, ip netip.Addr) (_ *stack, err error) {
	var parts []io.Closer
	st := &stack{bus: eventbus.NewBus(), noTCP: cfg.NoTCP}
	st.close = sync.OnceValue(func() (err error) {
		for _, part := range slices.Backward(parts) {
			err = errors.Join(err, part.Close())
		}
		return err
	})
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start libp2p: %w", err), st.close())
		}
	}()

	key, err := crypto.UnmarshalEd25519PrivateKey(cfg.Identity.Key.Ed25519())
	if err != nil {
		return nil, err
	}
	id, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return nil, err
	}
	store, err := pstoremem.NewPeerstore()
	if err != nil {
		return nil, err
	}
	parts = append(parts, store)
	if err := errors.Join(store.AddPrivKey(id, key), store.AddPubKey(id, key.GetPublic())); err != nil {
		return nil, err
	}
	limits, err := newResourceManager()
	if err != nil {
		return nil, err
	}
	parts = append(parts, limits)
	sockets, err := newQUICSockets(cfg, ip, limits)
	if err != nil {
		return nil, err
	}
	parts = append(parts, sockets)
	// Black-hole detection is off: redialling a node that is down would trip it.
	st.swarm, err = swarm.NewSwarm(id, store, st.bus,
		swarm.WithResourceManager(limits), swarm.WithDialRanker(quicFirst),
		swarm.WithDialTimeout(dialTimeout), swarm.WithDialTimeoutLocal(dialTimeout),
		swarm.WithUDPBlackHoleSuccessCounter(nil), swarm.WithIPv6BlackHoleSuccessCounter(nil))
	if err != nil {
		return nil, err
	}
	parts = append(parts, st.swarm)
	overQUIC, err := p2pquic.NewTransport(key, sockets, nil, nil, limits, p2pquic.WithTLSIdentityOption(validAtAnyDate()))
	if err != nil {
		return nil, err
	}
	if err := st.swarm.AddTransport(overQUIC); err != nil {
		return nil, err
	}
	return st, st.addTCP(key, limits)
}

func (st *stack) id() peer.ID { return st.swarm.LocalPeer() }

// blankHost returns a host that runs no service of its own.
func (st *stack) blankHost() (*blankhost.BlankHost, error) {
	blank := blankhost.NewBlankHost(st.swarm, blankhost.WithEventBus(st.bus))
	if blank == nil {
		return nil, errors.New("start libp2p: no host")
	}
	return blank, nil
}

func newQUICSockets(cfg Config, ip netip.Addr, limits network.ResourceManager) (*quicreuse.ConnManager, error) {
	opts := []quicreuse.Option{
		quicreuse.VerifySourceAddress(limits.VerifySourceAddress),
		// Count a connection against the limits before its handshake, not after.
		quicreuse.ConnContext(func(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
			addr, err := quicreuse.ToQuicMultiaddr(client.RemoteAddr, quic.Version1)
			if err != nil {
				return ctx, err
			}
			scope, err := limits.OpenConnection(network.DirInbound, false, addr)
			if err != nil {
				return ctx, err
			}
			context.AfterFunc(ctx, scope.Done)
			return network.WithConnManagementScope(ctx, scope), nil
		}),
	}
	if cfg.ListenPacket != nil {
		opts = append(opts, quicreuse.OverrideListenUDP(cfg.ListenPacket),
			quicreuse.OverrideSourceIPSelector(func() (quicreuse.SourceIPSelector, error) { return fixedSource(ip), nil }))
	}
	// The reset key outlives a restart, so the node can tell peers at their first
	// packet that an old connection is gone.
	return quicreuse.NewConnManager(cfg.Identity.Key.Derive("quic reset"), cfg.Identity.Key.Derive("quic token"), opts...)
}

// fixedSource makes dials leave by the listening socket, whatever the kernel's routes say.
type fixedSource netip.Addr

func (s fixedSource) PreferredSourceIPForDestination(*net.UDPAddr) (net.IP, error) {
	return netip.Addr(s).AsSlice(), nil
}

func (st *stack) addTCP(key crypto.PrivKey, limits network.ResourceManager) error {
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: yamux.DefaultTransport}}
	identity, err := p2ptls.NewIdentity(key, validAtAnyDate())
	if err != nil {
		return err
	}
	st.tls = security{identity, st.swarm.LocalPeer()}
	up, err := upgrader.New([]sec.SecureTransport{st.tls}, muxers, nil, limits, nil)
	if err != nil {
		return err
	}
	// With SO_REUSEPORT a second daemon could share the port and take half the calls.
	overTCP, err := tcp.NewTCPTransport(up, limits, nil, tcp.DisableReuseport())
	if err != nil {
		return err
	}
	return st.swarm.AddTransport(overTCP)
}

func quicFirst(addrs []ma.Multiaddr) []network.AddrDelay {
	ranked := make([]network.AddrDelay, len(addrs))
	for i, addr := range addrs {
		ranked[i].Addr = addr
		if !isQUIC(addr) {
			ranked[i].Delay = tcpDelay
		}
	}
	return ranked
}

// dial returns a connection to id, not yet admitted. It skips the swarm's
// backoff, which would shun a restarted node for up to five minutes.
func (st *stack) dial(ctx context.Context, id peer.ID, addrs []string) (network.Conn, error) {
	targets, err := st.resolve(ctx, addrs)
	if err != nil {
		return nil, err
	}
	st.swarm.Peerstore().AddAddrs(id, targets, dialTimeout)
	// WithForceDirectDial would skip it too, but panics if the swarm closes meanwhile.
	st.swarm.Backoff().Clear(id)
	conn, err := st.swarm.DialPeer(ctx, id)
	if err != nil {
		return nil, dialError{addrs, err}
	}
	return conn, nil
}

// identify learns whose key answers at an address. libp2p dials only a known key,
// so this asks for one that nobody has, and reads the real one from the refusal.
func (st *stack) identify(ctx context.Context, addr string) (peer.ID, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nobody, err := peerID(pki.PublicKey{})
	if err != nil {
		return "", err
	}
	targets, err := st.resolve(ctx, []string{addr})
	if err != nil {
		return "", err
	}
	refusals := make(chan error, len(targets))
	for _, target := range targets {
		transport := st.swarm.TransportForDialing(target)
		if transport == nil { // as after Close
			refusals <- errClosed
			continue
		}
		go func() {
			conn, err := transport.Dial(ctx, target, nobody)
			if err == nil {
				conn.Close()
				err = errNotAccepted
			}
			refusals <- err
		}()
	}
	for range targets {
		refusal := <-refusals
		if mismatch, ok := errors.AsType[sec.ErrPeerIDMismatch](refusal); ok {
			return mismatch.Actual, nil
		}
		err = errors.Join(err, refusal)
	}
	return "", dialError{[]string{addr}, err}
}

func peerID(key pki.PublicKey) (peer.ID, error) {
	public, err := crypto.UnmarshalEd25519PublicKey(key[:])
	if err != nil {
		return "", err
	}
	return peer.IDFromPublicKey(public)
}
