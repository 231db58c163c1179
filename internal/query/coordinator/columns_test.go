//go:build cgo

package coordinator_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

const visitsTable = "[tables.visits]\npath = 'visits.parquet'\nlevel = 0\n"

// practice has visits whose diagnosis and notes the kiosk may not read.
func practice(t *testing.T) *cluster {
	c := newCluster(t, privacy.Member{Name: "clinic", Level: 3}, privacy.Member{Name: "doctor", Level: 3}, privacy.Member{Name: "kiosk"})
	c.spread("visits", "SELECT i AS id, i % 5 AS ward, 'secret-' || i % 3 AS diagnosis, ['secret-note'] AS notes FROM range(40) r(i)", "clinic")
	c.spread("beds", "SELECT i AS bed, i % 1000 AS ward, 'secret-1' = 'secret-' || i AS used FROM range(5000) r(i)", "kiosk")
	c.node("clinic").configure(visitsTable + "columns.diagnosis.level = 3\ncolumns.notes.allow = ['doctor']")
	c.settle()
	return c
}

func TestLineageThroughEveryForm(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := practice(t)
	kiosk := c.node("kiosk")
	text, err := os.ReadFile("testdata/lineage.sql")
	must(t, err)
	for line := range strings.Lines(string(text)) {
		verdict, sql, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if verdict != "open" && verdict != "shut" {
			continue
		}
		want, err := c.oracle.Ask(sql)
		must(t, err)
		for _, n := range []*node{kiosk, c.node("doctor")} {
			got, p, err := n.askSkewed(sql, len(sql))
			if n == kiosk && verdict == "shut" {
				if err == nil || !strings.HasPrefix(err.Error(), "refused: column ") {
					t.Errorf("%s\ngives the kiosk %v", sql, err)
				}
			} else if err != nil || got.Differs(want, false) != "" {
				t.Errorf("%s\nat %s: %s %v\n%v", sql, n.name(), got.Differs(want, false), err, p)
			}
		}
	}
	kiosk.fails("SELECT id FROM visits ORDER BY diagnosis", fault.Refused,
		"column diagnosis of table visits on node clinic is labelled level 3, and kiosk has level 0", "nor sort by diagnosis; or ask at clinic or doctor",
		"set level = 0 under [tables.visits.columns.diagnosis]")
	kiosk.fails("WITH RECURSIVE r(n, m) USING KEY (n) AS (SELECT id, ward FROM (FROM visits LIMIT 3) UNION SELECT n + 1, m FROM r WHERE n < 3) FROM r", fault.Refused, "a * counts as all columns")
}

func TestAFragmentIsLabelledByTheColumnsThatItIsGiven(t *testing.T) {
	t.Parallel()
	c := practice(t)
	kiosk := c.node("kiosk")
	run := func(sql string, columns ...string) error {
		scan := sqlsplit.Scan{Name: "s", Table: "VISITS", Columns: columns, Schema: c.node("clinic").local.Shards()[0].Schema()}
		_, err := kiosk.runForged([]string{"kiosk", "clinic"}, &sqlsplit.Fragment{Site: 1, SQL: sql, Scans: []sqlsplit.Scan{scan}}, forward(0, 0))
		return err
	}
	wantFault(t, run("SELECT ward FROM s", "ward", "DIAGNOSIS"), fault.Refused, "node clinic refuses", "level 3")
	wantFault(t, run("SELECT ward FROM s", "ward", "notes"), fault.Refused, "node clinic refuses", "allow list")
	wantFault(t, run("SELECT error(diagnosis) FROM s", "ward"), fault.Failed, "a fragment was rejected")
}

// The keys of a public column go ahead to a node that may not see the rest of their rows.
func TestPublicKeysTakeTheFastRoute(t *testing.T) {
	t.Parallel()
	c := practice(t)
	doctor := c.node("doctor")
	heard := listen(c.node("kiosk"), c.oracle)
	for sql, keys := range map[string]string{
		"SELECT diagnosis, bed FROM visits JOIN beds USING (ward)":                                         "0|1|2|3|4",
		"SELECT bed FROM visits JOIN beds USING (ward) WHERE diagnosis = 'secret-1' AND id IN (1, 2, 3)":   "1|2|3",
		"SELECT used, max(diagnosis) FROM visits JOIN beds USING (ward) GROUP BY used":                     "0|1|2|3|4",
		"SELECT diagnosis, bed FROM visits LEFT JOIN beds ON bed = id WHERE id < 2":                        "0|1",
		"SELECT bed FROM visits JOIN beds ON bed = length(diagnosis)":                                      "",
		"SELECT bed FROM (SELECT max(id) AS id FROM visits GROUP BY diagnosis) JOIN beds ON beds.bed = id": "",
	} {
		want, err := c.oracle.Ask(sql)
		must(t, err)
		got, p, err := doctor.put(&coordinator.Trial{Request: query.Request{SQL: sql, Without: []string{"hashed-keys", "transitive"}}, Adjust: func(p *joinplan.Problem) {
			for _, links := range p.Links {
				for to := range links {
					links[to] = joinplan.Link{Rate: 100}
				}
			}
		}})
		var sent []string
		for _, piece := range heard.take(c) {
			rows, _, _ := strings.Cut(piece, ", after")
			sent = append(sent, rows)
		}
		if err != nil || got.Differs(want, false) != "" || strings.Join(sent, " ") != keys {
			t.Errorf("%s\n%s %v; the kiosk was sent %q, want %q\n%v", sql, got.Differs(want, false), err, sent, keys, p)
		}
	}
}

