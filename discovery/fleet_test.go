package discovery

import (
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

const whoProtocol = "/test/who/1"

// fleet is boards on a virtual clock, which can lose power, move and be copied.
type fleet struct {
	shaped
	cluster *meshtest.Cluster
	network *shaper.Switch
}

// board is an SD card and, while it has power, its running node.
type board struct {
	*Discovery
	fleet    *fleet
	identity pki.Identity
	dir      string
	host     int
	// label is its offer, and its answer to whoProtocol.
	label string
	// nat has it advertise an address that nobody can reach.
	nat bool
	log logbook
}

type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), text)
}

// inFleet links all hosts at 10 ms and 10 Mbit/s.
func inFleet(t *testing.T, hosts int, test func(*testing.T, *fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{shaped: shaped{t: t, links: shaper.NewLinks(hosts)}, cluster: meshtest.NewCluster()}
		f.network = shaper.NewSwitch(f.links)
		t.Cleanup(func() {
			<-time.After(time.Minute) // for the libraries' timers to run out
			f.network.Close()
		})
		for a := range hosts {
			for b := range a {
				f.set(shapedLink{a, b, Link{10 * ms, 10 * mbit}})
			}
		}
		test(t, f)
	})
}

// boot starts a board on each of the first hosts, and returns once all hold all offers.
// The first is the only one that the others have heard of.
func (f *fleet) boot(count int, behindNAT ...int) (boards []*board) {
	f.t.Helper()
	for i := range count {
		b := &board{fleet: f, identity: f.cluster.Identity(f.t, privacy.Member{Name: site(i)}), dir: f.t.TempDir(), host: i, label: site(i)}
		for _, hidden := range behindNAT {
			b.nat = b.nat || hidden == i
		}
		boards = append(boards, b.on())
		if i > 0 {
			meshtest.Connect(f.t, b.mesh, boards[0].mesh)
		}
	}
	f.within(15*time.Second, "all meet", func() bool { return allMeet(boards...) })
	return boards
}

func allMeet(boards ...*board) bool {
	for _, a := range boards {
		snap := a.Snapshot()
		for _, b := range boards {
			if n, _ := snap.Node(b.self); !n.Alive || string(n.Offer.Catalog) != b.label {
				return false
			}
		}
	}
	return true
}

func (b *board) on() *board {
	f := b.fleet
	f.t.Helper()
	cfg := mesh.Config{
		Identity: b.identity, Folder: state.Folder(b.dir), Listen: netip.AddrPortFrom(shaper.Addr(b.host), 7420).String(), NoTCP: true,
		ListenPacket: func(_ string, at *net.UDPAddr) (net.PacketConn, error) {
			return f.network.Listen(b.host, uint16(at.Port))
		},
	}
	if b.nat {
		cfg.Advertise = []string{"192.0.2.7:7420"}
	}
	m := meshtest.Start(f.t, cfg)
	m.Handle(whoProtocol, func(s *mesh.Stream) { _, _ = io.WriteString(s, b.label) })
	m.Handle(sinkProtocol, serveSink)
	d, err := Start(Config{Mesh: m, Dir: b.dir, Log: slog.New(slog.NewTextHandler(&b.log, nil))})
	if err == nil {
		f.t.Cleanup(func() { d.Close() })
		err = d.SetOffer(Offer{Catalog: []byte(b.label)})
	}
	if err != nil {
		f.t.Fatal(err)
	}
	b.Discovery = d
	if b.host < len(f.nodes) {
		f.nodes[b.host] = d
	} else {
		f.nodes = append(f.nodes, d)
	}
	return b
}

// off cuts the power, so that no peer is told.
func (b *board) off() {
	b.fleet.network.Unplug(b.host)
	b.Close()
	b.mesh.Close()
}

// copyTo returns a board with a copy of the card, which is not yet on.
func (b *board) copyTo(host int, label string) *board {
	t := b.fleet.t
	clone := &board{fleet: b.fleet, identity: b.identity, dir: t.TempDir(), host: host, label: label}
	if err := os.CopyFS(clone.dir, os.DirFS(b.dir)); err != nil {
		t.Fatal(err)
	}
	return clone
}

