//go:build cgo

package lookup

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

// span is a row of a window, which has the columns k and v.
type span struct {
	k                int64
	v                string
	from, to, copies int64
}

// questionOf returns one about so many instants, which are a second apart.
func questionOf(instants int, spans ...span) operator.Question {
	rows := vector.NewBatch([]vector.Type{vector.Bigint, vector.Varchar, vector.Bigint, vector.Bigint, vector.Bigint})
	for _, s := range spans {
		for i, value := range []vector.Value{{Int: s.k}, {Text: s.v}, {Int: s.from}, {Int: s.to}, {Int: s.copies}} {
			rows.Columns[i].Append(value)
		}
		rows.Rows++
	}
	q := operator.Question{Inputs: []operator.Spans{{Types: rows.Types()[:2], Each: func(yield func(vector.Batch, error) bool) { yield(rows, nil) }}}}
	for i := range int64(instants) {
		q.Instants = append(q.Instants, i*1e6)
	}
	return q
}

// generalOf returns the node for a query in which AIR is the window, and NOW the instant.
func generalOf(sql string) *plan.General {
	const window = `(SELECT c0 AS k, c1 AS v FROM "window" AS w%s) AS air`
	one := strings.NewReplacer("AIR", fmt.Sprintf(window, ""), "NOW", `(SELECT "edged#now" FROM "edged#instants")`)
	many := strings.NewReplacer("AIR", fmt.Sprintf(window, ` WHERE w."edged#instant" = i."edged#instant"`), "NOW", `i."edged#now"`)
	return &plan.General{
		Names: []string{"window"},
		One:   "SELECT * FROM (" + one.Replace(sql) + ") ORDER BY ALL",
		Many:  `SELECT i."edged#instant", result.* FROM "edged#instants" AS i, LATERAL (` + many.Replace(sql) + ") AS result ORDER BY ALL",
	}
}

func (n *node) ask(g *plan.General, types []vector.Type, q operator.Question) (rows string, failed *operator.Failure, meta Meta) {
	n.t.Helper()
	answer, meta, err := n.Ask(n.t.Context(), g, types, q, Options{Zone: "Asia/Shanghai"})
	must(n.t, err)
	answer.Columns = slices.Insert(answer.Columns, 0, vector.Vector{Type: vector.Bigint, Ints: answer.At})
	return shown(answer.Batch), answer.Failure, meta
}

func lone(t *testing.T) *node {
	t.Parallel()
	n := newCluster(t, privacy.Member{Name: "home", Level: 1})[0]
	n.offer(twoSites, 1)
	return n
}

var (
	twoTexts   = []vector.Type{vector.Varchar, vector.Varchar}
	twoNumbers = []vector.Type{vector.Bigint, vector.Bigint}
)

func TestManyInstantsAreOneStatementAndAgreeWithEachAlone(t *testing.T) {
	n := lone(t)
	q := questionOf(4, span{1, "a", 0, 2, 1}, span{2, "b", 1, 2, 2}, span{9, "c", 3, 4, 1})
	for _, tc := range []struct {
		sql, want string
		types     []vector.Type
	}{
		{"SELECT town, v FROM AIR JOIN sites USING (k)", "0,Ely,a|1,Ely,a|1,Rye,b|1,Rye,b", twoTexts},
		{"SELECT count(*), hour(NOW) * 100 + second(NOW) FROM AIR", "0,1,800|1,3,801|2,0,802|3,1,803", twoNumbers},
		{"SELECT k, (SELECT count(*) FROM AIR) FROM AIR WHERE k > 1", "1,2,3|1,2,3|3,9,1", twoNumbers},
		{"SELECT k, count(*) FROM AIR GROUP BY GROUPING SETS ((), (k))", "0,1,1|0,NULL,1|1,1,1|1,2,2|1,NULL,3|2,NULL,0|3,9,1|3,NULL,1", twoNumbers},
		{"SELECT v FROM AIR", "0,a,1|1,a,1|1,b,2|1,b,3|3,c,1", []vector.Type{vector.Varchar, vector.Bigint}},
	} {
		g := generalOf(tc.sql)
		g.Numbered = tc.types[0] != tc.types[1]
		for _, statements := range []int{1, 4} {
			got, failed, meta := n.ask(g, tc.types, q)
			if ran := len(n.spy.taken()); got != tc.want || failed != nil || meta.Warnings != nil || ran != statements {
				t.Errorf("%s\n%d statements give %s, %v and %q", tc.sql, ran, got, failed, meta.Warnings)
			}
			g.Many = ""
		}
	}
}

func TestLargeWindowsAreDealtOutWhole(t *testing.T) {
	n, r := lone(t), rand.New(rand.NewPCG(1, 1))
	const instants = 30
	var spans []span
	var sums, counts [instants]int64
	for k := range int64(3 * batchRows) {
		from := k * instants / (3 * batchRows)
		s := span{k, "x", from, min(from+1+r.Int64N(4), instants), 1 + r.Int64N(2)}
		spans = append(spans, s)
		for at := s.from; at < s.to; at++ {
			sums[at] += k * s.copies
			counts[at] += s.copies
		}
	}
	var want []string
	for at := range instants {
		want = append(want, fmt.Sprintf("%d,%d,%d", at, sums[at], counts[at]))
	}
	if got, _, _ := n.ask(generalOf("SELECT sum(k)::BIGINT, count(*) FROM AIR"), twoNumbers, questionOf(instants, spans...)); got != strings.Join(want, "|") {
		t.Errorf("got %s", got)
	}
}