func TestNoMarkerReachesALowNode(t *testing.T) {
	t.Parallel()
	c := practice(t)
	kiosk, doctor := c.node("kiosk"), c.node("doctor")
	heard := listen(kiosk, c.oracle)
	var got []string
	for seed := range 8 {
		for _, sql := range []string{
			"SELECT * FROM visits JOIN beds USING (ward)", "SELECT bed FROM beds JOIN visits ON diagnosis = bed::VARCHAR",
			"SELECT diagnosis::INT FROM visits JOIN beds USING (ward)", "SELECT max(diagnosis), count(*) FROM visits, beds WHERE id = bed",
			"SELECT count(*) FROM (SELECT error(diagnosis) AS e, ward FROM visits LIMIT 99) JOIN beds USING (ward)",
		} {
			_, _, _ = doctor.askSkewed(sql, seed) // some are meant to fail
			answer, p, err := kiosk.askSkewed(sql, seed)
			got = append(got, fmt.Sprint(answer, p, err, heard.take(c)))
		}
	}
	owner, _ := kiosk.discovery.Snapshot().Node("clinic")
	got = append(got, string(owner.Offer.Catalog), fmt.Sprint(kiosk.FactKeys()))
	if all := strings.Join(got, "\n"); strings.Contains(all, "secret") || !strings.Contains(all, "0|1|2|3|4") {
		t.Errorf("the kiosk got\n%s", all)
	}
}

func TestATightenedLabelStopsATransferUnderWay(t *testing.T) {
	t.Parallel()
	c := practice(t)
	clinic, kiosk := c.node("clinic"), c.node("kiosk")
	clinic.configure(visitsTable)
	// The kiosk reads by hand, so that the clinic is held in the middle of its piece.
	started, resume, arrived := make(chan struct{}), make(chan struct{}), make(chan int64, 1)
	kiosk.mesh.Unhandle(protocol.Piece)
	kiosk.mesh.Handle(protocol.Piece, func(s *mesh.Stream) {
		first, _ := io.CopyN(io.Discard, s, 1000)
		close(started)
		<-resume
		rest, _ := io.Copy(io.Discard, s)
		arrived <- first + rest
	})
	stream, err := kiosk.mesh.Open(t.Context(), "clinic", protocol.Run)
	must(t, err)
	defer stream.Close()
	scan := sqlsplit.Scan{Name: "s", Table: "visits", Columns: []string{"diagnosis"}, Schema: clinic.local.Shards()[0].Schema()}
	packed, err := wire.Pack([]protocol.Fragment{{SQL: "SELECT hash(diagnosis, i), hash(i, diagnosis, 1) FROM s, range(2000000) r(i) WHERE i % 40 = 0 LIMIT 2000000", Scans: []sqlsplit.Scan{scan}, To: []string{"kiosk"}}})
	must(t, err)
	must(t, wire.Write(stream, protocol.Order{Ticket: kiosk.door.Issue().Ticket(), Clock: kiosk.engine.Now(), Fragments: packed}))
	<-started
	clinic.configure(visitsTable + "columns.diagnosis.level = 3")
	close(resume)
	for {
		parcel, err := exchange.Receive[protocol.Report](stream)
		must(t, err)
		if failure := parcel.Message.Failure; failure != nil || parcel.Message.Done {
			wantFault(t, failure, fault.Refused, "node clinic refuses", "level 3")
			break
		}
	}
	stream.Close()
	// Before the change, the clinic can have filled QUIC's first window and begun one more write.
	const window, write, headers = 512 << 10, 32 << 10, 4 << 10
	if got := <-arrived; got > window+write+headers {
		t.Errorf("%d bytes arrived", got)
	}
}

