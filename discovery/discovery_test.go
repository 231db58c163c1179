package discovery

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
)

func TestOnceAllAreReadyAllKnowEveryOffer(t *testing.T) {
	nodes := []*node{found(t, "n0").run()}
	for i := 1; i < 6; i++ {
		nodes = append(nodes, nodes[0].invite(fmt.Sprint("n", i)))
	}
	for _, n := range nodes[1:] {
		n.start()
	}
	start := time.Now()
	for _, n := range nodes[1:] {
		n.offer(n.name)
	}
	for _, n := range nodes {
		n.settle()
	}
	if time.Since(start) >= settleTimeout { // On a loaded machine some may have given up waiting.
		for _, n := range nodes {
			for _, other := range nodes {
				n.awaitOffer(other.name, other.name)
				n.awaitAlive(other.name, true)
			}
		}
	}
	for _, n := range nodes {
		if s := n.Snapshot(); s.Self != n.name || len(s.Nodes) != len(nodes) {
			t.Fatalf("%s sees %+v", n.name, s)
		}
		for _, other := range nodes {
			n.mustHold(other.name, other.name, true)
		}
	}
}

func TestChangesAndMeasurementsSpread(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b, c := a.invite("b").run(), a.invite("c").run()
	largest := strings.Repeat("x", maxCatalog)
	b.offer(largest)
	a.awaitOffer("b", largest)
	c.awaitOffer("b", largest)
	if err := b.SetOffer(Offer{Catalog: make([]byte, maxCatalog+1)}); err == nil || fault.From(err).Kind != fault.Invalid {
		t.Errorf("an oversize catalog gave %v", err)
	}
	meshtest.Eventually(t, "a has b's measurement of its link to c", func() bool {
		m := a.Snapshot().links["b"]["c"]
		return m.RTT > 0 && m.Rate > 0
	})
}

func TestNoticesAndTagsTravel(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	inbox, err := a.topics.notices.Subscribe()
	if err != nil {
		t.Fatal(err)
	}
	meshtest.Eventually(t, "b has a as a subscriber", func() bool { return len(b.topics.notices.ListPeers()) == 1 })
	b.offer("changed")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for from := ""; from != "b"; {
		msg, err := inbox.Next(ctx)
		if err != nil {
			t.Fatal(err)
		}
		from, _ = a.mesh.Conns.NameOf(msg.GetFrom())
	}
	meshtest.Eventually(t, "Serf carries b's advert number", func() bool { return a.gossip.members()["b"] == gossipState{alive: true, seq: 2} })
}

func TestAnAnnouncedAdvertThatWeLackIsStale(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	b.mesh.Unhandle(syncProtocol)
	a.mesh.Unhandle(syncProtocol)
	b.offer("unfetchable")
	meshtest.Eventually(t, "b is stale", func() bool { return a.sees("b").Stale })
	if got := string(a.sees("b").Offer.Catalog); got != "b" {
		t.Errorf("a holds %q", got)
	}
}

func TestRefreshRechecksFirst(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b")
	var checks atomic.Int32
	b.config.Recheck = func(context.Context) { b.offer(fmt.Sprint("check ", checks.Add(1))) }
	b.run()
	if err := a.Refresh(t.Context(), "a", "b", "b"); err != nil {
		t.Fatal(err)
	}
	a.mustHold("b", "check 1", true)
	if err := b.Refresh(t.Context(), "b"); err != nil {
		t.Fatal(err)
	}
	b.mustHold("b", "check 2", true)
	if err := a.Refresh(t.Context(), "nobody"); err == nil || fault.From(err).Kind != fault.Unreachable {
		t.Errorf("refreshing a stranger gave %v", err)
	}
}

func TestADownNodesOfferIsRememberedAndPassedOn(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	early := a.invite("early")
	b := a.invite("b").run()
	b.stop()
	a.awaitAlive("b", false)
	a.mustHold("b", "b", false)

	early.start().awaitOffer("b", "b") // relayed by a
	late := a.invite("late")
	a.stop()
	early.stop()
	late.start().mustHold("b", "b", false) // from the join reply alone
	late.stop()
	a.start().mustHold("b", "b", false) // from its own disk
}