func TestTheAnswerEndsAtTheFirstInstantOfABadRow(t *testing.T) {
	n := lone(t)
	q := questionOf(64, span{1, "7", 0, 1, 1}, span{1, "oops", 20, 22, 1}, span{2, "8", 21, 23, 1})
	got, failed, meta := n.ask(generalOf("SELECT k, v::BIGINT FROM AIR JOIN sites USING (k)"), twoNumbers, q)
	const why = "Could not convert string 'oops' to INT64"
	if ran := len(n.spy.taken()); got != "0,1,7" || *failed != (operator.Failure{Instant: 20, Why: why, Malformed: true}) || meta.Warnings != nil || ran > 15 {
		t.Errorf("%d statements give %s, %v and %q", ran, got, failed, meta.Warnings)
	}
	_, failed, meta = n.ask(generalOf("SELECT k, town::BIGINT FROM AIR JOIN sites USING (k)"), twoNumbers, questionOf(1, span{1, "", 0, 1, 1}))
	if failed == nil || meta.Provenance.Label.Level != 1 {
		t.Errorf("the reasons %v have the provenance %v", failed, meta.Provenance)
	}
}

func TestAFailureOfManyAloneIsReported(t *testing.T) {
	n := lone(t)
	g, q := generalOf("SELECT k, k FROM AIR"), questionOf(3, span{5, "", 0, 3, 1})
	for failure, warning := range map[error]string{fault.New(fault.Failed, "INTERNAL Error: lost a column"): "lost a column", engine.ErrMemory: ""} {
		n.spy.intercept(func(_ context.Context, st coordinator.Statement) error {
			if st.SQL == g.Many {
				return failure
			}
			return nil
		})
		got, failed, meta := n.ask(g, twoNumbers, q)
		if got != "0,5,5|1,5,5|2,5,5" || failed != nil || (warning == "") != (meta.Warnings == nil) || !strings.Contains(fmt.Sprint(meta.Warnings), warning) {
			t.Errorf("after %v, got %s, %v and %q", failure, got, failed, meta.Warnings)
		}
	}
}

func TestWhatIsNoRowsFaultIsReturned(t *testing.T) {
	n := lone(t)
	g, q := generalOf("SELECT town, v FROM AIR JOIN sites USING (k)"), questionOf(3, span{1, "a", 0, 3, 1})
	guest := Options{Bearer: exchange.Bearer{Token: "guest"}}
	if _, _, err := n.Ask(t.Context(), g, twoTexts, q, guest); !isKind(err, fault.Refused) {
		t.Errorf("for a table that the bearer may not read, got %v", err)
	}
	for _, kind := range []fault.Kind{fault.Unreachable, fault.Failed} {
		n.spy.intercept(func(context.Context, coordinator.Statement) error { return fault.New(kind, "no") })
		if _, _, err := n.Ask(t.Context(), g, twoTexts, q, Options{}); !isKind(err, kind) {
			t.Errorf("got %v", err)
		}
	}
	n.spy.intercept(nil)
	n.cluster.Memory = 4 << 10
	if _, _, err := n.Ask(t.Context(), g, twoTexts, questionOf(1, span{1, "a", 0, 1, 100}), Options{}); !strings.Contains(fmt.Sprint(err), "Use a shorter window") {
		t.Errorf("for a large answer, got %v", err)
	}
}

func TestAWindowsLabelGoesWithItsRows(t *testing.T) {
	t.Parallel()
	nodes := newCluster(t, privacy.Member{Name: "home", Level: 1}, privacy.Member{Name: "north"})
	home := nodes[0]
	nodes[1].offer(twoSites, 0, home)
	g, q := generalOf("SELECT town, v FROM AIR JOIN sites USING (k)"), questionOf(1, span{2, "b", 0, 1, 1})
	o := Options{Provenance: exchange.Provenance{Label: privacy.Label{Level: 1}, Tables: []string{"air"}}}
	answer, meta, err := home.Ask(t.Context(), g, twoTexts, q, o)
	must(t, err)
	if got := shown(answer.Batch); got != "Rye,b" || meta.Provenance.Label.Level != 1 || !slices.Equal(meta.Provenance.Tables, []string{"air", "sites"}) {
		t.Errorf("got %s, with the provenance %v", got, meta.Provenance)
	}
	explained, err := home.PlanGeneral(t.Context(), g, [][]vector.Type{q.Inputs[0].Types}, o)
	must(t, err)
	for _, f := range explained.Fragments {
		if f.Node != "home" && f.Label.Level > 0 {
			t.Errorf("%s is given the window's rows", f.Node)
		}
	}
}

func BenchmarkAsk(b *testing.B) {
	n := newCluster(b, privacy.Member{Name: "home"})[0]
	n.offer(twoSites, 0)
	for _, instants := range []int{1, 10_000} {
		var spans []span
		for at := range int64(instants) {
			spans = append(spans, span{at % 3, "x", at, at + 1, 1})
		}
		g, q := generalOf("SELECT town, v FROM AIR JOIN sites USING (k)"), questionOf(instants, spans...)
		b.Run(fmt.Sprint(instants, " instants"), func(b *testing.B) {
			for b.Loop() {
				_, _, err := n.Ask(b.Context(), g, twoTexts, q, Options{})
				must(b, err)
			}
		})
	}
}
