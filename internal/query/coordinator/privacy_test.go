//go:build cgo

package coordinator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// town has two owners who may not see each other's data, a doctor who may see
// both, and a kiosk that may see neither.
func town(t *testing.T) *cluster {
	c := newCluster(t,
		privacy.Member{Name: "clinic", Level: 2}, privacy.Member{Name: "lab", Level: 2},
		privacy.Member{Name: "doctor", Level: 2, Tags: []string{"care"}}, privacy.Member{Name: "kiosk"})
	c.node("clinic").csv("visits", "id,diagnosis\n1,secret-flu\n2,secret-gout\n", "allow = ['tag:care']")
	c.node("lab").csv("results", "id,value\n1,7\n2,9\n3,4\n", "level = 1", "allow = ['doctor']")
	c.node("kiosk").csv("wards", "id,ward\n1,east\n2,west\n")
	c.settle()
	return c
}

func (n *node) entries() []exchange.Entry {
	entries, _, err := n.audit.Entries()
	must(n.t, err)
	return entries
}

// sent lists, as "from>to", the nodes between which labelled data has passed.
func (c *cluster) sent() (pairs []string) {
	for _, n := range c.nodes {
		for _, e := range n.entries() {
			if e.Allowed {
				pairs = append(pairs, n.name()+">"+e.To)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(pairs)))
}

func TestRefusalsExplainThemselvesAndMoveNothing(t *testing.T) {
	t.Parallel()
	c := town(t)
	c.node("kiosk").fails("SELECT count(*) FROM visits", fault.Refused,
		"table visits on node clinic", "has level 0, below 2", "not on the allow list [clinic, tag:care]",
		"ask at clinic or doctor", `set level = 0 and add "kiosk" to allow under [tables.visits]`)
	c.node("lab").fails("SELECT 1 FROM results JOIN visits USING (id)", fault.Refused, "ask at doctor;", `have clinic add "lab" to allow`)
	c.node("kiosk").fails("SELECT ward FROM wards WHERE id IN (SELECT id FROM results)", fault.Refused, "table results")
	_, err := c.node("kiosk").Query(t.Context(), query.Request{SQL: "FROM visits", AllowPartial: true})
	wantFault(t, err, fault.Refused, "visits")
	_, err = c.node("kiosk").Explain(t.Context(), query.Request{SQL: "FROM visits"}, true)
	wantFault(t, err, fault.Refused, "visits")
	c.node("kiosk").fails("SELECT column_name FROM (DESCRIBE visits)", fault.Refused, "visits")
	c.node("lab").gives("SELECT count(*) FROM wards", "2")
	for _, n := range c.nodes {
		if entries := n.entries(); len(entries) > 0 {
			t.Errorf("%s has audited %+v", n.name(), entries)
		}
	}
}

func TestNoPlanPassesDataThroughAForbiddenNode(t *testing.T) {
	t.Parallel()
	c := town(t)
	const sql = "SELECT ward, diagnosis, value FROM visits JOIN results USING (id) JOIN wards USING (id) ORDER BY id"
	for seed := range 20 {
		got, p, err := c.node("doctor").askSkewed(sql, seed)
		if err != nil || flat(got) != "east,secret-flu,7|west,secret-gout,9" {
			t.Fatalf("got %q, %v\n%v", flat(got), err, p)
		}
	}
	if got := c.sent(); !slices.Equal(got, []string{"clinic>doctor", "lab>doctor"}) {
		t.Errorf("labelled data went %q", got)
	}
	last := c.node("lab").entries()[0]
	if last.Requester != "doctor" || last.Level < 1 || last.Rows == 0 || last.Bytes == 0 || !slices.Contains(last.Tables, "results") {
		t.Errorf("the lab recorded %+v", last)
	}
	ex, err := c.node("doctor").Explain(t.Context(), query.Request{SQL: sql}, false)
	must(t, err)
	if got := fmt.Sprint(ex.Fragments[len(ex.Fragments)-1].RuledOut); !strings.Contains(got, "{clinic is not on the allow list [doctor, lab]}") || !strings.Contains(got, "{kiosk has level 0, below 2") {
		t.Errorf("ruled out: %s", got)
	}
}

func TestShardsHaveTheirOwnLabels(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "high", Level: 3}, privacy.Member{Name: "low", Level: 1}, privacy.Member{Name: "asker", Level: 1})
	high, low, asker := c.node("high"), c.node("low"), c.node("asker")
	high.csv("t", "v\n1\n")
	low.csv("t", "v\n2\n")
	c.settle()
	asker.fails("FROM t", fault.Refused, "WHERE _node NOT IN ('high')")
	asker.gives("FROM t WHERE _node NOT IN ('high')", "2")
	asker.fails("FROM t WHERE _node = 'low' OR v = 5", fault.Refused, "high")

	// One lax copy must not declassify the other.
	high.csv("copied", "v\n5\n", "replica = 'r'")
	low.csv("copied", "v\n5\n", "replica = 'r'", "level = 0")
	c.settle()
	asker.fails("FROM copied", fault.Refused, "on node high is labelled level 3")
	result, err := high.Query(t.Context(), query.Request{SQL: "SELECT count(*) FROM copied"})
	must(t, err)
	if got, _ := collect(result); flat(got) != "1" || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "the strictest holds") {
		t.Errorf("got %q with warnings %q", flat(got), result.Warnings)
	}
}

