//go:build cgo

package coordinator_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/client"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlparam"
	"github.com/edged/edged/privacy"
)

// asker is a client that uses only its node's mesh.
type asker struct {
	*client.Client
	t testing.TB
}

// asker returns a client that tries the coordinators in the order given.
func (n *node) asker(coordinators ...string) asker {
	return asker{client.New(n.mesh, func() discovery.Snapshot {
		snap := discovery.Snapshot{Self: n.name()}
		for _, name := range coordinators {
			seen, _ := n.discovery.Snapshot().Node(name)
			snap.Nodes = append(snap.Nodes, seen)
		}
		return snap
	}, n.dir), n.t}
}

func (a asker) gives(sql, want string) {
	a.t.Helper()
	result, err := a.Query(a.t.Context(), query.Request{SQL: sql})
	must(a.t, err)
	if got, err := collect(result); err != nil || flat(got) != want {
		a.t.Errorf("%s\ngives %q, %v\nwant %q", sql, flat(got), err, want)
	}
}

func (a asker) fails(sql string, kind fault.Kind, texts ...string) {
	a.t.Helper()
	_, err := a.Query(a.t.Context(), query.Request{SQL: sql})
	wantFault(a.t, err, kind, texts...)
}

func (a asker) explain(sql string, analyze bool) *query.Explanation {
	a.t.Helper()
	ex, err := a.Explain(a.t.Context(), query.Request{SQL: sql, Without: []string{"links"}}, analyze)
	must(a.t, err)
	return ex
}

// logged lists a node's audit entries as "what>to for requester".
func (n *node) logged() (list []string) {
	entries, _, err := n.audit.Entries()
	must(n.t, err)
	for _, e := range entries {
		list = append(list, e.What+">"+e.To+" for "+e.Requester)
	}
	return list
}

func cleared(names ...string) []privacy.Member {
	members := plain(names...)
	for i := range members {
		members[i].Level = 1
	}
	return members
}

func TestADelegatedQueryIsJudgedForItsRequester(t *testing.T) {
	t.Parallel()
	c := newCluster(t, append(cleared("pi", "hub", "owner"), plain("low")...)...)
	hub, owner := c.node("hub"), c.node("owner")
	owner.csv("t", "v\nsecret\n")
	owner.csv("mine", "v\n1\n", "allow = ['hub']")
	c.settle()

	low := c.node("low").asker("hub")
	low.fails("FROM t", fault.Refused, "low has level 0, below 1")
	_, err := low.Explain(t.Context(), query.Request{SQL: "FROM t"}, false)
	wantFault(t, err, fault.Refused)
	pi := c.node("pi").asker("low", "hub")
	pi.fails("FROM mine", fault.Refused, "pi is not on the allow list")
	pi.fails("SELECT w FROM t", fault.Invalid, "line 1, column 8")
	if _, tables, err := low.Tables(t.Context(), exchange.Bearer{}); err != nil || len(tables) != 2 || tables.Table("t").Parts[0].Policy("owner").Label.Level != 1 {
		t.Errorf("the tables are %v, %v", tables, err)
	}
	if moved := slices.Concat(hub.logged(), owner.logged()); moved != nil {
		t.Errorf("data moved: %q", moved)
	}

	pi.gives("FROM t", "secret")
	pi.fails("SELECT v::INT FROM t WHERE v::INT > 0", fault.Failed, "on node owner", "secret")
	if ex := pi.explain("FROM t", true); ex.Fragments[0].Node != "owner" || ex.Fragments[0].Measured.Rows != 1 || ex.Fragments[0].Label.Level != 1 {
		t.Errorf("the plan is %+v", ex)
	}
	if got := hub.logged(); !slices.Equal(got, []string{"answer>pi for pi", "error>pi for pi", "plan>pi for pi"}) {
		t.Errorf("the coordinator logged %q", got)
	}
	if got := owner.logged(); !slices.Equal(got, []string{"rows>hub for pi", "error>hub for pi", "rows>hub for pi"}) {
		t.Errorf("the owner logged %q", got)
	}
	c.node("pi").asker("low").fails("FROM t", fault.Unreachable, "low may not see")
	c.node("pi").asker().fails("FROM t", fault.Unreachable, "no SQL engine", "Add an arm64 or amd64 node")
}

