//go:build cgo

package coordinator_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/privacy"
)

type queryFunc func(context.Context, query.Request) (*query.Result, error)

// halfDone returns a cluster in which "quick" delivers its labelled shard of t, and "slow" never does.
func halfDone(t *testing.T) (*meshtest.Cluster, *cluster) {
	authority, c := meshtest.NewCluster(), &cluster{t: t}
	for _, m := range authority.Meshes(t, append(cleared("hub", "quick", "slow", "pi"), plain("low")...)...) {
		c.nodes = append(c.nodes, startNode(t, m, t.TempDir()))
	}
	c.node("quick").csv("t", "v\nsecret\n")
	c.node("slow").csv("t", "v\nsecret\n")
	c.settle()
	answerWith(c.node("slow"), func(protocol.Order) {})
	return authority, c
}

// tracked asks for all of t, until the test ends.
func tracked(t *testing.T, ask queryFunc) *query.Tracker {
	tracker := new(query.Tracker)
	var asking sync.WaitGroup
	asking.Go(func() {
		// By links measured on a busy machine, the slow site's rows may best go by way of the quick one, which is then never done.
		_, err := ask(t.Context(), query.Request{SQL: "FROM t", Without: []string{"placement", "links"}, Tracker: tracker})
		t.Logf("the query ended with %v, at %+v", err, tracker.Now())
	})
	t.Cleanup(asking.Wait)
	meshtest.Eventually(t, "one site is done", func() bool { return tracker.Now().Done == 1 })
	return tracker
}

func TestProgressNamesTheAwaitedSitesOnlyWhileTheRequesterMaySeeThePlan(t *testing.T) {
	t.Parallel()
	authority, c := halfDone(t)
	hub := c.node("hub")
	tracker := tracked(t, hub.Query)
	if p := tracker.Now(); p.Stage != query.Running || p.Sites != 3 || !slices.Equal(p.Awaited, []string{"slow"}) || p.Bytes == 0 {
		t.Errorf("the progress is %+v", p)
	}
	authority.Set(t, privacy.Member{Name: "hub"}, hub.mesh)
	if p := tracker.Now(); p.Sites != 0 || p.Done != 0 || p.Awaited != nil {
		t.Errorf("once lowered, it is told %+v", p)
	}
}

func TestACoordinatorSendsNoCountOfBytes(t *testing.T) {
	t.Parallel()
	_, c := halfDone(t)
	tracker := tracked(t, c.node("pi").asker("hub").Query)
	if said := tracker.Now(); said.Bytes != 0 || !slices.Equal(said.Awaited, []string{"slow"}) {
		t.Errorf("the coordinator said %+v", said)
	}
}

func TestARefusedRequesterIsToldNoProgress(t *testing.T) {
	t.Parallel()
	_, c := halfDone(t)
	low := c.node("low")
	for _, ask := range []queryFunc{low.Query, low.asker("hub").Query} {
		tracker := new(query.Tracker)
		_, err := ask(t.Context(), query.Request{SQL: "FROM t", Tracker: tracker})
		wantFault(t, err, fault.Refused)
		if p := tracker.Now(); fmt.Sprint(p) != fmt.Sprint(query.Progress{Stage: p.Stage}) || p.Stage == query.Running {
			t.Errorf("it was told %+v", p)
		}
	}
}
