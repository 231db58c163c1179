package mesh_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/privacy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const echoProtocol = "/test/echo/1"

var (
	alice = privacy.Member{Name: "alice", Level: 3, Tags: []string{"clinic"}}
	bob   = privacy.Member{Name: "bob"}
)

// serveEcho answers each frame with the sender's name and the frame's text.
func serveEcho(m *mesh.Mesh) {
	m.Handle(echoProtocol, func(s *mesh.Stream) {
		var text string
		for wire.Read(s, &text) == nil {
			if text == "panic" {
				panic(text)
			}
			if wire.Write(s, s.Peer().Name+": "+text) != nil {
				return
			}
		}
	})
}

func open(t *testing.T, from *mesh.Mesh, to, proto string) *mesh.Stream {
	t.Helper()
	s, err := from.Open(t.Context(), to, proto)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	_ = s.SetDeadline(time.Now().Add(20 * time.Second))
	return s
}

func mustEcho(t *testing.T, s *mesh.Stream, from string) {
	t.Helper()
	var got string
	if err := errors.Join(wire.Write(s, "hi"), wire.Read(s, &got)); err != nil || got != from+": hi" {
		t.Fatalf("echo gave %q, %v", got, err)
	}
}

func wantFault(t *testing.T, err error, kind fault.Kind, text string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", text)
	}
	if f := fault.From(err); f.Kind != kind || !strings.Contains(f.Cause, text) || f.Remedy == "" {
		t.Fatalf("got kind %d, %q; want kind %d, %q and a remedy", f.Kind, err, kind, text)
	}
}

// cable is a UDP socket whose outgoing packets can be made to vanish.
type cable struct{ cut atomic.Bool }

type cableConn struct {
	net.PacketConn
	cable *cable
}

func (c *cable) listen(network string, addr *net.UDPAddr) (net.PacketConn, error) {
	conn, err := net.ListenUDP(network, addr)
	return cableConn{conn, c}, err
}

func (c cableConn) SetReadBuffer(int) error  { return nil }
func (c cableConn) SetWriteBuffer(int) error { return nil }

func (c cableConn) WriteTo(p []byte, to net.Addr) (int, error) {
	if c.cable.cut.Load() {
		return len(p), nil
	}
	return c.PacketConn.WriteTo(p, to)
}

func transports(m *mesh.Mesh) (names []string) {
	for _, conn := range m.Host.Network().Conns() {
		names = append(names, conn.ConnState().Transport)
	}
	return names
}

func TestStreamsCarryThePeersCertificate(t *testing.T) {
	meshes := meshtest.New(t, alice, bob)
	a, b := meshes[0], meshes[1]
	serveEcho(a)
	serveEcho(b)
	s := open(t, b, "alice", echoProtocol)
	mustEcho(t, s, "bob")
	mustEcho(t, open(t, a, "bob", echoProtocol), "alice")
	if known, _ := b.Member("alice"); !reflect.DeepEqual(s.Peer(), alice) || !reflect.DeepEqual(known, alice) {
		t.Errorf("the stream says %v and the roster %v", s.Peer(), known)
	}
	if err := s.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if err := wire.Read(s, new(string)); !errors.Is(err, io.EOF) {
		t.Errorf("after the handler returned: %v", err)
	}
}

func TestWarmOpenNeedsNoAnswer(t *testing.T) {
	cluster, link := meshtest.NewCluster(), new(cable)
	a := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice), ListenPacket: link.listen, NoTCP: true})
	b := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, bob)})
	got := make(chan []byte, 1)
	a.Handle("/test/sink/1", func(s *mesh.Stream) {
		data, _ := io.ReadAll(s)
		got <- data
	})
	serveEcho(a)
	meshtest.Connect(t, b, a)
	mustEcho(t, open(t, b, "alice", echoProtocol), "bob")

	link.cut.Store(true)
	s := open(t, b, "alice", "/test/sink/1")
	if _, err := s.Write([]byte("request")); err != nil {
		t.Fatal(err)
	}
	s.Close()
	if data := <-got; string(data) != "request" {
		t.Errorf("%q arrived", data)
	}
}

func TestABadStreamEndsAlone(t *testing.T) {
	meshes := meshtest.New(t, alice, bob)
	serveEcho(meshes[0])
	bystander := open(t, meshes[1], "alice", echoProtocol)
	deep := append(bytes.Repeat([]byte{0x91}, 1<<20), 0xc0)
	for name, frame := range map[string][]byte{
		"oversize": binary.BigEndian.AppendUint32(nil, wire.MaxFrame+1),
		"too deep": append(binary.BigEndian.AppendUint32(nil, uint32(len(deep))), deep...),
		"panic":    []byte("\x00\x00\x00\x06\xa5panic"),
	} {
		s := open(t, meshes[1], "alice", echoProtocol)
		_, _ = s.Write(frame)
		err := wire.Read(s, new(string))
		if !errors.Is(err, io.EOF) != (name == "panic") || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: the stream ended with %v", name, err)
		}
		mustEcho(t, bystander, "bob")
	}
}