func TestLabelChangesHoldForTheNextQuery(t *testing.T) {
	t.Parallel()
	c := town(t)
	clinic, kiosk := c.node("clinic"), c.node("kiosk")
	const table = "[tables.visits]\npath = 'visits.csv'\n"
	for range 3 {
		clinic.configure(table + "level = 0")
		kiosk.gives("SELECT count(*) FROM visits", "2")
		clinic.configure(table + "level = 1")
		kiosk.fails("SELECT count(*) FROM visits", fault.Refused, "labelled level 1")
	}
	if got := c.sent(); got != nil {
		t.Errorf("labelled data went %q", got)
	}
}

// runForged runs a plan of the given fragments, whose sites index the named nodes.
func (n *node) runForged(sites []string, fragments ...*sqlsplit.Fragment) (*query.Result, error) {
	p, err := coordinator.Forge(n.discovery.Snapshot(), sites, fragments)
	must(n.t, err)
	return n.Execute(n.t.Context(), p, n.door.Issue())
}

func (c *cluster) scanVisits(site int, sql string) *sqlsplit.Fragment {
	schema := c.node("clinic").local.Shards()[0].Schema()
	return &sqlsplit.Fragment{Site: site, SQL: sql, Scans: []sqlsplit.Scan{{Name: "s", Table: "visits", Columns: []string{"diagnosis"}, Schema: schema}}}
}

func forward(site, from int) *sqlsplit.Fragment {
	return &sqlsplit.Fragment{Site: site, SQL: "FROM p", Pieces: []sqlsplit.Piece{{Name: "p", Fragment: from}}}
}

