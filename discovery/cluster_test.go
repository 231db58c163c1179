package discovery

import (
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

func TestMain(m *testing.M) {
	code := m.Run()
	// A memberlist probe under way at shutdown runs out its interval first.
	leak := goleak.Find()
	for deadline := time.Now().Add(20 * time.Second); leak != nil && time.Now().Before(deadline); {
		leak = goleak.Find()
	}
	if leak != nil {
		panic(leak)
	}
	os.Exit(code)
}

// node is a member's folder and, between start and stop, its running parts.
type node struct {
	*Discovery
	t           *testing.T
	name        string
	dir         string
	config      Config
	listen      string
	advertise   []string
	realNetwork bool // plain sockets, which cannot be muted
	authority   *admission.Authority
	mute        atomic.Bool // drops all that it sends, as a power cut would
}

func found(t *testing.T, name string) *node {
	t.Helper()
	n := &node{t: t, name: name, dir: t.TempDir()}
	if _, err := admission.Init(state.Folder(n.dir), privacy.Member{Name: name}); err != nil {
		t.Fatal(err)
	}
	return n
}

func (n *node) invite(name string) *node {
	n.t.Helper()
	guest := &node{t: n.t, name: name, dir: n.t.TempDir()}
	token, err := n.authority.Invite(pki.Terms{Member: privacy.Member{Name: name}}, 0)
	if err == nil {
		_, err = admission.Join(n.t.Context(), state.Folder(guest.dir), token)
	}
	if err != nil {
		n.t.Fatal(err)
	}
	return guest
}

type mutableConn struct {
	net.PacketConn
	mute *atomic.Bool
}

func (c mutableConn) SetReadBuffer(int) error  { return nil }
func (c mutableConn) SetWriteBuffer(int) error { return nil }

func (c mutableConn) WriteTo(p []byte, to net.Addr) (int, error) {
	if c.mute.Load() {
		return len(p), nil
	}
	return c.PacketConn.WriteTo(p, to)
}

// start runs the node on a new port, with no offer.
func (n *node) start() *node {
	n.t.Helper()
	id, err := state.Folder(n.dir).IdentityFile().Load()
	if err != nil {
		n.t.Fatal(err)
	}
	cfg := mesh.Config{Identity: id, Folder: state.Folder(n.dir), Listen: n.listen, Advertise: n.advertise}
	if !n.realNetwork {
		cfg.NoTCP = true
		cfg.ListenPacket = func(network string, addr *net.UDPAddr) (net.PacketConn, error) {
			conn, err := net.ListenUDP(network, addr)
			return mutableConn{conn, &n.mute}, err
		}
	}
	m := meshtest.Start(n.t, cfg)
	n.authority, err = admission.NewAuthority(state.Folder(n.dir), m, nil)
	if err != nil {
		n.t.Fatal(err)
	}
	n.config.Mesh, n.config.Dir = m, n.dir
	d, err := Start(n.config)
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { d.Close() })
	n.Discovery = d
	return n
}

func (n *node) offer(catalog string) *node {
	n.t.Helper()
	if err := n.SetOffer(Offer{SQL: true, CPUs: 2, Catalog: []byte(catalog)}); err != nil {
		n.t.Fatal(err)
	}
	return n
}

// run starts the node, offers its name as its catalog, and waits until it is ready.
func (n *node) run() *node {
	n.t.Helper()
	return n.start().offer(n.name).settle()
}

func (n *node) settle() *node {
	n.t.Helper()
	if err := n.Settle(n.t.Context()); err != nil {
		n.t.Error(err)
	}
	return n
}

func (n *node) stop() {
	n.t.Helper()
	if err := n.Close(); err != nil {
		n.t.Error(err)
	}
	n.mesh.Close()
}

func (n *node) sees(name string) Node {
	seen, _ := n.Snapshot().Node(name)
	return seen
}

func (n *node) awaitOffer(name, catalog string) {
	n.t.Helper()
	meshtest.Eventually(n.t, n.name+" holds the offer "+catalog, func() bool {
		seen := n.sees(name)
		return string(seen.Offer.Catalog) == catalog && !seen.Stale
	})
}

func (n *node) awaitAlive(name string, alive bool) {
	n.t.Helper()
	meshtest.Eventually(n.t, n.name+" changes its mind about "+name, func() bool { return n.sees(name).Alive == alive })
}

func (n *node) mustHold(name, catalog string, alive bool) {
	n.t.Helper()
	if seen := n.sees(name); string(seen.Offer.Catalog) != catalog || seen.Alive != alive || seen.Stale {
		n.t.Fatalf("%s sees %s as %+v; want %q, alive %v", n.name, name, seen, catalog, alive)
	}
}
