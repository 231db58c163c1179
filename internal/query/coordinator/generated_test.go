//go:build cgo

package coordinator_test

import (
	"flag"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/sqlgen"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
)

var (
	firstSeed  = flag.Uint64("seed", 0, "the seed of the first generated query")
	queries    = flag.Uint64("queries", quickSlice, "how many queries to generate, with consecutive seeds")
	echo       = flag.Bool("echo", false, "log each generated query before it runs, to find one that crashes or hangs")
	shrinkTime = flag.Duration("shrink", 2*time.Minute, "how long to shrink each generated query that fails")
)

const (
	quickSlice = 150
	// A run stops at mostFailures, since more are likely to be the same fault.
	mostFailures = 10
)

func TestGeneratedQueries(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	l := newLab(t)
	g := sqlgen.Generator{Rules: query.RuleNames()}
	missing := slices.Clone(signs)
	var asked, invalid, withRows, failures uint64
	largeProof, start := false, time.Now()
	for ; asked < *queries && failures < mostFailures; asked++ {
		seed := *firstSeed + asked
		c := g.Case(seed)
		if *echo {
			t.Logf("seed %d: %s", seed, c.Query.SQL())
		}
		v := l.judge(c)
		switch {
		case v.invalid != nil:
			invalid++
			t.Logf("seed %d: the oracle fails: %v\n%s", seed, v.invalid, c.Query.SQL())
		case v.failed():
			failures++
			small, last := l.shrink(c, v, *shrinkTime)
			t.Errorf("seed %d: %s\n%v\n%v\nTo run it again: go test ./internal/query/coordinator -run TestGeneratedQueries -seed %[1]d -queries 1", seed, last.problem(), small, last.plan)
		default:
			missing = slices.DeleteFunc(missing, func(s sign) bool { return s.shown(l, c, v.plan) })
			largeProof = largeProof || v.plan.HasLargeProof()
		}
		if v.rows > 0 {
			withRows++
		}
	}
	t.Logf("%d queries, %.1f a second: %d with rows, %d that the oracle rejects, %d failed", asked, float64(asked)/time.Since(start).Seconds(), withRows, invalid, failures)
	if asked < quickSlice {
		return
	}
	if withRows < asked*3/5 || invalid > asked/20 {
		t.Errorf("of %d queries, only %d have rows, and the oracle rejects %d", asked, withRows, invalid)
	}
	if !largeProof {
		t.Error("no plan has a proof over many keys")
	}
	for _, s := range missing {
		t.Errorf("no plan shows %+v", s)
	}
}

// sign is how a plan shows that a rule was applied: it has a step. If other rules
// make that step too, or the rule has none, the plan must differ without the rule.
type sign struct{ step, rule string }

var signs = []sign{
	{step: "^join$"}, {step: "^left join$"}, {step: "^semi join$"}, {step: "^anti join$"}, {step: "^filter by subquery"}, {step: "^run whole"},
	{step: "^filter by keys"}, {step: "^filter by hashed keys"}, {step: "^partial aggregate"}, {step: `^first \d+ rows`},
	{step: "^join within the shard"}, {step: "^left join within the shard"}, {step: "^(semi|anti) join within the shard"}, {step: "^filter by subquery.* within the shard"},
	{step: "^aggregate", rule: "shardwise"}, {step: "^aggregate", rule: "early"}, {step: "limit$", rule: "early"},
	{rule: "pushdown"}, {rule: "transitive"},
}

func (s sign) count(p *coordinator.Plan) int {
	pattern := regexp.MustCompile(s.step)
	return len(slices.DeleteFunc(p.Steps(), func(step string) bool { return !pattern.MatchString(step) }))
}

// serials are the numbers in a fragment's made-up names, which shift even if a rule gives up.
var serials = regexp.MustCompile(`#\d+`)

func (s sign) shown(l *lab, c sqlgen.Case, p *coordinator.Plan) bool {
	if found := s.count(p) > 0; !found || s.rule == "" {
		return found
	}
	planned := func(without ...string) *coordinator.Plan {
		p, err := l.node(c.Entry).TryPlan(l.t.Context(), &coordinator.Trial{Request: query.Request{SQL: c.Query.SQL(), Without: append(without, "links", "learning")}})
		must(l.t, err)
		return p
	}
	with, without := planned(), planned(s.rule)
	if s.step != "" {
		return s.count(with) > s.count(without)
	}
	return serials.ReplaceAllString(with.String(), "") != serials.ReplaceAllString(without.String(), "")
}

// The planted fault is an oracle to which a left join is an inner one.
func TestAGeneratedFailureShrinks(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	l := newLab(t)
	l.reword = strings.NewReplacer("LEFT JOIN", "JOIN").Replace
	var g sqlgen.Generator
	for seed := range uint64(quickSlice) {
		c := g.Case(seed)
		if sql := c.Query.SQL(); !strings.Contains(sql, "LEFT JOIN") || len(sql) > 300 {
			continue
		}
		if v := l.judge(c); v.failed() {
			small, last := l.shrink(c, v, time.Hour)
			if !last.failed() || len(small.World.String()) > 200 || len(small.Query.SQL()) >= len(c.Query.SQL()) || len(small.Without) != len(query.RuleNames()) {
				t.Errorf("%s\nshrinks only to\n%v", c.Query.SQL(), small)
			}
			return
		}
	}
	t.Error("no query meets the fault")
}
