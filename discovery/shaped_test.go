package discovery

import (
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/privacy"
)

const mbit = 1e6 / 8

type shapedLink struct {
	a, b int
	Link
}

var silos = []shapedLink{
	{0, 1, Link{4 * ms, 100 * mbit}}, {0, 2, Link{30 * ms, 20 * mbit}}, {0, 3, Link{20 * ms, 20 * mbit}}, {0, 4, Link{60 * ms, 5 * mbit}},
	{1, 2, Link{10 * ms, 50 * mbit}}, {1, 3, Link{20 * ms, 20 * mbit}}, {1, 4, Link{40 * ms, 10 * mbit}},
	{2, 3, Link{40 * ms, 10 * mbit}}, {2, 4, Link{20 * ms, 10 * mbit}},
	{3, 4, Link{10 * ms, 20 * mbit}},
}

// triangle has a detour from 0 to 2.
var triangle = []shapedLink{{0, 1, Link{10 * ms, 20 * mbit}}, {1, 2, Link{20 * ms, 20 * mbit}}, {0, 2, Link{60 * ms, 5 * mbit}}}

const sinkProtocol = "/test/sink/1"

func serveSink(s *mesh.Stream) {
	_, _ = io.Copy(io.Discard, s)
	_, _ = s.Write([]byte{1})
}

// shaped is real nodes on shaped links. Its tests run on a virtual clock, so their
// times owe nothing to the machine.
type shaped struct {
	t     *testing.T
	links *shaper.Links
	nodes []*Discovery
}

func site(i int) string { return "n" + strconv.Itoa(i) }

func onShapedLinks(t *testing.T, hosts int, layout []shapedLink, test func(*testing.T, *shaped)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &shaped{t: t, links: shaper.NewLinks(hosts)}
		network := shaper.NewSwitch(c.links)
		t.Cleanup(func() {
			<-time.After(time.Minute) // for the libraries' timers to run out
			network.Close()
		})
		c.start(hosts, layout, network.Listen)
		c.within(10*time.Second, "all know every link", func() bool { return c.allKnow(layout...) })
		test(t, c)
	})
}

func (c *shaped) start(hosts int, layout []shapedLink, listen func(host int, port uint16) (net.PacketConn, error)) {
	for _, l := range layout {
		c.set(l)
	}
	cluster := meshtest.NewCluster()
	for i := range hosts {
		m := meshtest.Start(c.t, mesh.Config{
			Identity: cluster.Identity(c.t, privacy.Member{Name: site(i)}),
			Listen:   netip.AddrPortFrom(shaper.Addr(i), 7420).String(), NoTCP: true,
			ListenPacket: func(_ string, addr *net.UDPAddr) (net.PacketConn, error) { return listen(i, uint16(addr.Port)) },
		})
		m.Handle(sinkProtocol, serveSink)
		for _, other := range c.nodes {
			if _, err := m.Trust.Learn(other.mesh.Certificate().Bytes(), other.mesh.Addrs()...); err != nil {
				c.t.Fatal(err)
			}
		}
		d, err := Start(Config{Mesh: m, Dir: c.t.TempDir()})
		if err != nil {
			c.t.Fatal(err)
		}
		c.t.Cleanup(func() { d.Close() })
		c.nodes = append(c.nodes, d)
	}
}

func (c *shaped) set(l shapedLink) {
	c.links.Set(l.a, l.b, shaper.Shape{Delay: l.RTT, Rate: 8 * l.Rate})
}

// allKnow reports whether every node has both ends' own measures of the links, to within a quarter.
func (c *shaped) allKnow(links ...shapedLink) bool {
	for _, d := range c.nodes {
		s := Snapshot{links: d.links.rows()}
		for _, l := range links {
			a, b := site(l.a), site(l.b)
			if !within(s.links[a][b].Rate, l.Rate, 1.25) || !within(s.links[b][a].Rate, l.Rate, 1.25) || (s.Link(a, b).RTT-l.RTT).Abs() > l.RTT/4 {
				return false
			}
		}
	}
	return true
}

func (c *shaped) within(limit time.Duration, what string, condition func() bool) {
	c.t.Helper()
	start := time.Now()
	for !condition() {
		<-time.After(10 * ms)
		if time.Since(start) > limit {
			c.t.Fatalf("after %v it is not so that %s: %v", limit, what, c.nodes[0].links.rows())
		}
	}
	c.t.Logf("%s after %v", what, time.Since(start))
}

// send makes a transfer as a query does, and returns its time.
func (c *shaped) send(from int, to, via string, bytes int) time.Duration {
	c.t.Helper()
	s, err := c.nodes[from].mesh.OpenVia(c.t.Context(), to, via, sinkProtocol)
	if err != nil {
		c.t.Fatal(err)
	}
	defer s.Close()
	start := time.Now()
	_, _ = s.Write(make([]byte, bytes))
	_ = s.CloseWrite()
	if _, err := io.ReadFull(s, make([]byte, 1)); err != nil {
		c.t.Fatal(err)
	}
	elapsed := time.Since(start)
	c.nodes[from].Observe(to, via, int64(bytes), elapsed)
	return elapsed
}

func (c *shaped) traffic() (bytes int64) {
	for a := range c.nodes {
		for b := range c.nodes {
			bytes += c.links.State(a, b).Bytes
		}
	}
	return bytes
}

func TestProbesFindEveryRateAndOpenEveryWindow(t *testing.T) {
	onShapedLinks(t, 5, silos, func(t *testing.T, c *shaped) {
		if bytes := c.traffic(); bytes > 16<<20 {
			t.Errorf("starting took %d bytes", bytes)
		}
		<-time.After(5 * time.Minute) // An idle window stays open.
		for _, l := range silos {
			for from, to := range map[int]int{l.a: l.b, l.b: l.a} {
				if took, ideal := c.send(from, site(to), "", 200e3), l.timeFor(200e3); took > ideal*5/4 {
					t.Errorf("from %d to %d took %v, and could take %v", from, to, took, ideal)
				}
			}
		}
	})
}

