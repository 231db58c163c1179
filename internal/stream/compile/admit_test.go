//go:build cgo

package compile

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

const tumbling = " FROM s [RANGE 1 DAY SLIDE 1 DAY] "

func clinicCluster(t *testing.T) (kiosk, clinic, doctor *node) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "kiosk"}, privacy.Member{Name: "clinic", Level: 2}, privacy.Member{Name: "doctor", Level: 2})
	return c[0], c[1], c[2]
}

func (n *node) admit(q *Compiled) (Admission, error) {
	return n.Admit(n.t.Context(), q, exchange.Bearer{})
}

func (n *node) mustAdmit(sql string) Admission {
	n.t.Helper()
	a, err := n.admit(n.mustCompile(sql))
	must(n.t, err)
	return a
}

func TestARestrictedColumnShapesNothingForALowMember(t *testing.T) {
	kiosk, clinic, doctor := clinicCluster(t)
	clinic.configure(streamS + "level = 0\ncolumns.k.level = 2")
	for _, general := range []bool{false, true} {
		for _, sql := range []string{
			"FROM s [NOW]", "SELECT v FROM s WHERE k > 'a'", "SELECT count(*)" + tumbling + "GROUP BY k", "SELECT v FROM s [PARTITION BY k ROWS 1]",
			"SELECT count(*) FROM s [SESSION 1 HOUR BY k]", "SELECT sum(v)" + tumbling + "SAMPLE 5 PERCENT BY k", "SELECT v FROM s ORDER BY k LIMIT 1",
			"SELECT v FROM s [NOW] SAMPLE 5 PERCENT BY k", "SELECT v FROM (SELECT k, v FROM s [NOW]) [ROWS 1]", "SELECT count(*) FROM (SELECT DISTINCT * FROM s)",
		} {
			_, err := kiosk.compile(sql, Options{General: general})
			wantRefusal(t, err, "column k of stream s on node clinic", "[streams.s.columns.k]")
		}
		q, err := kiosk.compile("SELECT v FROM (FROM s [NOW] LIMIT 9)", Options{General: general})
		must(t, err)
		if columns := q.Stages[0].Sources[0].Feed.Columns; len(columns) != 1 || columns[0].Name != "v" {
			t.Errorf("the feed reads %v", columns)
		}
	}
	if open, shut := doctor.mustAdmit("SELECT v FROM s").Provenance, doctor.mustAdmit("SELECT k FROM s").Provenance; open.Label.Level != 0 || shut.Label.Level != 2 || shut.Tables[0] != "s" {
		t.Errorf("the labels are %v and %v", open, shut)
	}
}

func TestAQueryIsAdmittedAgainUnderNewLabels(t *testing.T) {
	kiosk, clinic, _ := clinicCluster(t)
	clinic.configure(streamS + "level = 0")
	q, key := kiosk.mustCompile("SELECT count(*) FROM s"), kiosk.Key(t.Context(), exchange.Bearer{})

	clinic.publish("s", 100, func(int) string { return `{"ts":"2020-01-01T00:00:00Z"}` })
	meshtest.Eventually(t, "the node offers the new count", func() bool {
		_, tables, err := kiosk.coordinator.Tables(t.Context(), exchange.Bearer{})
		return err == nil && tables.Table("s").Parts[0].Copies[0].Rows == 128
	})
	if kiosk.Key(t.Context(), exchange.Bearer{}) != key {
		t.Error("a longer log has changed the key")
	}

	// Every window tells of the times.
	clinic.configure(streamS + "level = 0\ncolumns.ts.level = 2")
	if kiosk.Key(t.Context(), exchange.Bearer{}) == key {
		t.Error("a new label has not changed the key")
	}
	_, err := kiosk.admit(q)
	wantRefusal(t, err, "column ts of stream s")
	_, err = kiosk.compile("SELECT _arrived FROM s [NOW]", Options{})
	wantRefusal(t, err, "column ts of stream s")

	clinic.configure(streamS + "level = 2")
	_, err = kiosk.admit(q)
	wantRefusal(t, err, "stream s on node clinic", "level 2")
	_, err = kiosk.compile("SELECT v FROM s [NOW]", Options{})
	wantRefusal(t, err, "stream s on node clinic", "level 2")
}

