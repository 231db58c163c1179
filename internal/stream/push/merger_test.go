//go:build cgo

package push

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

var site = []string{"a", "b", "c"}

// newSite returns a home, and three sources behind a slow link. The first is of level 0, and the others of level 1.
func newSite(t *testing.T) (home *node, sources []*node) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "home", Level: 1}, privacy.Member{Name: "a"}, privacy.Member{Name: "b", Level: 1}, privacy.Member{Name: "c", Level: 1})
	for _, n := range c[1:] {
		n.configure("level = 0")
	}
	return c[0], c[1:]
}

// mergedBy returns the node that merges all of a subscription's shards, or "".
func (f *follower) mergedBy() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if g := f.shards[0].leg; g != nil && len(g.shards) == len(f.shards) {
		return g.link.key.node
	}
	return ""
}

func TestSourcesBehindOneLinkAreMergedByOneThatMayKnow(t *testing.T) {
	home, sources := newSite(t)
	sources[2].configure("level = 1")
	r := request(sums(), site...)
	r.Label = privacy.Label{Level: 1}
	f := home.started(r)
	for i, n := range sources {
		n.publish(at(1, "k", 1<<i), at(10, "next", 1))
	}
	f.gives("k7 next3")
	if last := f.updates[len(f.updates)-1]; len(last.Progress) != 3 || last.Events != 6 || last.Provenance.Label.Level != 1 || f.mergedBy() != "b" {
		t.Errorf("%q sends %+v", f.mergedBy(), last)
	}
	entries, _, err := sources[2].audit.Entries()
	must(t, err)
	if !slices.ContainsFunc(entries, func(e exchange.Entry) bool { return e.Requester == "home" && e.To == "b" && e.Allowed }) {
		t.Errorf("the audit log has %+v", entries)
	}
	if merges := home.Shared(r).Merges; fmt.Sprint(merges) != "[[b a c]]" {
		t.Errorf("explain gets %v", merges)
	}
	if merges := home.Shared(request(filter(), site...)).Merges; merges != nil {
		t.Errorf("events are merged by %v", merges)
	}
}

// impatient is the timing of a merger that soon gives up waiting.
var impatient = timing{heartbeat: quickly.heartbeat, check: quickly.check, idle: quickly.idle, regroup: quickly.regroup, linger: 50 * time.Millisecond}

func TestAMergerDoesNotWaitLongForASlowNeighbour(t *testing.T) {
	home, sources := newSite(t)
	sources[0].restart(impatient)
	f := home.started(request(sums(), site...))
	sources[1].publish(at(1, "k", 1), at(10, "next", 1))
	f.gives("k1 next1")
	if f.mergedBy() != "a" {
		t.Error("it is not merged")
	}
}

func TestTheHomeReadsDirectlyWhileMergingFails(t *testing.T) {
	home, sources := newSite(t)
	sources[1].restart(impatient)
	f := home.started(request(sums(), site...))
	for i, want := range []string{"k1", "k1 k1"} {
		down := sources[i]
		down.Close()
		f.hasProblem(down.name, "node "+down.name+" is unreachable")
		f.Want(second(i + 1))
		sources[2].publish(at(i+1, "k", 1))
		f.gives(want)
		down.restart(impatient)
		f.hasProblem(down.name, "")
		meshtest.Eventually(t, "it is merged again", func() bool {
			for u, ok := f.Take(); ok; u, ok = f.Take() {
				f.note(u)
			}
			return f.mergedBy() == "a"
		})
	}
}

func TestAMergerIsHeldToTheLabelsWhateverTheHomeSays(t *testing.T) {
	home, sources := newSite(t)
	sources[2].configure("level = 1")
	f := home.started(request(sums(), site...))
	f.Want(second(1))
	sources[2].publish(at(1, "k", 1))
	f.gives("k1")
	entries, _, err := sources[2].audit.Entries()
	must(t, err)
	if slices.ContainsFunc(entries, func(e exchange.Entry) bool { return e.Allowed == (e.To == "a") }) || entries[0].To != "a" {
		t.Errorf("the audit log has %+v", entries)
	}
	// Nor does a merger that may know give its neighbours' rows to a bearer that may not.
	r := request(sums(), site[1:]...)
	r.Bearer = exchange.Bearer{Token: "guest"}
	home.follow(r).fails(fault.Refused, "token guest")
}

func TestNoGapAndNoRepeatWhileMerging(t *testing.T) {
	testenv.Long(t)
	home, sources := newSite(t)
	shake(t, 7, []*node{home}, sources)
}

func TestAMergerThatIsOutOfCreditSaysSoAndGoesOn(t *testing.T) {
	home, sources := newSite(t)
	f, r := home.started(request(sums(), site...)), rand.New(rand.NewPCG(1, 1))
	publish := func(s int) {
		for _, n := range sources {
			n.publish(slices.Repeat([][]byte{at(s, noise(r, 4000), 1)}, 20)...)
		}
	}
	var big [][]byte
	for range 100 {
		big = append(big, at(1, noise(r, 4000), 1))
	}
	sources[1].publish(big...)
	publish(10)
	meshtest.Eventually(t, "the merger pauses", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.shards[0].held > 0 && all(f.shards, func(sh *shard) bool { return sh.More })
	})
	publish(11)
	f.Want(second(11))
	f.until("it has caught up", func() bool {
		return f.total.Events == 220 && all(site, func(node string) bool { return !f.at[node].More })
	})
}