func TestABearersDelegatedPlanAndErrorKeepTheirProvenance(t *testing.T) {
	t.Parallel()
	c := newCluster(t, cleared("pi", "hub")...)
	c.node("hub").csv("t", "v\nsecret\n")
	c.settle()
	pi, req := c.node("pi").asker("hub"), query.Request{SQL: "SELECT error(v) FROM t", Bearer: exchange.Bearer{Token: "ann", Level: 1}}
	ex, err := pi.Explain(t.Context(), req, false)
	must(t, err)
	if ex.Provenance.Label.Level != 1 || ex.Pass.Ticket().Bearer != req.Bearer {
		t.Errorf("the plan has %+v under %+v", ex.Provenance, ex.Pass)
	}
	_, err = pi.Query(t.Context(), req)
	if m, _ := errors.AsType[query.LabelledError](err); m.Provenance.Label.Level != 1 || m.Pass.Ticket().Bearer != req.Bearer {
		t.Errorf("%v has %+v under %+v", err, m.Provenance, m.Pass)
	}
}

func TestADelegatedQueryKeepsItsParametersAndZone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("pi", "hub")...)
	c.node("hub").csv("t", "v\n1\n2\n")
	c.settle()
	pi := c.node("pi").asker("hub")
	req := query.Request{SQL: "SELECT v, $2 AS at FROM t WHERE v > $1", Zone: "Asia/Tokyo", Params: []sqlparam.Param{{}, {Type: "TIMESTAMP WITH TIME ZONE"}}}
	d, err := pi.Describe(t.Context(), req, true)
	must(t, err)
	if d.Params[0] != "BIGINT" || len(d.Columns) != 2 || d.Columns[1].Type != req.Params[1].Type {
		t.Errorf("the description is %+v", d)
	}
	req.Params[0].Value, req.Params[1].Value = new("1"), new("2026-01-01 00:00:00+00")
	result, err := pi.Query(t.Context(), req)
	must(t, err)
	if got, err := collect(result); err != nil || !strings.HasSuffix(flat(got), "2026-01-01 09:00:00+09") || !strings.HasPrefix(flat(got), "2") {
		t.Errorf("got %q, %v", flat(got), err)
	}
	req.Params[1].Type = "INT); DROP TABLE t; --"
	_, err = c.node("hub").Query(t.Context(), req)
	wantFault(t, err, fault.Invalid, "cannot have the type")
}

func TestADelegatedQueryIsPlannedAgain(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, cleared("pi", "hub", "a", "b")...)
	c.node("a").csv("t", "v\n1\n")
	c.node("b").csv("t", "v\n2\n")
	c.settle()
	dieInTransfer(t, c.node("b"), true, (*mesh.Stream).Reset)
	pi := c.node("pi").asker("hub")
	pi.fails("FROM t", fault.Unreachable, "shard b of table t")
	result, err := pi.Query(t.Context(), query.Request{SQL: "FROM t", AllowPartial: true})
	must(t, err)
	if got, _ := collect(result); flat(got) != "1" || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "partial") {
		t.Errorf("got %q with warnings %q", flat(got), result.Warnings)
	}
}

func TestACoordinatorTakesOnlyItsRequestersTickets(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("pi", "hub", "other")...)
	pi, hub, other := c.node("pi").mesh, c.node("hub"), c.node("other").mesh
	for i, ticket := range []exchange.Ticket{exchange.NewPass(other, exchange.Ticket{Coordinator: "hub"}).Ticket(), exchange.NewPass(pi, exchange.Ticket{Coordinator: "other"}).Ticket(), {Requester: "pi", Coordinator: "hub"}} {
		if _, err := hub.door.Accept(ticket, pi.Self()); err == nil {
			t.Errorf("ticket %d was accepted", i)
		}
	}
}

