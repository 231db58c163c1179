//go:build cgo

package coordinator_test

import (
	"sync"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/query/site"
)

// The coordinator already holds the rows, under their old label, when their owner changes it.
func TestATightenedLabelHoldsForAnAnswerNotYetHandedOver(t *testing.T) {
	t.Parallel()
	c := newCluster(t, append(cleared("hub", "owner"), plain("low")...)...)
	owner, low := c.node("owner"), c.node("low").asker("hub")
	const table = "[tables.t]\npath = 't.csv'\n"
	owner.write("t.csv", "a,b\n1,secret\n")
	held, changed := make(chan struct{}), make(chan struct{})
	c.node("hub").onEnding(func(protocol.Order, map[int]site.Output) {
		held <- struct{}{}
		<-changed
	})
	during := func(config string, ask func()) {
		owner.configure(table + "level = 0")
		c.settle()
		var asking sync.WaitGroup
		asking.Go(ask)
		<-held
		owner.configure(config)
		c.settle()
		changed <- struct{}{}
		asking.Wait()
	}
	during(table+"level = 0\ncolumns.b.level = 1", func() { low.gives("SELECT a FROM t", "1") })
	for _, config := range []string{table + "level = 0\ncolumns.b.level = 1", table, ""} {
		during(config, func() { low.fails("SELECT b FROM t", fault.Refused, "node hub refuses") })
	}
}

func TestAProofOverALabelledColumnShapesNoLowerPlan(t *testing.T) {
	t.Parallel()
	c := newCluster(t, append(cleared("hub", "pi", "a", "b"), plain("low")...)...)
	hub := c.node("hub")
	hub.ProveEagerly()
	c.deal("a", "t", "SELECT 0 AS k")
	c.deal("b", "t", "SELECT 1 AS k")
	for _, n := range []*node{c.node("a"), c.node("b")} {
		n.configure(n.config + "level = 0\ncolumns.k.level = 1")
	}
	c.settle()
	if !c.shardwise("SELECT count(*) FROM t x JOIN t y USING (k)", "2") {
		t.Fatal("nothing was proven")
	}
	for name, want := range map[string]bool{"pi": true, "low": false} {
		seen := hub.ProofsVisibleTo(t.Context(), c.node(name).mesh.Self())
		if got := len(seen) > 0; got != want {
			t.Errorf("%s is shown %+v", name, seen)
		}
	}
}
