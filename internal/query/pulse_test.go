//go:build cgo

package query

import (
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/joinplan"
)

// answerWith makes a node meet each order with the reports, and then with silence.
func answerWith(n *node, took func(order), reports ...report) {
	n.mesh.Unhandle(runProtocol)
	n.mesh.Handle(runProtocol, func(s *mesh.Stream) {
		var o order
		if wire.Read(s, &o) != nil {
			return
		}
		took(o)
		for _, r := range reports {
			_ = wire.Write(s, exchange.Parcel[report]{Message: r})
		}
		_, _ = io.Copy(io.Discard, s)
	})
}

func (n *node) behave() {
	n.mesh.Unhandle(runProtocol)
	n.mesh.Handle(runProtocol, n.serveRun)
}

// favouring returns a statement whose plan has all the work that it can at one site.
func favouring(site, sql string) *statement {
	return &statement{Request: Request{SQL: sql}, adjust: func(p *joinplan.Problem) {
		p.Overhead = 0
		for i, s := range p.Sites {
			if p.Sites[i].Speed = 1; s.Member.Name == site {
				p.Sites[i].Speed = 1e12
			}
			for j := range p.Sites {
				p.Links[i][j] = joinplan.Link{Rate: 1e12}
			}
		}
	}}
}

func TestASilentSourceGivesWayToItsReplicaEarly(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	a, b := c.node("a"), c.node("b")
	b.csv("copied", "v\n5\n", "replica = 'r'")
	c.node("c").csv("copied", "v\n5\n", "replica = 'r'")
	b.csv("single", "v\n7\n")
	c.settle()
	var brisk, patient atomic.Int32
	answerWith(b, func(o order) {
		if o.Brisk {
			brisk.Add(1)
		} else {
			patient.Add(1)
		}
	})
	st := favouring("b", "FROM copied")
	if got, p, err := a.put(st); err != nil || flat(got) != "5" || len(st.lost) > 0 || brisk.Load() != 1 || patient.Load() != 0 {
		t.Fatalf("got %q, %v; lost %v; %d brisk orders and %d others\n%v", flat(got), err, st.lost, brisk.Load(), patient.Load(), p)
	}

	// The next plan does without it where it can.
	a.doubts.add("b")
	p, _, err := a.attempt(t.Context(), favouring("b", "FROM copied"), false)
	if must(t, err); p.packed["b"] != nil {
		t.Errorf("it is a site again:\n%v", p)
	}
	// Where it cannot, the site is asked, and waited for.
	_, _, err = a.put(favouring("b", "FROM copied, single"))
	if wantFault(t, err, fault.Unreachable, "node b stopped answering (silent for 5s)"); brisk.Load() != 1 || patient.Load() != 1 {
		t.Errorf("%d brisk orders and %d others", brisk.Load(), patient.Load())
	}
	b.behave()
	c.node("c").stop()
	a.doubts.add("b")
	a.gives("FROM copied", "5")
}

func TestASiteThatIsDoneWithoutItsPieceHangsNoQuery(t *testing.T) {
	t.Parallel()
	for _, consumer := range []string{"a", "c"} {
		t.Run("awaited at "+consumer, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, plain("a", "b", "c")...)
			c.node("b").csv("t", "k\n1\n")
			c.node(consumer).csv("u", "k\n1\n")
			c.settle()
			answerWith(c.node("b"), func(o order) {
				var fragments []fragment
				if err := wire.Unpack(o.Fragments, &fragments); err != nil || !slices.Equal(fragments[0].To, []string{consumer}) {
					t.Errorf("the order is %v, %v", fragments, err)
				}
			}, report{Done: true})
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
	answerWith(b, func(o order) {
		if o.Alone {
			t.Error("the first order asks for all the memory")
		}
		b.behave()
	}, report{Crowded: true, Failure: fault.New(fault.Unreachable, "crowded")})
	var alone atomic.Bool
	ended := make(chan struct{})
	b.ending = func(r *run) { alone.Store(r.Alone); close(ended) }
	c.node("a").gives("FROM t", "1")
	if <-ended; !alone.Load() {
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
	b.mesh.Unhandle(runProtocol)
	b.mesh.Handle(runProtocol, func(s *mesh.Stream) {
		if breaks.Add(-1) < 0 {
			b.serveRun(s)
		} else {
			_ = s.Reset()
		}
	})
	breaks.Store(1)
	a.gives("FROM t", "1")
	breaks.Store(2)
	a.fails("FROM t", fault.Unreachable, "node b stopped answering (the connection broke)")
}