func TestALiteralIsKeptFromASourceThatFallsShortOfIt(t *testing.T) {
	kiosk, clinic, doctor := clinicCluster(t)
	kiosk.configure(streamS + "level = 0")
	clinic.configure(streamS + "level = 2")
	both := []string{"clinic", "kiosk"}
	for sql, want := range map[string]struct{ Nodes, Blind []string }{
		"SELECT sum(v)" + tumbling + "WHERE k = 'smith'":            {both, []string{"kiosk"}},
		"SELECT count(*) FILTER (k = 'smith')" + tumbling:           {both, []string{"kiosk"}},
		"SELECT median(v)" + tumbling + "WHERE k LIKE 'smith%'":     {both, []string{"kiosk"}},
		"SELECT count(*)" + tumbling + "GROUP BY k = 'smith'":       {both, []string{"kiosk"}},
		"SELECT 'x', sum(v), avg(d)" + tumbling + "WHERE b":         {both, nil},
		"SELECT approx_count_distinct(k)" + tumbling:                {both, nil},
		"SELECT k" + tumbling + "GROUP BY k HAVING k = 'smith'":     {both, nil},
		"SELECT v FROM s WHERE _node = 'kiosk' AND k = 'smith'":     {[]string{"kiosk"}, nil},
		"SELECT v FROM s WHERE _node NOT LIKE 'k%' AND k = 'smith'": {[]string{"clinic"}, nil},
	} {
		if got := doctor.mustAdmit(sql).Sources[0]; !slices.Equal(got.Nodes, want.Nodes) || !slices.Equal(got.Blind, want.Blind) {
			t.Errorf("%s is read from %+v", sql, got)
		}
	}
	_, err := kiosk.compile("SELECT v FROM s", Options{})
	wantRefusal(t, err, "WHERE _node NOT IN ('clinic')")
	if got := kiosk.mustAdmit("SELECT v FROM s WHERE _node NOT IN ('clinic')"); !reflect.DeepEqual(got.Sources[0].Nodes, []string{"kiosk"}) {
		t.Errorf("it is read from %+v", got)
	}
}

func TestANameIsKeptFromASourceThatMayNotKnowIt(t *testing.T) {
	kiosk, clinic, doctor := clinicCluster(t)
	kiosk.configure("[streams.s]\nschema = { v = 'INTEGER' }\nlevel = 0")
	clinic.configure("[streams.s]\nschema = { v = 'INTEGER', diagnosis = 'VARCHAR' }\nlevel = 2")
	want := Shards{Nodes: []string{"clinic", "kiosk"}, Blind: []string{"kiosk"}, Withheld: map[string][]string{"kiosk": {"diagnosis"}}}
	if got := doctor.mustAdmit("SELECT diagnosis, sum(v)" + tumbling + "GROUP BY ALL").Sources[0]; !reflect.DeepEqual(got, want) {
		t.Errorf("it is read from %+v", got)
	}
}

func TestATableIsHeldOnlyWhereItsLabelsAllow(t *testing.T) {
	kiosk, clinic, doctor := clinicCluster(t)
	clinic.write("t.csv", "k,cost\na,1\n")
	kiosk.write("t.csv", "k,town\na,x\n")
	const table = "[tables.%s]\npath = 't.csv'\nlevel = %d\n"
	clinic.configure(streamS + "level = 2\n" + fmt.Sprintf(table, "costs", 2))
	kiosk.configure("[streams.open]\nschema = { k = 'VARCHAR' }\nlevel = 0\n" + fmt.Sprintf(table, "towns", 0))
	_, err := kiosk.compile("SELECT cost FROM open [NOW] JOIN costs USING (k)", Options{})
	wantRefusal(t, err, "table costs on node clinic")

	// The literal is compared with a column of the clinic's too, so the kiosk is not asked for it.
	q := doctor.mustCompile("SELECT town FROM towns JOIN s [NOW] USING (k) WHERE k = 'smith' AND town <> 'y'")
	if got := q.Stages[0].Tables[0].SQL; got != "SELECT towns.k AS c0, towns.town AS c1 FROM main.towns AS towns WHERE (towns.town != 'y')" {
		t.Errorf("the table is %s", got)
	}

	clinic.configure(fmt.Sprintf(table, "costs", 2) + "[[tables.costs.release]]\nby = ['k']\naggregates = ['sum(cost)']\nlevel = 0\nmin_rows = 10\n")
	q = kiosk.mustCompile("SELECT total FROM open [NOW] JOIN (SELECT k, sum(cost) AS total FROM costs GROUP BY k) USING (k)")
	if nodes := q.Stages[0].Nodes; nodes[len(nodes)-1].General == nil {
		t.Errorf("the plan is\n%s", q.Describe())
	}
}

func TestASampleIsWarnedOf(t *testing.T) {
	t.Parallel()
	got := world(t).mustAdmit("SELECT v FROM s [NOW] SAMPLE 2.5 PERCENT").Warnings
	if !slices.Equal(got, []string{"the results are sampled: they come from about 2.5% of stream s"}) {
		t.Errorf("got %q", got)
	}
}

func TestAFeedQuotesNothingButItsOwnExpressions(t *testing.T) {
	t.Parallel()
	q := world(t).mustCompile("SELECT v + x AS w, 'smith' AS name, count(*) FROM s [RANGE 1 DAY] WHERE w /* smith */ > d GROUP BY ALL")
	packed, err := wire.Marshal(q.Stages[0].Sources[0].Feed)
	if err != nil || bytes.Contains(packed, []byte("smith")) {
		t.Errorf("the feed is %q, %v", packed, err)
	}
}