func TestANodeReturnsOnANewAddressWithItsOldOffer(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	b.stop()
	a.awaitAlive("b", false)
	b.start()
	a.awaitAlive("b", true)
	b.awaitAlive("a", true)
	if err := a.Refresh(t.Context(), "b"); err != nil {
		t.Fatal(err)
	}
	a.mustHold("b", "b", true)
	b.offer("loading").settle().offer("new").settle()
	a.mustHold("b", "new", true)
}

func TestANodeThatDiesSilentlyIsDownAndThenRedialled(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	meshtest.Eventually(t, "Serf has b", func() bool { return a.gossip.members()["b"].alive })
	b.mute.Store(true)
	a.awaitAlive("b", false)
	if a.gossip.members()["b"].alive {
		t.Error("the connection timed out before Serf noticed")
	}
	a.mustHold("b", "b", false)
	b.mute.Store(false)
	a.awaitAlive("b", true)
	meshtest.Eventually(t, "Serf has b again", func() bool { return a.gossip.members()["b"].alive })
}

func TestAConfiguredAddressFindsNodesThatHaveAllMoved(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b")
	a.stop()
	a.start().offer("moved")
	b.start()
	if err := b.Reload([]string{"no port"}, nil); err == nil {
		t.Error("a bad address was accepted")
	}
	if err := b.Reload(slices.Concat(b.mesh.Addrs(), a.mesh.Addrs()), nil); err != nil {
		t.Fatal(err)
	}
	b.awaitOffer("a", "moved")
}

func TestARestoredNodeSupersedesItsForgottenAdverts(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	b.offer("second").offer("third")
	a.awaitOffer("b", "third")
	b.stop()
	if err := os.WriteFile(filepath.Join(b.dir, "state", "adverts", "b"), []byte("torn"), 0o600); err != nil {
		t.Fatal(err)
	}
	b.mute.Store(true)
	b.start().offer("restored")
	b.mute.Store(false)
	a.awaitOffer("b", "restored")
}

func TestAdvertsCannotBeForgedOrRolledBack(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b, c := a.invite("b").run(), a.invite("c").run()
	old := b.adverts.get("b").signed
	b.offer("current")
	a.awaitOffer("b", "current")

	forged := c.offer("1").offer("2").offer("forged").adverts.get("c").signed
	forged.Certificate = old.Certificate
	foreign := found(t, "b").start().offer("1").offer("2").offer("foreign").adverts.get("b").signed
	for _, signed := range []state.Advert{forged, foreign} {
		if a.adverts.accept(signed) == nil {
			t.Error("a false advert was accepted")
		}
	}
	if err := a.adverts.accept(old); err != nil {
		t.Error(err)
	}
	a.mustHold("b", "current", true)
}

func TestNothingIsWrittenWhenNothingChanges(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	b.stop()
	before := modTimes(t, b.dir)
	// An advertised address, unlike a port, cannot be taken while the node is down.
	b.advertise = b.adverts.get("b").Addrs
	b.run()
	meshtest.Eventually(t, "b has probed its link", func() bool { return b.links.own("a").Rate > 0 })
	if err := a.Refresh(t.Context(), "b"); err != nil {
		t.Fatal(err)
	}
	b.stop()
	wantUnchanged(t, before, modTimes(t, b.dir))
}

func modTimes(t *testing.T, dirs ...string) map[string]time.Time {
	t.Helper()
	times := map[string]time.Time{}
	for _, dir := range dirs {
		err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				times[path] = info.ModTime()
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return times
}

func wantUnchanged(t *testing.T, before, after map[string]time.Time) {
	t.Helper()
	if !maps.Equal(before, after) {
		t.Errorf("the files were %v and are %v", before, after)
	}
}
