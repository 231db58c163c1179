package mesh_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/relay"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/privacy"
)

var middle = privacy.Member{Name: "relay"}

func openVia(t *testing.T, from *mesh.Mesh, to, proto string) *mesh.Stream {
	t.Helper()
	s, err := from.OpenVia(t.Context(), to, "relay", proto)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	_ = s.SetDeadline(time.Now().Add(time.Minute))
	return s
}

func wantBroken(t *testing.T, err error) {
	t.Helper()
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want a broken stream", err)
	}
}

// line is alice and bob, who are connected only to the relay.
type line struct {
	cluster *meshtest.Cluster
	configs map[string]mesh.Config
	cables  map[string]*cable
	nodes   map[string]*mesh.Mesh
}

func newLine(t *testing.T) *line {
	l := &line{meshtest.NewCluster(), map[string]mesh.Config{}, map[string]*cable{}, map[string]*mesh.Mesh{}}
	for _, member := range []privacy.Member{alice, bob, middle} {
		l.configs[member.Name] = mesh.Config{Identity: l.cluster.Identity(t, member), NoTCP: true}
		l.start(t, member.Name)
	}
	return l
}

// start runs a node, or runs it anew, and connects it.
func (l *line) start(t *testing.T, name string) {
	cfg := l.configs[name]
	l.cables[name] = new(cable)
	cfg.ListenPacket = l.cables[name].listen
	m := meshtest.Start(t, cfg)
	serveEcho(m)
	l.nodes[name] = m
	for other, node := range l.nodes {
		if (name == "relay") != (other == "relay") {
			meshtest.Connect(t, m, node)
		}
	}
	if name == "alice" && l.nodes["bob"] != nil || name == "bob" {
		if _, err := l.nodes["alice"].Trust.Learn(l.nodes["bob"].Certificate().Bytes()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOneTunnelServesBothEnds(t *testing.T) {
	l := newLine(t)
	a, b := l.nodes["alice"], l.nodes["bob"]
	if a.Warm("bob", "relay") {
		t.Error("warm before its first use")
	}
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { a.Warm("bob", "relay") })
	}
	all.Wait()
	meshtest.Eventually(t, "the tunnel is up", func() bool { return a.Warm("bob", "relay") })
	if !b.Warm("alice", "relay") {
		t.Error("the far end cannot use it")
	}
	mustEcho(t, openVia(t, a, "bob", echoProtocol), "alice")
	s := openVia(t, b, "alice", echoProtocol)
	mustEcho(t, s, "bob")
	if !reflect.DeepEqual(s.Peer(), alice) || s.Via() != "relay" || a.Tunnels() != 1 || b.Tunnels() != 1 || a.Conns.Direct("bob") {
		t.Errorf("%v through %q, with %d and %d tunnels", s.Peer(), s.Via(), a.Tunnels(), b.Tunnels())
	}
}

func TestADetourEndsAsADirectStreamDoes(t *testing.T) {
	meshes := meshtest.New(t, alice, bob, middle)
	a, b := meshes[0], meshes[1]
	data := make([]byte, 5<<20)
	rand.Read(data)
	b.Handle("/test/copy/1", func(s *mesh.Stream) { _, _ = io.Copy(s, s) })
	b.Handle("/test/brief/1", func(s *mesh.Stream) { _, _ = s.Write([]byte("bye")) })
	b.Handle("/test/reset/1", func(s *mesh.Stream) { _ = s.Reset() })
	for _, via := range []string{"", "relay"} {
		t.Run("via="+via, func(t *testing.T) {
			open := func(proto string) *mesh.Stream {
				s, err := a.OpenVia(t.Context(), "bob", via, proto)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { s.Close() })
				_ = s.SetDeadline(time.Now().Add(time.Minute))
				return s
			}
			copied := open("/test/copy/1")
			go func() {
				_, _ = copied.Write(data)
				_ = copied.CloseWrite()
			}()
			if got, err := io.ReadAll(copied); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%d bytes came back, and %v", len(got), err)
			}

			s := open("/test/brief/1")
			_, err := s.Write(data)
			wantBroken(t, err)
			if got, err := io.ReadAll(s); err != nil || string(got) != "bye" {
				t.Errorf("a handler that returned left %q, %v", got, err)
			}

			_, err = io.ReadAll(open("/test/reset/1"))
			wantBroken(t, err)
			_, err = io.ReadAll(open("/test/unknown/1"))
			wantFault(t, err, fault.Unreachable, "bob does not serve")

			s = open("/test/copy/1")
			_, _ = s.Write([]byte{1})
			_, _ = s.Read(make([]byte, 1))
			_ = s.SetReadDeadline(time.Now())
			if _, err := s.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("past the deadline: %v", err)
			}
		})
	}
}

