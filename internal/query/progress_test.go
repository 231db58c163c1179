//go:build cgo

package query

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/privacy"
)

type queryFunc func(context.Context, Request) (*Result, error)

// halfDone returns a cluster in which "quick" delivers its labelled shard of t, and "slow" never does.
func halfDone(t *testing.T) (*meshtest.Cluster, *cluster) {
	authority, c := meshtest.NewCluster(), &cluster{t: t}
	for _, m := range authority.Meshes(t, append(cleared("hub", "quick", "slow", "pi"), plain("low")...)...) {
		c.nodes = append(c.nodes, startNode(t, m, t.TempDir()))
	}
	c.node("quick").csv("t", "v\nsecret\n")
	c.node("slow").csv("t", "v\nsecret\n")
	c.settle()
	answerWith(c.node("slow"), func(order) {})
	return authority, c
}

// tracked asks for all of t, until the test ends.
func tracked(t *testing.T, query queryFunc) *Tracker {
	tracker := new(Tracker)
	var asking sync.WaitGroup
	asking.Go(func() {
		_, _ = query(t.Context(), Request{SQL: "FROM t", Without: []string{"placement"}, Tracker: tracker})
	})
	t.Cleanup(asking.Wait)
	meshtest.Eventually(t, "one site is done", func() bool { return tracker.now().Done == 1 })
	return tracker
}

func TestProgressNamesTheAwaitedSitesOnlyWhileTheRequesterMaySeeThePlan(t *testing.T) {
	t.Parallel()
	authority, c := halfDone(t)
	hub := c.node("hub")
	tracker := tracked(t, hub.Query)
	if p := tracker.now(); p.Stage != Running || p.Sites != 3 || !slices.Equal(p.Awaited, []string{"slow"}) || p.Bytes == 0 {
		t.Errorf("the progress is %+v", p)
	}
	authority.Set(t, privacy.Member{Name: "hub"}, hub.mesh)
	if p := tracker.now(); p.Sites != 0 || p.Done != 0 || p.Awaited != nil {
		t.Errorf("once lowered, it is told %+v", p)
	}
}

func TestACoordinatorSendsNoCountOfBytes(t *testing.T) {
	t.Parallel()
	_, c := halfDone(t)
	tracker := tracked(t, c.node("pi").asker("hub").Query)
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	if said := tracker.known; said.Bytes != 0 || !slices.Equal(said.Awaited, []string{"slow"}) {
		t.Errorf("the coordinator said %+v", said)
	}
}

func TestARefusedRequesterIsToldNoProgress(t *testing.T) {
	t.Parallel()
	_, c := halfDone(t)
	low := c.node("low")
	for _, query := range []queryFunc{low.Query, low.asker("hub").Query} {
		tracker := new(Tracker)
		_, err := query(t.Context(), Request{SQL: "FROM t", Tracker: tracker})
		wantFault(t, err, fault.Refused)
		if p := tracker.now(); fmt.Sprint(p) != fmt.Sprint(Progress{Stage: p.Stage}) || p.Stage == Running {
			t.Errorf("it was told %+v", p)
		}
	}
}
