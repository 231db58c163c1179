package joinplan_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/edged/edged/joinplan"
)

var (
	cases     = flag.Int("cases", 5000, "how many random problems to compare with the exhaustive search")
	firstSeed = flag.Int("seed", 0, "that of the first")
)

// seeded names the case in a failure, at less cost than a subtest for each.
type seeded struct {
	testing.TB
	seed int
}

func (s seeded) Fatalf(format string, args ...any) {
	s.Helper()
	s.TB.Fatalf("seed %d: %s", s.seed, fmt.Sprintf(format, args...))
}

func TestSearchEqualsExhaustiveSearch(t *testing.T) {
	covered := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*cases; seed++ {
		t, p := seeded{t, seed}, smallProblem(seed)
		want := exhaust(&p)
		plan, err := joinplan.Search(p)
		if err != nil {
			if !math.IsInf(want, 1) {
				t.Fatalf("%v, but there is a plan of %g s", err, want)
			}
			covered[checkError(t, p, err)]++
			continue
		}
		if !plan.Exact || !near(plan.Time.Seconds(), want) {
			t.Fatalf("time %v, exact %v; the best plan takes %g s", plan.Time, plan.Exact, want)
		}
		for feature := range check(t, &p, plan) {
			covered[feature]++
		}
	}
	t.Log(covered)
	for _, feature := range []string{
		"refusal", "no site", "unreachable", "third site", "replica", "shards", "empty table", "partial", "input",
		"attached", "nested block", "bushy", "cross product", "wide predicate", "shared link", "holder below its label",
		"key filter", "keys of a join", "reduced block", "some shards reduced",
	} {
		if covered[feature] < *cases/500 {
			t.Errorf("only %d of %d cases cover %q", covered[feature], *cases, feature)
		}
	}
}

// checkError fails the test unless err blames the right thing, and returns its kind.
func checkError(t testing.TB, p joinplan.Problem, err error) string {
	mended, whole := p, true
	mended.Links = nil
	for from, links := range p.Links {
		whole = whole && p.Sites[from].Speed > 0 && !slices.Contains(links, joinplan.Link{})
		mended.Links = append(mended.Links, slices.Repeat([]joinplan.Link{{Rate: 1}}, len(links)))
	}
	var refusal *joinplan.Refusal
	if !errors.As(err, &refusal) {
		if whole || !errors.Is(err, joinplan.ErrUnreachable) {
			t.Fatalf("unexpected error: %v", err)
		}
		return "unreachable"
	}
	if len(refusal.Denials) == 0 || !math.IsInf(exhaust(&mended), 1) {
		t.Fatalf("labels are not at fault: %v", err)
	}
	for _, d := range refusal.Denials {
		if requester := d.Member.Name == p.Sites[p.Requester].Member.Name; d.Label.Admits(d.Member) || requester == refusal.NoSite {
			t.Fatalf("false denial: %+v", d)
		}
	}
	if refusal.NoSite {
		return "no site"
	}
	return "refusal"
}

// Past the budget a plan may be slower, and must be as sound.
func TestIterativeSearchIsSound(t *testing.T) {
	var iterated int
	for seed := range 300 {
		t, g := seeded{t, seed}, newGenerator(seed)
		g.sites, g.shards = 2+g.IntN(6), 8
		p := g.cluster(false)
		p.Query = g.block(3+g.IntN(8), 2)
		exact, wantErr := joinplan.Search(p)
		p.Budget = int(g.spread(1, 1e5))
		plan, err := joinplan.Search(p)
		if !reflect.DeepEqual(err, wantErr) {
			t.Fatalf("error %v, but %v with the default budget", err, wantErr)
		}
		if err != nil {
			continue
		}
		check(t, &p, exact)
		check(t, &p, plan)
		if exact.Exact && !near(plan.Time.Seconds(), exact.Time.Seconds()) && (plan.Exact || plan.Time < exact.Time) {
			t.Fatalf("time %v, exact %v; the best plan takes %v", plan.Time, plan.Exact, exact.Time)
		}
		if again, _ := joinplan.Search(p); !reflect.DeepEqual(plan, again) {
			t.Fatalf("two searches gave two plans")
		}
		if !plan.Exact {
			iterated++
		}
	}
	if iterated < 100 {
		t.Errorf("only %d cases went past the budget", iterated)
	}
}

// A budget far below the default makes problems iterative that are small
// enough for their best plan to be known.
func TestIterativeSearchStaysNearTheBest(t *testing.T) {
	const seeds = 20
	for _, w := range workloads(14, 1) {
		if w.shape == "star" || w.shape == "clique" {
			w.relations = 10
		}
		var logs, worst float64
		for seed := range seeds {
			p := w.problem(seed)
			best := mustSearch(t, p)
			p.Budget = 20_000
			plan := mustSearch(t, p)
			if !best.Exact || plan.Exact {
				t.Fatalf("%v: exact is %v with the default budget, and %v with a small one", w, best.Exact, plan.Exact)
			}
			ratio := plan.Time.Seconds() / best.Time.Seconds()
			logs, worst = logs+math.Log(ratio), max(worst, ratio)
		}
		mean := math.Exp(logs / seeds)
		t.Logf("%v: mean %.2f, worst %.2f times the best", w, mean, worst)
		if mean > 1.3 || worst > 3 {
			t.Errorf("%v: too far from the best", w)
		}
	}
}

func mustSearch(t testing.TB, p joinplan.Problem) *joinplan.Plan {
	t.Helper()
	plan, err := joinplan.Search(p)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return plan
}

func TestSearchAtTheLimits(t *testing.T) {
	for seed := range 3 {
		t, g := seeded{t, seed}, newGenerator(seed)
		g.sites, g.shards = joinplan.MaxSites, 32
		p := g.cluster(false)
		p.Requester = joinplan.MaxSites - 1
		p.Sites[p.Requester].Member.Level, p.Sites[p.Requester].Member.Tags = 3, []string{"trusted"}
		p.Query = &joinplan.Block{Rows: 1}
		for range joinplan.MaxRelations {
			p.Query.Relations = append(p.Query.Relations, joinplan.Relation{Shards: g.table(), Columns: []joinplan.Column{{Width: 8, Output: true}}})
		}
		if seed > 0 { // The first is a cross product, whose rows would overflow.
			g.connect(p.Query)
		}
		p.Sites[p.Requester].Speed = 1e7
		check(t, &p, mustSearch(t, p))
	}
}
