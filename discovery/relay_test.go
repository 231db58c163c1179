package discovery

import (
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
)

// relayed reports whether a and b reach each other through via.
func relayed(a, b *board, via string) bool {
	there, back := a.sees(b.self), b.sees(a.self)
	return there.Alive && back.Alive && there.Relay == via && back.Relay == via && a.who(b.self) == b.label && b.who(a.self) == a.label
}

// allCost reports whether every node has the link between two, in both directions, to within a quarter.
func allCost(boards []*board, a, b string, want Link) bool {
	for _, n := range boards {
		snap := n.Snapshot()
		for _, got := range []Link{snap.Link(a, b), snap.Link(b, a)} {
			if !within(got.Rate, want.Rate, 1.25) || !within(got.RTT.Seconds(), want.RTT.Seconds(), 1.25) {
				return false
			}
		}
	}
	return true
}

func TestTheBestRelayServesUntilItDiesOrARouteAppears(t *testing.T) {
	inFleet(t, 4, func(t *testing.T, f *fleet) {
		f.links.SetCut(2, 3, true)
		f.set(shapedLink{0, 2, Link{60 * ms, 2 * mbit}})
		f.set(shapedLink{1, 2, Link{20 * ms, 20 * mbit}})
		boards := f.boot(4)
		a, b := boards[2], boards[3]
		near, far := Link{30 * ms, 10 * mbit}, Link{70 * ms, 2 * mbit}
		f.within(15*time.Second, "the better relay is used", func() bool { return relayed(a, b, "n1") && allCost(boards, "n2", "n3", near) })
		if took, ideal := f.send(2, "n3", "", 1e6), near.timeFor(1e6); !within(took.Seconds(), ideal.Seconds(), 1.15) {
			t.Errorf("a transfer took %v, and the estimate is %v", took, ideal)
		}
		if via, link := a.Snapshot().Route("n2", "n3", 1e6, nil); via != "" || link != a.Snapshot().Link("n2", "n3") {
			t.Errorf("the route is %v through %q", link, via)
		}

		boards[1].off()
		f.within(7*time.Second, "the other relay is used", func() bool { return relayed(a, b, "n0") })
		f.within(3*time.Second, "all know its cost", func() bool { return allCost([]*board{boards[0], a, b}, "n2", "n3", far) })

		boards[1].on()
		f.within(30*time.Second, "the better is used again", func() bool { return relayed(a, b, "n1") })

		f.links.SetCut(2, 3, false)
		f.within(25*time.Second, "the pair is direct", func() bool { return relayed(a, b, "") })
		f.within(10*time.Second, "all know that", func() bool { return allCost(boards, "n2", "n3", Link{10 * ms, 10 * mbit}) })
	})
}

func TestASilentRouteGivesWayToARelay(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		boards := f.boot(3)
		a, b := boards[1], boards[2]
		<-time.After(10 * time.Second) // for gossip to form
		b.mesh.Handle("/test/hold/1", func(s *mesh.Stream) { _, _ = io.Copy(s, s) })
		held, err := a.mesh.Open(t.Context(), "n2", "/test/hold/1")
		if err != nil {
			t.Fatal(err)
		}
		var broken atomic.Bool
		go func() {
			_, err := io.ReadAll(held)
			broken.Store(err != nil)
		}()

		// The radio drops out altogether, and no relay would help.
		f.isolate(1, 3, true)
		<-time.After(4 * time.Second)
		f.isolate(1, 3, false)
		f.throughout(20*time.Second, "the stream stands", func() bool { return !broken.Load() })

		f.links.SetCut(1, 2, true)
		f.within(5*time.Second, "the relay is used", func() bool {
			if !a.sees("n2").Alive || !b.sees("n1").Alive {
				t.Fatal("the pair was down in between")
			}
			return a.who("n2") == "n2" && relayed(a, b, "n0")
		})
		f.within(4*time.Second, "the stranded stream fails", broken.Load)
	})
}

func TestNodesBehindTwoNATsAreFullMembers(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		boards := f.boot(3, 1, 2)
		a, b := boards[1], boards[2]
		f.throughout(time.Minute, "they are relayed", func() bool { return relayed(a, b, "n0") })
		if !a.gossip.members()["n2"].alive {
			t.Error("gossip has it down")
		}
		var called atomic.Bool
		b.OnBroadcast(func(from string, _ []byte) { called.Store(from == "n1") })
		a.label = "changed"
		if err := a.SetOffer(Offer{Catalog: []byte(a.label)}); err != nil || a.Broadcast(t.Context(), []byte("bids")) != nil {
			t.Fatal("cannot publish")
		}
		f.within(time.Second, "an offer and a call arrive", func() bool { return allMeet(boards...) && called.Load() })

		b.off()
		f.within(15*time.Second, "a death is noticed", func() bool { return !a.sees("n2").Alive })
		b.on()
		f.within(3*time.Second, "it is back", func() bool { return relayed(a, b, "n0") })

		// The relay does not know yet, and still carries the tunnel.
		f.cluster.Revoke(t, "n2", a.mesh)
		if b.who("n1") != "" {
			t.Error("a revoked node is answered")
		}
		f.within(5*time.Second, "it is told", func() bool { return b.mesh.Ousted() != nil })
	})
}

func TestAnIdleRelayedPairIsQuietAndWritesNothing(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		boards := f.boot(3, 1, 2)
		<-time.After(time.Minute)
		before, files := f.traffic(), modTimes(t, boards[0].dir, boards[1].dir)
		<-time.After(routineInterval)
		each := float64(f.traffic()-before) / 3 / routineInterval.Seconds()
		t.Logf("each node sends %.0f bytes a second", each)
		if each > 1500 {
			t.Error("that is too much")
		}
		// Nor does it for a link that comes and goes.
		f.links.SetCut(0, 2, true)
		<-time.After(time.Minute)
		f.links.SetCut(0, 2, false)
		f.within(30*time.Second, "all meet again", func() bool { return allMeet(boards...) })
		<-time.After(time.Minute)
		wantUnchanged(t, files, modTimes(t, boards[0].dir, boards[1].dir))
	})
}

// The first hop could bring the relay all of it at once, to wait there for the second.
func TestBulkDataDoesNotHoldUpARelayedPairsOtherStreams(t *testing.T) {
	inFleet(t, 3, func(t *testing.T, f *fleet) {
		f.set(shapedLink{0, 1, Link{2 * ms, 100 * mbit}})
		f.set(shapedLink{0, 2, Link{40 * ms, 1 * mbit}})
		f.boot(3, 1, 2)
		<-time.After(15 * time.Second) // for the probes
		start := time.Now()
		var bulk sync.WaitGroup
		for range 3 {
			bulk.Go(func() { f.send(1, "n2", "", 1e6) })
		}
		for range 10 {
			<-time.After(time.Second)
			if took := f.send(1, "n2", "", 10); took > 2*time.Second {
				t.Errorf("a few bytes took %v", took)
			}
		}
		bulk.Wait()
		if time.Since(start) > 28*time.Second {
			t.Errorf("24 s worth of data took %v", time.Since(start))
		}
	})
}
