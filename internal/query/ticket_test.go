//go:build cgo

package query

import (
	"errors"
	"slices"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/privacy"
)

// intercept has a node pass each question that it is asked to a function, in place of answering.
func intercept(n *node, take func(question, *mesh.Stream)) {
	n.mesh.Unhandle(askProtocol)
	n.mesh.Handle(askProtocol, func(stream *mesh.Stream) {
		var q question
		if wire.Read(stream, &q) == nil {
			take(q, stream)
		}
		n.tell(stream, reply{Final: true, Failure: fault.New(fault.Failed, "intercepted")})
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

	intercept(hub, func(q question, stream *mesh.Stream) {
		g, err := hub.admit(q, stream)
		must(t, err)
		q.Request.SQL = "FROM salaries"
		if _, err := hub.admit(q, stream); err == nil {
			t.Error("the tickets are good for another text")
		}
		// The coordinator plans for itself, and has the plan run under the guest's ticket.
		p, _, err := hub.attempt(t.Context(), &statement{Request: q.Request}, false)
		must(t, err)
		p.pass = g.pass()
		_, err = hub.execute(t.Context(), p)
		if b, ok := errors.AsType[*setback](err); ok {
			err = b.err
		}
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
		intercept(c.node(name), func(q question, _ *mesh.Stream) { t.Errorf("%s was sent %s", name, q.Request.SQL) })
	}
	pi := c.node("pi")
	client := NewClient(pi.mesh, pi.discovery.Snapshot, t.TempDir())
	const sql = "SELECT ward FROM visits WHERE patient = 4711"
	result, err := client.Query(t.Context(), Request{SQL: sql})
	must(t, err)
	if got, _ := collect(result); flat(got) != "east" {
		t.Errorf("got %q", flat(got))
	}
	c.node("owner").stop()
	_, err = client.Query(t.Context(), Request{SQL: sql})
	wantFault(t, err, fault.Unreachable, "owner")
}
