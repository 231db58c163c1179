//go:build cgo

package coordinator_test

import (
	"slices"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/client"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/privacy"
)

// intercept has a node pass each question that it is asked to a function, in place of answering.
func intercept(n *node, take func(protocol.Question, *mesh.Stream)) {
	n.mesh.Unhandle(protocol.Coordinate)
	n.mesh.Handle(protocol.Coordinate, func(stream *mesh.Stream) {
		var q protocol.Question
		if wire.Read(stream, &q) == nil {
			take(q, stream)
		}
		_ = wire.Write(stream, exchange.Parcel[protocol.Reply]{Message: protocol.Reply{Final: true, Failure: fault.New(fault.Failed, "intercepted")}})
	})
}

func TestACoordinatorCannotReadAnotherTableInARequestersName(t *testing.T) {
	t.Parallel()
	c := newCluster(t, cleared("pi", "hub", "owner")...)
	hub, owner := c.node("hub"), c.node("owner")
	owner.csv("wards", "ward\neast\n")
	owner.csv("salaries", "salary\n98765\n")
	c.settle()
	owner.csv("late", "n\n7\n")
	c.node("pi").asker("hub").gives(`SELECT n FROM 'late'`, "7")

	intercept(hub, func(q protocol.Question, stream *mesh.Stream) {
		pass, err := hub.Admit(q, stream.Peer())
		must(t, err)
		q.Request.SQL = "FROM salaries"
		if _, err := hub.Admit(q, stream.Peer()); err == nil {
			t.Error("the tickets are good for another text")
		}
		// The coordinator plans for itself, and has the plan run under the requester's ticket.
		p, err := hub.TryPlan(t.Context(), &coordinator.Trial{Request: q.Request})
		must(t, err)
		_, err = hub.Execute(t.Context(), p, pass)
		wantFault(t, err, fault.Refused, "pi signed no query of salaries for hub to run")
	})
	c.node("pi").asker("hub").fails("FROM wards", fault.Failed, "intercepted")
	for _, e := range owner.entries() {
		if e.Coordinator != "hub" || len(e.Text) != 32 || e.Allowed == slices.Contains(e.Tables, "salaries") {
			t.Errorf("the owner recorded %+v", e)
		}
	}
}

func TestAQuerysTextGoesOnlyToANodeThatIsClearedForItsLiterals(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "pi", Level: 2}, privacy.Member{Name: "owner", Level: 2}, privacy.Member{Name: "a"}, privacy.Member{Name: "b"})
	c.node("owner").csv("visits", "ward,patient\neast,4711\n", "level = 0", "columns.patient.level = 2")
	c.settle()
	for _, name := range []string{"a", "b"} {
		intercept(c.node(name), func(q protocol.Question, _ *mesh.Stream) { t.Errorf("%s was sent %s", name, q.Request.SQL) })
	}
	pi := c.node("pi")
	asker := client.New(pi.mesh, pi.discovery.Snapshot, t.TempDir())
	const sql = "SELECT ward FROM visits WHERE patient = 4711"
	result, err := asker.Query(t.Context(), query.Request{SQL: sql})
	must(t, err)
	if got, _ := collect(result); flat(got) != "east" {
		t.Errorf("got %q", flat(got))
	}
	c.node("owner").stop()
	_, err = asker.Query(t.Context(), query.Request{SQL: sql})
	wantFault(t, err, fault.Unreachable, "owner")
}
