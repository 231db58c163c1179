//go:build cgo

package coordinator_test

import (
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/query/site"
	"github.com/edged/edged/joinplan"
)

// answerWith makes a node meet each order with the reports, and then with silence.
func answerWith(n *node, took func(protocol.Order), reports ...protocol.Report) {
	n.mesh.Unhandle(protocol.Run)
	n.mesh.Handle(protocol.Run, func(s *mesh.Stream) {
		var o protocol.Order
		if wire.Read(s, &o) != nil {
			return
		}
		took(o)
		for _, r := range reports {
			_ = wire.Write(s, exchange.Parcel[protocol.Report]{Message: r})
		}
		_, _ = io.Copy(io.Discard, s)
	})
}

func (n *node) serveOrdersAgain() {
	n.mesh.Unhandle(protocol.Run)
	n.mesh.Handle(protocol.Run, n.site.ServeOrder)
}

// favouring returns a statement whose plan has all the work that it can at one site.
func favouring(site, sql string) *coordinator.Trial {
	return &coordinator.Trial{Request: query.Request{SQL: sql}, Adjust: func(p *joinplan.Problem) {
		p.Overhead = 0
		for i, s := range p.Sites {
			p.Sites[i].Speed = 1
			if s.Member.Name == site {
				p.Sites[i].Speed = 1e12
			}
			for j := range p.Sites {
				p.Links[i][j] = joinplan.Link{Rate: 1e12}
			}
		}
	}}
}

func TestASilentSourceGivesWayToItsReplicaEarly(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	a, b := c.node("a"), c.node("b")
	b.csv("copied", "v\n5\n", "replica = 'r'")
	c.node("c").csv("copied", "v\n5\n", "replica = 'r'")
	b.csv("single", "v\n7\n")
	c.settle()
	var fast, others atomic.Int32
	answerWith(b, func(o protocol.Order) {
		if o.FastFailover {
			fast.Add(1)
		} else {
			others.Add(1)
		}
	})
	st := favouring("b", "FROM copied")
	if got, p, err := a.put(st); err != nil || flat(got) != "5" || len(st.Lost) > 0 || fast.Load() != 1 || others.Load() != 0 {
		t.Fatalf("got %q, %v; lost %v; %d fast orders and %d others\n%v", flat(got), err, st.Lost, fast.Load(), others.Load(), p)
	}

	// The next plan does without it where it can.
	a.Suspect("b")
	p, err := a.TryPlan(t.Context(), favouring("b", "FROM copied"))
	must(t, err)
	if p.Packed("b") != nil {
		t.Errorf("it is a site again:\n%v", p)
	}
	// Where it cannot, the site is asked, and waited for.
	_, _, err = a.put(favouring("b", "FROM copied, single"))
	wantFault(t, err, fault.Unreachable, "node b stopped answering (silent for 5s)")
	if fast.Load() != 1 || others.Load() != 1 {
		t.Errorf("%d fast orders and %d others", fast.Load(), others.Load())
	}
	b.serveOrdersAgain()
	c.node("c").stop()
	a.Suspect("b")
	a.gives("FROM copied", "5")
}

func TestASiteThatIsDoneWithoutItsPieceHangsNoQuery(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for _, consumer := range []string{"a", "c"} {
		t.Run("awaited at "+consumer, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, plain("a", "b", "c")...)
			c.node("b").csv("t", "k\n1\n")
			c.node(consumer).csv("u", "k\n1\n")
			c.settle()
			answerWith(c.node("b"), func(o protocol.Order) {
				var fragments []protocol.Fragment
				if err := wire.Unpack(o.Fragments, &fragments); err != nil || !slices.Equal(fragments[0].To, []string{consumer}) {
					t.Errorf("the order is %v, %v", fragments, err)
				}
			}, protocol.Report{Done: true})
			st := favouring(consumer, "SELECT count(*) FROM t JOIN u USING (k)")
			st.Without = []string{"reductions", "detours"}
			_, _, err := c.node("a").put(st)
			wantFault(t, err, fault.Unreachable, "node b", "finished without sending its rows to node "+consumer)
		})
	}
}

func TestACrowdedSiteIsAskedToRunTheQueryAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	b := c.node("b")
	b.csv("t", "k\n1\n")
	c.settle()
	answerWith(b, func(o protocol.Order) {
		if o.Alone {
			t.Error("the first order asks for all the memory")
		}
		b.serveOrdersAgain()
	}, protocol.Report{Crowded: true, Failure: fault.New(fault.Unreachable, "crowded")})
	var alone atomic.Bool
	ended := make(chan struct{})
	b.onEnding(func(o protocol.Order, _ map[int]site.Output) {
		alone.Store(o.Alone)
		close(ended)
	})
	c.node("a").gives("FROM t", "1")
	<-ended
	if !alone.Load() {
		t.Error("the second order does not")
	}
}

func TestASiteWhoseStreamBreaksIsAskedOnceMore(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	a, b := c.node("a"), c.node("b")
	b.csv("t", "k\n1\n")
	c.settle()
	var breaks atomic.Int32
	b.mesh.Unhandle(protocol.Run)
	b.mesh.Handle(protocol.Run, func(s *mesh.Stream) {
		if breaks.Add(-1) < 0 {
			b.site.ServeOrder(s)
		} else {
			_ = s.Reset()
		}
	})
	breaks.Store(1)
	a.gives("FROM t", "1")
	breaks.Store(2)
	a.fails("FROM t", fault.Unreachable, "node b stopped answering (the connection broke)")
}