func TestARenamedColumnNeverBecomesPublic(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "clinic", Level: 3}, privacy.Member{Name: "kiosk"})
	clinic, kiosk := c.node("clinic"), c.node("kiosk")
	clinic.write("v1.csv", "ward,diagnosis\neast,secret-flu\n")
	clinic.configure("[tables.visits]\npath = 'v*.csv'\nlevel = 0\ncolumns.Diagnosis.level = 3")
	c.settle()
	for _, tc := range []struct{ file, text, problem string }{
		{"v2.csv", "ward,dx\nwest,secret-gout\n", `lacks the labelled column "Diagnosis"`},
		{"v2.csv", "ward,diagnosis,Diagnosis\nwest,secret-gout,secret-flu\n", `"Diagnosis" twice`},
		{"v2.csv", "west,secret-gout\n", "lacks the labelled column"},
		{"v1.csv", "ward,dx\neast,secret-flu\n", "lacks the labelled column"},
	} {
		kiosk.gives("SELECT ward FROM visits", "east")
		clinic.write(tc.file, tc.text)
		kiosk.fails("SELECT * EXCLUDE (diagnosis) FROM visits", fault.Unreachable, tc.problem)
		if own := clinic.local.Shards()[0]; len(own.Columns) != 2 || strings.Contains(fmt.Sprint(own), "secret") {
			t.Errorf("the advert has %+v", own)
		}
		must(t, os.Remove(filepath.Join(clinic.dir, tc.file)))
		clinic.write("v1.csv", "ward,diagnosis\neast,secret-flu\n")
	}
	clinic.write("v2.csv", "DIAGNOSIS,diagnosis_1,ward\nsecret-gout,public,west\n")
	kiosk.gives("SELECT ward FROM visits ORDER BY ALL", "east|west")
}

func TestCopiesTakeTheStrictestOfEachColumn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "strict", Level: 2}, privacy.Member{Name: "lax", Level: 2}, privacy.Member{Name: "kiosk"})
	c.node("strict").csv("t", "a,b\n1,2\n", "replica = 'r'", "level = 0", "columns.b.level = 2")
	c.node("lax").csv("t", "a,b\n1,2\n", "replica = 'r'", "level = 0")
	c.settle()
	kiosk := c.node("kiosk")
	kiosk.fails("SELECT b FROM t", fault.Refused, "column b of table t on node strict")
	got, p, err := kiosk.askSkewed("SELECT a FROM t", 0)
	if err != nil || flat(got) != "1" || !slices.ContainsFunc(p.Warnings(), func(w string) bool { return strings.HasPrefix(w, "column b in replica r") }) {
		t.Errorf("got %q, %v, with %q", flat(got), err, p.Warnings())
	}
	scan := sqlsplit.Scan{Name: "s", Table: "t", Columns: []string{"b"}, Schema: c.node("lax").local.Shards()[0].Schema()}
	_, err = kiosk.runForged([]string{"kiosk", "lax"}, &sqlsplit.Fragment{Site: 1, SQL: "FROM s", Scans: []sqlsplit.Scan{scan}}, forward(0, 0))
	wantFault(t, err, fault.Refused, "node lax refuses")
}

func TestExplainAsAnotherMember(t *testing.T) {
	t.Parallel()
	c := practice(t)
	kiosk, doctor := c.node("kiosk"), c.node("doctor")
	const sql = "SELECT id FROM visits WHERE diagnosis = 'secret-1'"
	as := func(n *node, member string) (*query.Explanation, error) {
		return n.Explain(t.Context(), query.Request{SQL: sql, As: member}, false)
	}
	_, err := as(doctor, "kiosk")
	wantFault(t, err, fault.Refused, "column diagnosis", "kiosk has level 0")
	_, err = as(kiosk, "nobody")
	wantFault(t, err, fault.Invalid, `no member "nobody"`)
	_, err = kiosk.Explain(t.Context(), query.Request{SQL: sql, As: "doctor"}, true)
	wantFault(t, err, fault.Invalid, "another member's name")

	// What the doctor's own queries have shown is not in a plan that anyone can ask for.
	before, err := as(doctor, "doctor")
	must(t, err)
	doctor.gives(sql+" LIMIT 0", "")
	_, err = doctor.ask(sql)
	must(t, err)
	for _, n := range []*node{doctor, kiosk} {
		after, err := as(n, "doctor")
		must(t, err)
		if last := after.Fragments[len(after.Fragments)-1]; last.Node != "doctor" || last.Rows != before.Fragments[len(before.Fragments)-1].Rows {
			t.Errorf("at %s the plan ends with %+v at %s", n.name(), last.Fragment, last.Node)
		}
	}
	if entries := c.node("clinic").entries(); slices.ContainsFunc(entries, func(e exchange.Entry) bool { return e.To == "kiosk" }) {
		t.Errorf("the clinic recorded %+v", entries)
	}
}