func TestAWarmDetourNeedsNoAnswer(t *testing.T) {
	l := newLine(t)
	got := make(chan []byte, 1)
	l.nodes["bob"].Handle("/test/sink/1", func(s *mesh.Stream) {
		data, _ := io.ReadAll(s)
		got <- data
	})
	mustEcho(t, openVia(t, l.nodes["alice"], "bob", echoProtocol), "alice")
	l.cables["bob"].cut.Store(true)
	s := openVia(t, l.nodes["alice"], "bob", "/test/sink/1")
	if _, err := s.Write([]byte("request")); err != nil {
		t.Fatal(err)
	}
	s.Close()
	if data := <-got; string(data) != "request" {
		t.Errorf("%q arrived", data)
	}
}

func TestADeadPathFailsItsStreamsAndIsMadeAnew(t *testing.T) {
	testenv.Long(t)
	for _, victim := range []string{"relay", "bob"} {
		for _, how := range []string{"stops", "loses power"} {
			t.Run(victim+" "+how, func(t *testing.T) {
				t.Parallel()
				l := newLine(t)
				s := openVia(t, l.nodes["alice"], "bob", echoProtocol)
				mustEcho(t, s, "alice")
				l.cables[victim].cut.Store(how == "loses power")
				l.nodes[victim].Close()
				// Sooner than QUIC's own timeout.
				_ = s.SetDeadline(time.Now().Add(25 * time.Second))
				_, err := io.ReadAll(s)
				wantBroken(t, err)
				l.start(t, victim)
				mustEcho(t, openVia(t, l.nodes["alice"], "bob", echoProtocol), "alice")
			})
		}
	}
}

func TestAQuietStreamOutlivesTheHeartbeatsTimeout(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	l := newLine(t)
	s := openVia(t, l.nodes["alice"], "bob", echoProtocol)
	mustEcho(t, s, "alice")
	_ = s.SetReadDeadline(time.Now().Add(relay.Heartbeat.Timeout + 2*relay.Heartbeat.Interval))
	if _, err := s.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
	_ = s.SetReadDeadline(time.Time{})
	mustEcho(t, s, "alice")
}

func TestAnIdleTunnelIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, network := meshtest.NewCluster(), shaper.NewSwitch(shaper.NewLinks(3))
		t.Cleanup(func() {
			<-time.After(time.Minute) // for the libraries' timers to run out
			network.Close()
		})
		start := func(host int, member privacy.Member) *mesh.Mesh {
			return meshtest.Start(t, mesh.Config{
				Identity: cluster.Identity(t, member), Listen: netip.AddrPortFrom(shaper.Addr(host), 7420).String(), NoTCP: true,
				ListenPacket: func(string, *net.UDPAddr) (net.PacketConn, error) { return network.Listen(host, 7420) },
			})
		}
		a, b, r := start(0, alice), start(1, bob), start(2, middle)
		serveEcho(b)
		meshtest.Connect(t, a, r)
		meshtest.Connect(t, b, r)
		if _, err := a.Trust.Learn(b.Certificate().Bytes()); err != nil {
			t.Fatal(err)
		}
		meshtest.Eventually(t, "the tunnel is up", func() bool { return a.Warm("bob", "relay") })
		<-time.After(10 * time.Minute)
		if a.Tunnels() != 1 {
			t.Error("it was closed early")
		}
		meshtest.Eventually(t, "all forget it", func() bool { return a.Tunnels()+b.Tunnels()+r.Relayed() == 0 })
		mustEcho(t, openVia(t, a, "bob", echoProtocol), "alice")
	})
}

func TestANewCertificateEndsItsHoldersTunnels(t *testing.T) {
	l := newLine(t)
	s := openVia(t, l.nodes["alice"], "bob", echoProtocol)
	mustEcho(t, s, "alice")
	if _, err := l.nodes["alice"].Trust.Learn(l.cluster.Identity(t, bob).Certificate.Bytes()); err != nil {
		t.Fatal(err)
	}
	_, err := io.ReadAll(s)
	wantBroken(t, err)
	_, err = l.nodes["alice"].OpenVia(t.Context(), "bob", "relay", echoProtocol)
	wantFault(t, err, fault.Unreachable, "another node answers in its place")
}

func TestImpossibleDetoursAreNamed(t *testing.T) {
	l := newLine(t)
	a := l.nodes["alice"]
	if _, err := a.Trust.Learn(l.cluster.Identity(t, privacy.Member{Name: "carol"}).Certificate.Bytes()); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"nobody", "relay", "no member has that name"},
		{"bob", "nobody", "no member has that name"},
		{"bob", "bob", "three different nodes"},
		{"bob", "alice", "three different nodes"},
		{"alice", "relay", "three different nodes"},
		{"carol", "relay", "the relay cannot reach it"},
		{"bob", "carol", "no address"},
	} {
		_, err := a.OpenVia(t.Context(), c[0], c[1], echoProtocol)
		wantFault(t, err, fault.Unreachable, c[2])
		if a.Warm(c[0], c[1]) {
			t.Errorf("%s through %s is warm", c[0], c[1])
		}
	}
}
