//go:build cgo

package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
)

// Each node's queries need the others' memory, and there are more than any has places for.
func TestQueriesThatCrossQueueWithoutDeadlock(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.spread("t", "SELECT i AS k FROM range(300) r(i)", "a", "b", "c")
	var all sync.WaitGroup
	for i := range 3 * 2 * coordinator.MaxActive {
		all.Go(func() {
			got, p, err := c.nodes[i%3].askSkewed("SELECT count(*), sum(x.k) FROM t x JOIN t y ON x.k = y.k + 1", i/12)
			if err != nil || flat(got) != "299,44850" {
				t.Errorf("got %q, %v\n%v", flat(got), err, p)
			}
		})
	}
	all.Wait()
}

func TestPastTheQueuesLimitAQueryIsRefused(t *testing.T) {
	t.Parallel()
	a := newCluster(t, plain("a")...).node("a")
	for range coordinator.MaxActive {
		must(t, a.EnterQueue(t.Context()))
	}
	leaving, giveUp := context.WithCancel(t.Context())
	var staying, gone sync.WaitGroup
	for i := range coordinator.MaxWaiting - 1 {
		staying.Go(func() { a.gives(fmt.Sprint("SELECT ", i%4), fmt.Sprint(i%4)) })
	}
	gone.Go(func() {
		if _, err := a.Query(leaving, query.Request{SQL: "SELECT 1"}); !errors.Is(err, context.Canceled) {
			t.Errorf("one that left the queue got %v", err)
		}
	})
	meshtest.Eventually(t, "the queue is full", func() bool { return a.QueueLength() == coordinator.MaxActive+coordinator.MaxWaiting })
	a.fails("SELECT 1", fault.Failed, "node a already has 128 queries waiting", "Try again")

	// A continuous query's steps do not wait in it.
	step, err := a.Run(t.Context(), coordinator.Statement{Request: query.Request{SQL: "SELECT 1"}})
	must(t, err)
	step.Close()

	giveUp()
	gone.Wait()
	staying.Go(func() { a.gives("SELECT 7", "7") })
	for range coordinator.MaxActive {
		a.LeaveQueue()
	}
	staying.Wait()
}

// A list cannot spill. One such fits in memory_limit, and three do not.
func TestQueriesThatFitOnlyAloneAllSucceed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.spread("t", "SELECT i AS k FROM range(1000) r(i)", "b")
	const large = "SELECT length(list(repeat('x', 1000) || i || k)) FROM t, range(90) r(i)"
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() { c.node("a").gives(large, "90000") })
	}
	all.Wait()
}
