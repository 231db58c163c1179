//go:build cgo

package coordinator_test

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/privacy"
)

// Each node is told only of the first. The clock is virtual, since on a busy machine
// 2,450 handshakes in one process keep each other from ending in time.
func TestFiftyNodesConvergeAndAnswer(t *testing.T) {
	testenv.Long(t)
	const nodes = 50
	// The codecs make their channels at their first use, and later tests could not use any made on the virtual clock.
	packed, err := wire.Pack(nodes)
	must(t, err)
	must(t, wire.Unpack(packed, new(int)))
	synctest.Test(t, func(t *testing.T) {
		network := shaper.NewSwitch(shaper.NewLinks(nodes))
		t.Cleanup(func() {
			<-time.After(time.Minute) // for the libraries' timers to run out
			network.Close()
		})
		members := meshtest.NewCluster()
		var all []*node
		for i := range nodes {
			m := meshtest.Start(t, mesh.Config{
				Identity: members.Identity(t, privacy.Member{Name: fmt.Sprint("n", i+1)}),
				Listen:   netip.AddrPortFrom(shaper.Addr(i), 7420).String(), NoTCP: true,
				ListenPacket: func(_ string, at *net.UDPAddr) (net.PacketConn, error) { return network.Listen(i, uint16(at.Port)) },
			})
			all = append(all, startNode(t, m, t.TempDir()))
			all[i].csv("t", fmt.Sprintf("n\n%d\n", i+1))
		}
		for _, n := range all[1:] {
			_, err := n.mesh.Trust.Learn(all[0].mesh.Certificate().Bytes(), all[0].mesh.Addrs()...)
			must(t, err)
		}
		converged := func() bool {
			for _, n := range all {
				met := 0
				for _, seen := range n.discovery.Snapshot().Nodes {
					if seen.Alive && !seen.Stale {
						met++
					}
				}
				if met < nodes {
					return false
				}
			}
			return true
		}
		for start := time.Now(); !converged(); <-time.After(100 * time.Millisecond) {
			if time.Since(start) > time.Minute {
				t.Fatal("they have not converged")
			}
		}
		all[nodes/2].gives("SELECT count(*), count(DISTINCT _node), sum(n) FROM t", "50,50,1275")
	})
}
