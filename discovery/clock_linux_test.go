package discovery

import (
	"net"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
)

// pacedConn lets a node on the virtual clock, which starts in 2000, talk to nodes on
// the real one. It holds the virtual clock to real time while it waits for a packet.
type pacedConn struct {
	net.PacketConn
	inbox   chan datagram
	stopped atomic.Bool
}

type datagram struct {
	data []byte
	from net.Addr
}

// newPacedConn must be called on the real clock.
func newPacedConn(t *testing.T) *pacedConn {
	c := &pacedConn{PacketConn: blackHole(t), inbox: make(chan datagram, 4096)}
	go func() {
		for buffer := make([]byte, 2048); ; {
			n, from, err := c.PacketConn.ReadFrom(buffer)
			if err != nil {
				return
			}
			select {
			case c.inbox <- datagram{slices.Clone(buffer[:n]), from}:
			default:
			}
		}
	}()
	return c
}

func (c *pacedConn) ReadFrom(p []byte) (int, net.Addr, error) {
	for !c.stopped.Load() {
		select {
		case d := <-c.inbox:
			return copy(p, d.data), d.from, nil
		default:
			_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 1e6}, nil)
			<-time.After(ms)
		}
	}
	return 0, nil, os.ErrDeadlineExceeded
}

func (c *pacedConn) SetReadDeadline(at time.Time) error {
	c.stopped.Store(!at.IsZero())
	return nil
}

func (c *pacedConn) SetReadBuffer(int) error  { return nil }
func (c *pacedConn) SetWriteBuffer(int) error { return nil }

// blackHole is a socket that nobody reads.
func blackHole(t *testing.T) net.PacketConn {
	conn, err := net.ListenPacket("udp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// The board runs in the present, then in 2000, then in the present again. It reaches
// hub by QUIC, and far by the TLS that tunnels share with TCP.
func TestABoardThatBootsYearsInThePastRejoins(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	hub, nowhere := found(t, "hub").run(), []string{blackHole(t).LocalAddr().String()}
	far, pi := hub.invite("far"), hub.invite("pi")
	far.advertise, pi.advertise = nowhere, nowhere
	far.run()
	var heard atomic.Pointer[string]
	far.OnBroadcast(func(_ string, call []byte) { heard.Store(new(string(call))) })
	// takesPart uses only what is safe to share between the two clocks.
	takesPart := func(t *testing.T, d *Discovery, era string) {
		if err := d.SetOffer(Offer{Catalog: []byte(era)}); err != nil {
			t.Fatal(err)
		}
		meshtest.Eventually(t, "it has met both in "+era, func() bool {
			n, _ := d.Snapshot().Node("far")
			return n.Alive && n.Relay == "hub" && d.gossip.members()["far"].alive && string(far.adverts.get("pi").Offer.Catalog) == era
		})
		meshtest.Eventually(t, "its call is heard in "+era, func() bool {
			call := heard.Load()
			return d.Broadcast(t.Context(), []byte(era)) == nil && call != nil && *call == era
		})
	}
	takesPart(t, pi.start().Discovery, "the present")
	pi.stop()

	conn, now := newPacedConn(t), time.Now()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { <-time.After(time.Minute) }) // for the libraries' timers to run out
		id, err := state.Folder(pi.dir).IdentityFile().Load()
		if err != nil {
			t.Fatal(err)
		}
		d, err := Start(Config{Dir: pi.dir, Mesh: meshtest.Start(t, mesh.Config{
			Identity: id, Advertise: nowhere, NoTCP: true,
			ListenPacket: func(string, *net.UDPAddr) (net.PacketConn, error) { return conn, nil },
		})})
		if err != nil {
			t.Fatal(err)
		}
		defer d.Close()
		takesPart(t, d, "the past")
		meshtest.Eventually(t, "it knows how far behind it is", func() bool {
			n, _ := d.Snapshot().Node("hub")
			return (n.ClockOffset - now.Sub(time.Now().Round(0))).Abs() < 5*time.Minute
		})
	})

	takesPart(t, pi.start().Discovery, "the present again")
	meshtest.Eventually(t, "its clock is seen to be right", func() bool {
		n := hub.sees("pi")
		return n.Alive && n.ClockOffset.Abs() < time.Minute
	})
}