func TestSendersRefuseWrongPlans(t *testing.T) {
	t.Parallel()
	c := town(t)
	doctor, kiosk := c.node("doctor"), c.node("kiosk")
	run := func(at *node, sites []string, fragments ...*sqlsplit.Fragment) error {
		_, err := at.runForged(sites, fragments...)
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("the plan gave %v", err)
		}
		return err
	}
	// Every forged fragment claims to be public.
	wantFault(t, run(kiosk, []string{"kiosk", "clinic"}, c.scanVisits(1, "FROM s"), forward(0, 0)), fault.Refused, "node clinic refuses", "kiosk has level 0")
	wantFault(t, run(kiosk, []string{"kiosk", "clinic"}, c.scanVisits(1, "SELECT error(diagnosis) FROM s"), forward(0, 0)), fault.Refused, "node clinic refuses")
	wantFault(t, run(kiosk, []string{"kiosk", "clinic", "doctor"}, c.scanVisits(1, "FROM s"), forward(2, 0), forward(0, 1)), fault.Refused, "node clinic refuses")
	if got := c.sent(); got != nil {
		t.Errorf("labelled data went %q", got)
	}
	// A requester who may see the data cannot route it through one who may not, first or second hand.
	wantFault(t, run(doctor, []string{"doctor", "clinic", "lab"}, c.scanVisits(1, "FROM s"), forward(2, 0), forward(0, 1)), fault.Refused, "node clinic refuses", "to lab")
	wantFault(t, run(doctor, []string{"doctor", "clinic", "kiosk"}, c.scanVisits(1, "SELECT count(*) FROM s"), forward(0, 0), forward(2, 1), forward(0, 2)), fault.Refused, "node doctor refuses", "to kiosk")
	if got := c.sent(); !slices.Equal(got, []string{"clinic>doctor"}) {
		t.Errorf("labelled data went %q", got)
	}
	if e := c.node("clinic").entries()[0]; e.Allowed || e.To != "kiosk" || e.Level != 2 || e.Rows != 0 {
		t.Errorf("the clinic recorded %+v", e)
	}

	// Nor can a fragment reach data that it did not declare.
	for _, sql := range []string{
		"FROM shards.t1", "FROM visits", "FROM duckdb_tables", "FROM query_table('shards.t1')", "FROM read_text('/etc/hostname')",
		fmt.Sprintf("FROM '%s/visits.csv'", c.node("clinic").dir), "SELECT pg_get_viewdef(1)", "SELECT 1) UNION (FROM shards.t1",
		"SELECT 1; FROM shards.t1", "WITH a AS (FROM b), b AS (SELECT 1) FROM a", "SELECT current_setting('temp_directory')",
	} {
		wantFault(t, run(kiosk, []string{"kiosk", "clinic"}, &sqlsplit.Fragment{Site: 1, SQL: sql}, forward(0, 0)), fault.Failed, "a fragment was rejected")
	}
}

func TestTicketsCannotBeForgedOrBorrowed(t *testing.T) {
	t.Parallel()
	c := town(t)
	kiosk := c.node("kiosk")
	forged := kiosk.door.Issue().Ticket()
	forged.Requester = "doctor"
	for _, ticket := range []exchange.Ticket{forged, c.node("doctor").door.Issue().Ticket()} {
		stream, err := kiosk.mesh.Open(t.Context(), "clinic", protocol.Run)
		must(t, err)
		scan := c.scanVisits(0, "FROM s")
		packed, err := wire.Pack([]protocol.Fragment{{SQL: scan.SQL, Scans: scan.Scans, To: []string{"doctor"}}})
		must(t, err)
		must(t, wire.Write(stream, protocol.Order{Ticket: ticket, Clock: kiosk.engine.Now(), Fragments: packed}))
		parcel, err := exchange.Receive[protocol.Report](stream)
		must(t, err)
		wantFault(t, parcel.Message.Failure, fault.Refused, "doctor did not sign for kiosk")
		stream.Close()
	}
}

func TestErrorTextIsLabelledData(t *testing.T) {
	t.Parallel()
	c := town(t)
	c.node("doctor").fails("SELECT id FROM visits WHERE diagnosis::INT > 0", fault.Failed, "on node clinic", "secret-flu")
	if e := c.node("clinic").entries(); len(e) != 1 || e[0].What != "error" || e[0].Level != 2 {
		t.Errorf("the clinic recorded %+v", e)
	}
	c.node("clinic").csv("broken", "n\n1\nsecret-word\n", "columns.n.type = 'INTEGER'")
	c.settle()
	c.node("kiosk").fails("FROM broken", fault.Refused, "labelled level 2")
	_, err := c.node("doctor").ask("FROM broken")
	wantFault(t, err, fault.Unreachable, "cannot be read as CSV")
	if strings.Contains(fmt.Sprint(err), "secret") {
		t.Errorf("the advert quotes data: %v", err)
	}
}