func TestAProtocolHasOneHandler(t *testing.T) {
	m := meshtest.New(t, alice)[0]
	serveEcho(m)
	m.Unhandle(echoProtocol)
	serveEcho(m)
	defer func() {
		if text, _ := recover().(string); !strings.Contains(text, echoProtocol) {
			t.Errorf("a second handler gave the panic %q", text)
		}
	}()
	serveEcho(m)
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	meshes := meshtest.New(t, alice, bob)
	a, b := meshes[0], meshes[1]
	_, err := a.Open(t.Context(), "carol", echoProtocol)
	wantFault(t, err, fault.Unreachable, "no member has that name")
	wantFault(t, wire.Read(open(t, a, "bob", echoProtocol), new(string)), fault.Unreachable, "bob does not serve "+echoProtocol)

	b.Close()
	meshtest.Eventually(t, "bob is disconnected", func() bool { return a.Peers()[0].Connection == 0 })
	_, err = a.Open(t.Context(), "bob", echoProtocol)
	wantFault(t, err, fault.Unreachable, "bob is unreachable")
}

func TestTCPFallback(t *testing.T) {
	t.Parallel()
	cluster, blocked := meshtest.NewCluster(), new(cable)
	blocked.cut.Store(true)
	a := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice), ListenPacket: blocked.listen})
	b := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, bob)})
	serveEcho(a)
	if err := b.Dialer.DialAddr(t.Context(), a.Addrs()[0]); err != nil {
		t.Fatal(err)
	}
	s := open(t, b, "alice", echoProtocol)
	mustEcho(t, s, "bob")
	if got := transports(b); !reflect.DeepEqual(got, []string{"tcp"}) {
		t.Errorf("connected over %v", got)
	}
	a.Close()
	if err := wire.Read(s, new(string)); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("a lost connection reads as %v", err)
	}
}

func TestRestartOnANewAddressSupplantsTheDeadConnection(t *testing.T) {
	cluster, power := meshtest.NewCluster(), new(cable)
	id := cluster.Identity(t, bob)
	a := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice)})
	old := meshtest.Start(t, mesh.Config{Identity: id, ListenPacket: power.listen, NoTCP: true})
	serveEcho(old)
	if err := old.Dialer.DialAddr(t.Context(), a.Addrs()[0]); err != nil {
		t.Fatal(err)
	}
	stranded := open(t, a, "bob", echoProtocol)
	mustEcho(t, stranded, "alice")
	power.cut.Store(true)

	again := meshtest.Start(t, mesh.Config{Identity: id})
	serveEcho(again)
	meshtest.Connect(t, again, a)
	mustEcho(t, open(t, a, "bob", echoProtocol), "alice")
	if err := wire.Read(stranded, new(string)); err == nil || errors.Is(err, io.EOF) || strings.Contains(err.Error(), "deadline") {
		t.Errorf("the stranded stream ended with %v", err)
	}
	if got := a.Peers()[0].Addrs; !reflect.DeepEqual(got, again.Addrs()) {
		t.Errorf("bob is remembered at %v, not %v", got, again.Addrs())
	}
}

func TestTheHeirToAnAddressIsNotItsOldOwner(t *testing.T) {
	cluster := meshtest.NewCluster()
	a := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice)})
	heir := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, privacy.Member{Name: "heir"})})
	if _, err := a.Trust.Learn(cluster.Identity(t, bob).Certificate.Bytes(), heir.Addrs()...); err != nil {
		t.Fatal(err)
	}
	wantFault(t, a.Router.Connect(t.Context(), "bob"), fault.Unreachable, "another node answers")
}

func TestSignatures(t *testing.T) {
	meshes := meshtest.New(t, alice, bob)
	msg := []byte("id")
	sig := meshes[0].Sign("query", msg)
	for _, m := range meshes {
		if got, err := m.Verify("alice", "query", msg, sig); err != nil || !reflect.DeepEqual(got, alice) {
			t.Errorf("got %v, %v", got, err)
		}
	}
	_, err := meshes[1].Verify("bob", "query", msg, sig)
	wantFault(t, err, fault.Refused, "not its own")
	_, err = meshes[1].Verify("alice", "advert", msg, sig)
	wantFault(t, err, fault.Refused, "not its own")
	_, err = meshes[1].Verify("carol", "query", msg, sig)
	wantFault(t, err, fault.Refused, "knows no member")
}

func TestListenErrors(t *testing.T) {
	id := meshtest.NewCluster().Identity(t, alice)
	first := meshtest.Start(t, mesh.Config{Identity: id})
	_, err := mesh.New(mesh.Config{Identity: id, Listen: first.Addrs()[0]})
	wantFault(t, err, fault.Failed, "already in use")
	_, err = mesh.New(mesh.Config{Identity: id, Listen: "7420"})
	wantFault(t, err, fault.Invalid, "cannot listen")
	_, err = mesh.New(mesh.Config{Identity: id, Listen: "127.0.0.1:0", Advertise: []string{"0.0.0.0:7420"}})
	wantFault(t, err, fault.Invalid, "not an address")
}

func TestAClosedMeshFailsToDial(t *testing.T) {
	meshes := meshtest.New(t, alice, bob)
	a, b := meshes[0], meshes[1]
	a.Close()
	wantFault(t, a.Dialer.DialAddr(t.Context(), b.Addrs()[0]), fault.Unreachable, "unreachable")
	_, err := a.Open(t.Context(), "bob", echoProtocol)
	wantFault(t, err, fault.Unreachable, "unreachable")
}