func TestWhatOneRequesterTaughtShapesNoOthersPlan(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("pi", "hub", "other")...)
	c.spread("t", "SELECT i AS k FROM range(5000) r(i)", "other")
	const sql = "FROM t WHERE k % 1000 = 0"
	pi := c.node("pi").asker("hub")
	rows := func() float64 { return pi.explain(sql, false).Fragments[0].Rows }
	guess := rows()
	c.node("other").asker("hub").explain(sql, true)
	_, err := c.node("hub").Explain(t.Context(), query.Request{SQL: sql}, true)
	must(t, err)
	if got := rows(); got != guess {
		t.Errorf("others' queries moved the estimate from %v to %v", guess, got)
	}
	pi.explain(sql, true)
	if rows() != 5 {
		t.Errorf("its own query left the estimate at %v", rows())
	}
}

func TestProofsAreTheCoordinatorsOwn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, slices.Concat(cleared("hub", "pi", "high"), plain("low", "b"))...)
	hub := c.node("hub")
	hub.ProveEagerly()
	for i, name := range []string{"low", "b", "high"} {
		c.deal(name, "t", []string{"SELECT 0 AS k", "SELECT 1 AS k", "SELECT 2 AS k"}[i])
	}
	c.settle()
	const sql = "SELECT count(*) FROM t x JOIN t y USING (k) WHERE x._node <> 'high' AND y._node <> 'high'"
	c.node("low").asker("hub").gives(sql, "2")
	c.quiesce()
	if got := slices.Compact(c.node("high").logged()); len(got) == 0 || slices.ContainsFunc(got, func(s string) bool { return !strings.HasSuffix(s, " for hub") }) {
		t.Errorf("the proof was logged as %q", got)
	}
	for name, want := range map[string]bool{"pi": true, "low": false} {
		pass := exchange.NewPass(c.node(name).mesh, exchange.Ticket{Coordinator: "hub", Tables: []string{"t"}})
		p, err := hub.TryPlan(t.Context(), &coordinator.Trial{Request: query.Request{SQL: sql}, Pass: &pass})
		must(t, err)
		if got := slices.Contains(p.Steps(), "join within the shard"); got != want || p.Provenance().Label.Public() == want {
			t.Errorf("for %s the plan, labelled %v, is\n%v", name, p.Provenance().Label, p)
		}
	}
}

func TestACoordinatorsDeathIsNotTheEndOfTheRows(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("pi", "dying", "sound")...)
	c.node("sound").csv("t", "v\n1\n2\n")
	c.settle()
	const row = `{"row":["1"]}` + "\n"
	half := func(s *mesh.Stream) {
		head := &protocol.AnswerHeader{Columns: []catalog.Column{{Name: "v", Type: "BIGINT"}}, Encoding: engine.Text}
		_ = wire.Write(s, exchange.Parcel[protocol.Reply]{Size: 2 * int64(len(row)), Message: protocol.Reply{Final: true, Rows: head}})
		_, _ = io.WriteString(s, row)
	}
	dying := c.node("dying").mesh
	for _, end := range []func(*mesh.Stream){
		half,
		func(s *mesh.Stream) { half(s); _ = s.Reset() },
		func(s *mesh.Stream) { _ = wire.Write(s, exchange.Parcel[protocol.Reply]{}) },
		func(s *mesh.Stream) {
			_ = wire.Write(s, exchange.Parcel[protocol.Reply]{Message: protocol.Reply{Final: true}})
		},
	} {
		dying.Unhandle(protocol.Coordinate)
		dying.Handle(protocol.Coordinate, func(s *mesh.Stream) {
			if wire.Read(s, &protocol.Question{}) == nil {
				end(s)
			}
		})
		c.node("pi").asker("dying").fails("FROM t", fault.Unreachable, "dying stopped answering")
		c.node("pi").asker("dying", "sound").gives("FROM t ORDER BY v", "1|2")
	}
}

func TestCancellingADelegatedQueryStopsEveryNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("pi", "hub", "owner")...)
	c.spread("t", "SELECT i AS k FROM range(1000) r(i)", "owner")
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() {
		_, err := c.node("pi").asker("hub").Query(ctx, query.Request{SQL: "SELECT count(*) FROM t WHERE sleep_ms(60000 + k) IS NULL"})
		failed <- err
	}()
	running := func() int { return c.node("hub").site.Running() + c.node("owner").site.Running() }
	meshtest.Eventually(t, "both run", func() bool { return running() == 2 })
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	meshtest.Eventually(t, "none runs", func() bool { return running() == 0 && c.node("hub").Remote().Load() == 0 })
}