// Both ends of a pair come to probe at the same moment.
func TestProbesCopeWithNarrowAndLongLinks(t *testing.T) {
	for _, link := range []Link{{20 * ms, 1 * mbit}, {60 * ms, 20 * mbit}, {30 * ms, 50 * mbit}, {60 * ms, 100 * mbit}} {
		onShapedLinks(t, 2, []shapedLink{{0, 1, link}}, func(t *testing.T, c *shaped) {
			if took, ideal := c.send(1, "n0", "", 100e3), link.timeFor(100e3); took > ideal*5/4 {
				t.Errorf("on %v a first transfer took %v, and could take %v", link, took, ideal)
			}
		})
	}
}

func (l Link) timeFor(bytes float64) time.Duration {
	return l.RTT + time.Duration(bytes/l.Rate*float64(time.Second))
}

func TestADropAndItsEndAreNoticed(t *testing.T) {
	for name, drop := range map[string]struct {
		link    shapedLink
		to, via string
	}{
		"direct":     {triangle[0], "n1", ""},
		"first hop":  {triangle[0], "n2", "n1"},
		"second hop": {triangle[1], "n2", "n1"},
	} {
		t.Run(name, func(t *testing.T) {
			onShapedLinks(t, 3, triangle, func(t *testing.T, c *shaped) {
				route := func() string {
					via, _ := c.nodes[2].Snapshot().Route("n2", "n0", 100e3, nil)
					return via
				}
				slow := drop.link
				slow.Rate /= 10
				c.set(slow)
				for range 2 {
					c.send(0, drop.to, drop.via, 30e3)
				}
				c.within(2*time.Second, "all know of the drop", func() bool { return c.allKnow(slow) })
				if route() != "" {
					t.Error("the detour is still taken")
				}
				<-time.After(time.Minute)
				c.set(drop.link)
				c.within(2*maxRecovery, "all know that it is over", func() bool { return c.allKnow(triangle...) })
				if route() != "n1" {
					t.Error("the detour is not taken again")
				}
			})
		})
	}
}

// There a tenth of the rate delays a transfer by only 22 ms.
func TestADropOnAWideLinkIsNoticedEvenAfterFalseAlarms(t *testing.T) {
	wide := shapedLink{0, 1, Link{4 * ms, 100 * mbit}}
	onShapedLinks(t, 3, []shapedLink{wide, triangle[1], triangle[2]}, func(_ *testing.T, c *shaped) {
		for range 20 {
			c.nodes[0].Observe("n1", "", 30e3, time.Second)
			<-time.After(100 * ms)
		}
		wide.Rate /= 10
		c.set(wide)
		for range 2 {
			c.send(0, "n1", "", 30e3)
		}
		c.within(2*time.Second, "all know", func() bool { return c.allKnow(wide) })
	})
}

func TestFalseAlarmsAreCheapAndChangeNothing(t *testing.T) {
	onShapedLinks(t, 3, triangle, func(t *testing.T, c *shaped) {
		before := c.traffic()
		for range 200 {
			c.nodes[0].Observe("n2", "n1", 20e3, time.Minute)
			<-time.After(100 * ms)
		}
		if bytes := c.traffic() - before; bytes > 700e3 {
			t.Errorf("20 s of alarms about two links cost %d bytes", bytes)
		}
		if !c.allKnow(triangle...) {
			t.Errorf("the estimates became %v", c.nodes[0].links.rows())
		}
	})
}

func TestTransfersThatShareALinkLeaveItsEstimate(t *testing.T) {
	onShapedLinks(t, 3, triangle, func(t *testing.T, c *shaped) {
		var senders sync.WaitGroup
		for range 8 {
			senders.Go(func() {
				for range 10 {
					c.send(0, "n1", "", 100e3)
					if rate := c.nodes[0].links.own("n1").Rate; !within(rate, triangle[0].Rate, 1.25) {
						t.Errorf("the rate became %v", rate)
					}
				}
			})
		}
		senders.Wait()
	})
}

func TestAnIdleClusterIsQuiet(t *testing.T) {
	onShapedLinks(t, 3, triangle, func(t *testing.T, c *shaped) {
		before := c.traffic()
		<-time.After(2 * routineInterval)
		each := float64(c.traffic()-before) / 3 / (2 * routineInterval).Seconds()
		t.Logf("each node sends %.0f bytes a second", each)
		if each > 1000 {
			t.Error("that is too much")
		}
	})
}

func TestAFastTransferRaisesTheEstimate(t *testing.T) {
	onShapedLinks(t, 3, triangle, func(_ *testing.T, c *shaped) {
		fast := triangle[0]
		fast.Rate *= 3
		c.set(fast)
		c.send(0, "n1", "", 500e3)
		c.within(3*time.Second, "all know", func() bool { return c.allKnow(fast) })
	})
}

func TestADetourIsAsFastAsItsLinks(t *testing.T) {
	wide := Link{30 * ms, 100 * mbit}
	onShapedLinks(t, 3, []shapedLink{{0, 1, wide}, {1, 2, wide}, triangle[2]}, func(t *testing.T, c *shaped) {
		c.send(0, "n2", "n1", 4e6)
		if took := c.send(0, "n2", "n1", 100); took > 61*ms {
			t.Errorf("a round trip took %v", took)
		}
		if took := c.send(0, "n2", "n1", 12.5e6); took > 1250*ms {
			t.Errorf("a second's worth took %v", took)
		}
	})
}
