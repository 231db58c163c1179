package discovery

import (
	"flag"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/base/shaper"
)

var measureFifty = flag.Bool("fifty", false, "measure 50 nodes, which takes minutes of CPU")

// This is a benchmark, but only a test can have the virtual clock, on which 50 nodes
// do not wait for each other's turn at the CPU.
func TestFiftyNodesIdle(t *testing.T) {
	if !*measureFifty {
		t.Skip("it runs only with -fifty")
	}
	const nodes, firstProbes, watched = 50, 12 * time.Minute, 2 * time.Minute
	synctest.Test(t, func(t *testing.T) {
		c := &shaped{t: t, links: shaper.NewLinks(nodes)}
		network := shaper.NewSwitch(c.links)
		t.Cleanup(func() {
			<-time.After(time.Minute) // for the libraries' timers to run out
			network.Close()
		})
		var layout []shapedLink
		for a := range nodes {
			for b := range a {
				layout = append(layout, shapedLink{a, b, Link{10 * ms, 2 * mbit}})
			}
		}
		c.start(nodes, layout, network.Listen)
		for _, d := range c.nodes {
			if err := d.SetOffer(Offer{CPUs: 1}); err != nil {
				t.Fatal(err)
			}
		}
		c.within(time.Minute, "all are connected and hold all adverts", func() bool {
			for _, d := range c.nodes {
				if countConnected(d.mesh.Peers()) < nodes-1 || len(d.adverts.all()) < nodes {
					return false
				}
			}
			return true
		})
		<-time.After(firstProbes)
		before := c.traffic()
		<-time.After(watched)
		t.Logf("each node sends %.0f bytes a second", float64(c.traffic()-before)/nodes/watched.Seconds())
	})
}
