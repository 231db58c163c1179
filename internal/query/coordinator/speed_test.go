//go:build cgo

package coordinator_test

import (
	"slices"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

func TestEstimatesLearnFromFinishedQueries(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.spread("t", "SELECT i AS k, 'x' || i AS s FROM range(10000) r(i)", "b")
	const sql = "SELECT k FROM t WHERE s LIKE '%777'"
	estimate := func(without ...string) float64 {
		ex, err := c.node("a").Explain(t.Context(), query.Request{SQL: sql, Without: without}, false)
		must(t, err)
		return ex.Fragments[len(ex.Fragments)-1].Rows
	}
	guess := estimate()
	_, err := c.node("a").ask(sql)
	must(t, err)
	if learned, blind := estimate(), estimate("learning"); guess < 1000 || learned != 10 || blind != guess {
		t.Errorf("guessed %v rows, then %v, and %v without learning", guess, learned, blind)
	}
}

func TestAPlanIsKeptUntilALinkMoves(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.spread("t", "FROM range(100)", "b")
	at := func(rate float64) *sqlsplit.Plan {
		p, err := c.node("a").TryPlan(t.Context(), &coordinator.Trial{Request: query.Request{SQL: "FROM t"}, Adjust: func(p *joinplan.Problem) {
			p.Links = [][]joinplan.Link{{{}, {Rate: rate}}, {{Rate: rate}, {}}}
		}})
		must(t, err)
		return p.Physical()
	}
	if first := at(1e6); at(1.1e6) != first || at(1e5) == first {
		t.Error("want the same plan after jitter, and a new one after a drop")
	}
}

func TestAnUnknownRuleIsNamed(t *testing.T) {
	t.Parallel()
	_, err := newCluster(t, plain("a")...).node("a").Query(t.Context(), query.Request{SQL: "SELECT 1", Without: []string{"joins"}})
	wantFault(t, err, fault.Invalid, `no rule "joins"`, "key-filters")
}

func TestASiteWithAnotherHashGetsExactKeys(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.spread("few", "SELECT md5(i::VARCHAR) AS k FROM range(2000) r(i)", "a")
	c.spread("many", "SELECT md5(i::VARCHAR) AS k, i FROM range(20000) r(i)", "b")
	hashes := func() bool {
		st := &coordinator.Trial{Request: query.Request{SQL: "SELECT k, i FROM few JOIN many USING (k)", Without: []string{"learning"}}, Adjust: func(p *joinplan.Problem) {
			p.Links = [][]joinplan.Link{{{}, {Rate: 1e3}}, {{Rate: 1e4}, {}}}
		}}
		p, result, err := c.node("a").Try(t.Context(), st)
		must(t, err)
		result.Close()
		if result.Piece.Rows != 2000 {
			t.Errorf("got %d rows\n%v", result.Piece.Rows, p)
		}
		return p.Hashes
	}
	if !hashes() {
		t.Fatal("the plan has no Bloom filter")
	}
	meshtest.Eventually(t, "b is idle", func() bool { return c.node("b").site.Running() == 0 })
	c.node("b").engine.Hash++
	if hashes() {
		t.Error("a Bloom filter crossed between two hash functions")
	}
}

func TestALargePieceLeavesWhileItIsMade(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "a", Level: 1}, privacy.Member{Name: "b", Level: 1})
	c.spread("t", "SELECT i AS k, hash(i) AS h FROM range(1500000) r(i)", "b")
	// Without placement, the whole column must travel. It is too large to stay in memory.
	for _, sql := range []string{"SELECT bit_xor(h), count(*) FROM t", "SELECT count(DISTINCT h) FROM t WHERE k % 2 = 0"} {
		want, err := c.oracle.Ask(sql)
		must(t, err)
		if got, _, err := c.node("a").askSkewed(sql, 0, "placement"); err != nil || flat(got) != flat(want) {
			t.Errorf("%s gives %q, %v, want %q", sql, flat(got), err, flat(want))
		}
	}
	entries := c.node("b").entries()
	first := entries[0].Query
	entries = slices.DeleteFunc(entries, func(e exchange.Entry) bool { return e.Query != first })
	var rows, bytes int64
	for _, e := range entries {
		rows, bytes = rows+e.Rows, bytes+e.Bytes
	}
	if len(entries) < 2 || len(entries) > 30 || rows != 1_500_000 || bytes < 8*rows {
		t.Errorf("%d audit entries add up to %d rows and %d bytes", len(entries), rows, bytes)
	}

	// The cause must outrun the broken transfer, which would be taken for a lost node.
	c.node("a").fails("SELECT h, CASE WHEN k = 1499999 THEN error('late') END FROM t", fault.Failed, "late")
}
