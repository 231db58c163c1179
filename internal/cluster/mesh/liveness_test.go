package mesh_test

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
)

// anyRelay is a mesh.Ranker with no preference.
func anyRelay(_, _ string, among []string) []string { return among }

// gate passes on what is written unless it is shut, and then holds it.
type gate struct {
	io.Writer
	shut *sync.RWMutex
}

func (g gate) Write(p []byte) (int, error) {
	g.shut.RLock()
	defer g.shut.RUnlock()
	return g.Writer.Write(p)
}

// tcpOnly returns an address that leads to another by TCP alone, and stalls while shut is held.
func tcpOnly(t *testing.T, to string, shut *sync.RWMutex) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(gate{to, shut}, from)
		to.Close()
	}
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			if out, err := net.Dial("tcp", to); err == nil {
				go pass(in, out)
				go pass(out, in)
			}
		}
	}()
	return listener.Addr().String()
}

func TestASilentTCPConnectionIsBypassedAndTakenBack(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	cluster := meshtest.NewCluster()
	meshes := cluster.Meshes(t, bob, middle)
	a, b := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, alice)}), meshes[0]
	serveEcho(b)
	var shut sync.RWMutex
	if err := a.Dialer.DialAddr(t.Context(), tcpOnly(t, b.Addrs()[0], &shut)); err != nil {
		t.Fatal(err)
	}
	meshtest.Connect(t, a, meshes[1])
	a.Router.SetRanker(anyRelay)

	shut.Lock()
	reopen := sync.OnceFunc(shut.Unlock)
	defer reopen()
	stalled := open(t, a, "bob", echoProtocol)
	var answered atomic.Bool
	go func() { answered.Store(wire.Write(stalled, "hi") == nil && wire.Read(stalled, new(string)) == nil) }()
	meshtest.Eventually(t, "the relay is used", func() bool { return a.Peers()[0].Relay == "relay" })
	mustEcho(t, open(t, a, "bob", echoProtocol), "alice")

	reopen()
	meshtest.Eventually(t, "the connection is used again, and has lost nothing", func() bool { return a.Conns.Direct("bob") && answered.Load() })
}
