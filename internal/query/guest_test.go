//go:build cgo

package query

import (
	"sync"
	"testing"

	"github.com/edged/edged/internal/base/fault"
)

// The coordinator already holds the rows, under their old label, when their owner changes it.
func TestATightenedLabelHoldsForAnAnswerNotYetHandedOver(t *testing.T) {
	t.Parallel()
	c := newCluster(t, append(cleared("hub", "owner"), plain("low")...)...)
	owner, low := c.node("owner"), c.node("low").asker("hub")
	const table = "[tables.t]\npath = 't.csv'\n"
	owner.write("t.csv", "a,b\n1,secret\n")
	held, changed := make(chan struct{}), make(chan struct{})
	c.node("hub").ending = func(*run) {
		held <- struct{}{}
		<-changed
	}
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
	hub.policy = proofPolicy{}
	c.deal("a", "t", "SELECT 0 AS k")
	c.deal("b", "t", "SELECT 1 AS k")
	for _, n := range []*node{c.node("a"), c.node("b")} {
		n.configure(n.config + "level = 0\ncolumns.k.level = 1")
	}
	c.settle()
	if !c.shardwise("SELECT count(*) FROM t x JOIN t y USING (k)", "2") {
		t.Fatal("nothing was proven")
	}
	_, v := hub.look(t.Context())
	for name, want := range map[string]bool{"pi": true, "low": false} {
		seen := v.proofs.get().visibleTo(c.node(name).mesh.Self(), v.tables)
		if got := len(seen.pairs) > 0; got != want {
			t.Errorf("%s is shown %+v", name, seen)
		}
	}
}