func (b *board) sees(name string) Node {
	n, _ := b.Snapshot().Node(name)
	return n
}

// who returns the label of the board that answers for a name within a second, if any does.
func (b *board) who(name string) string {
	s, err := b.mesh.Open(b.fleet.t.Context(), name, whoProtocol)
	if err != nil {
		return ""
	}
	defer s.Close()
	_ = s.SetDeadline(time.Now().Add(time.Second))
	label, _ := io.ReadAll(s)
	return string(label)
}

// throughout checks a condition ten times a second.
func (f *fleet) throughout(span time.Duration, what string, condition func() bool) {
	f.t.Helper()
	for start := time.Now(); time.Since(start) < span; <-time.After(100 * ms) {
		if !condition() {
			f.t.Fatalf("after %v it is no longer so that %s", time.Since(start), what)
		}
	}
}

func (f *fleet) isolate(host, hosts int, cut bool) {
	for other := range hosts {
		f.links.SetCut(host, other, cut)
	}
}

func TestANodeThatMovesIsTheSameAndTheHeirToItsAddressIsNot(t *testing.T) {
	inFleet(t, 4, func(t *testing.T, f *fleet) {
		boards := f.boot(3)
		a, mover, heir := boards[0], boards[1], boards[2]
		mover.off()
		heir.off()
		heir.host = 1
		heir.on()
		f.within(5*time.Second, "the heir is found", func() bool { return allMeet(a, heir) && a.who("n2") == "n2" })
		f.throughout(20*time.Second, "nobody answers for the dead node", func() bool { return a.who("n1") == "" })
		if a.sees("n1").Alive {
			t.Error("the dead node is alive")
		}
		mover.host = 3
		mover.on()
		f.within(5*time.Second, "the mover is found by all", func() bool { return allMeet(boards...) && heir.who("n1") == "n1" })
		f.within(25*time.Second, "all are direct", func() bool { return allDirect(boards...) })
	})
}

func allDirect(boards ...*board) bool {
	for _, a := range boards {
		for _, b := range boards {
			if a != b && !a.mesh.Conns.Direct(b.self) {
				return false
			}
		}
	}
	return true
}

func TestBothSidesOfALongPartitionDialAgain(t *testing.T) {
	inFleet(t, 4, func(t *testing.T, f *fleet) {
		// Only the node behind NAT can make its connections, so each side must dial.
		boards := f.boot(4, 3)
		part := func(cut bool) {
			for _, pair := range [][2]int{{0, 2}, {0, 3}, {1, 2}, {1, 3}} {
				f.links.SetCut(pair[0], pair[1], cut)
			}
		}
		part(true)
		<-time.After(30 * time.Minute) // far past the longest of all waits and timeouts
		for _, b := range boards {
			b.label += " later"
			if err := b.SetOffer(Offer{Catalog: []byte(b.label)}); err != nil {
				t.Fatal(err)
			}
		}
		if boards[0].sees("n2").Alive || boards[3].sees("n1").Alive || !boards[0].sees("n1").Alive {
			t.Fatal("the partition does not show")
		}
		part(false)
		f.within(30*time.Second, "all meet again", func() bool { return allMeet(boards...) && allDirect(boards...) })
		f.within(30*time.Second, "gossip has all alive", func() bool { return boards[0].gossip.members()["n3"].alive && boards[2].gossip.members()["n1"].alive })
	})
}

func TestNodesThatStartBeforeTheNetworkMeetWhenItComes(t *testing.T) {
	inFleet(t, 3, func(_ *testing.T, f *fleet) {
		boards := f.boot(3)
		for _, b := range boards {
			b.off()
			f.isolate(b.host, 3, true)
		}
		for _, b := range boards {
			b.on()
		}
		<-time.After(2 * time.Minute)
		for _, b := range boards {
			f.isolate(b.host, 3, false)
		}
		f.within(10*time.Second, "all meet", func() bool { return allMeet(boards...) })
	})
}
