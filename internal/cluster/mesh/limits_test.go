package mesh

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

// accepted counts how many of 1,000 callers the limits let in, from so many addresses.
// It opens no socket. Each stays connected until the test ends, if stay is set.
func accepted(t *testing.T, limits network.ResourceManager, addresses int, stay bool) (count int) {
	for i := range 1000 {
		from := ma.StringCast(fmt.Sprintf("/ip4/192.0.2.%d/udp/7420/quic-v1", 1+i%addresses))
		conn, err := limits.OpenConnection(network.DirInbound, false, from)
		if err != nil {
			continue
		}
		if conn.SetPeer(peer.ID(fmt.Sprint(i))) == nil {
			count++
		}
		if stay {
			t.Cleanup(conn.Done)
		} else {
			conn.Done()
		}
	}
	return count
}

func withLimits(t *testing.T, test func(*testing.T, network.ResourceManager)) {
	synctest.Test(t, func(t *testing.T) {
		limits, err := newResourceManager()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { limits.Close() })
		test(t, limits)
	})
}

func TestConnectionsAreLimited(t *testing.T) {
	for addresses, want := range map[int]int{1: 128, 10: 384} {
		withLimits(t, func(t *testing.T, limits network.ResourceManager) {
			if got := accepted(t, limits, addresses, true); got != want {
				t.Errorf("%d addresses hold %d connections, want %d", addresses, got, want)
			}
		})
	}
}

func TestNewConnectionsFromOneAddressArePaced(t *testing.T) {
	withLimits(t, func(t *testing.T, limits network.ResourceManager) {
		burst := accepted(t, limits, 1, false)
		<-time.After(time.Second) // on the virtual clock
		if later := accepted(t, limits, 1, false); burst != 256 || later != 20 {
			t.Errorf("it takes %d at once, and %d a second later", burst, later)
		}
	})
}
