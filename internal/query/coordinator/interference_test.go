//go:build cgo

package coordinator_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/sqlgen"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// perCluster is how many seeds in a row share their members.
const perCluster = 10 * sqlgen.PerWorld

// tally counts what a run of cases has put to the test.
type tally struct {
	asked, cleared, refused int
	// observed counts the answers to the observer, and lent the queries of others,
	// over data that it may not read, in which it was sent something.
	observed, lent int
	// stopped counts the plans that ignored the labels, and that a sender stopped.
	stopped, failures int
	// reworded counts the queries that the observer took part in with other literals, and probed its own of hidden names.
	reworded, probed int
}

// TestNonInterference asks each query of two clusters that differ only in what one member
// may not read: values, names of columns and fields, columns that appear later, and the
// literals that others compare with those. All that reaches that member must be the same.
func TestNonInterference(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	var count tally
	g := sqlgen.Generator{Rules: query.RuleNames()}
	for seed, end := *firstSeed, *firstSeed+*queries; seed < end && count.failures < mostFailures; {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			tw := newTwins(t, seed/perCluster)
			for last := min(end, (seed/perCluster+1)*perCluster); seed < last && count.failures < mostFailures; seed++ {
				c := g.Case(seed)
				var problem string
				if tw.load(c.World, seed/sqlgen.PerWorld) {
					problem = tw.judgeSchemas(seed/sqlgen.PerWorld, &count)
				}
				problem += tw.judge(c, &count)
				if problem != "" {
					count.failures++
					t.Errorf("seed %d: %s\n%s\nTo run it again: go test ./internal/query/coordinator -run TestNonInterference -seed %[1]d -queries 1", seed, problem, c.Query.SQL())
				}
			}
			t.Logf("%+v", count)
		})
	}
	if n := count.asked; n >= quickSlice && (count.cleared < n/5 || count.refused < n/10 || count.observed < n/15 || count.lent < n/100 || count.stopped == 0 || count.probed < n/10 || count.reworded < n/1000) {
		t.Errorf("the cases test too little: %+v", count)
	}
}

// observation is one asking, and all that the observer got of it.
type observation struct {
	answer oracle.Answer
	plan   *coordinator.Plan
	err    error
	heard  map[string]string
}

// twinCase is how a case is put.
type twinCase struct {
	sqlgen.Case
	// sql has the text for each cluster.
	sql       [2]string
	requester privacy.Member
	// blind has the planner take every site for cleared, which leaves it to the senders.
	blind bool
}

func (tw *twins) ask(i int, c twinCase) (s observation) {
	entry := tw.labs[i].node(c.requester.Name)
	st := &coordinator.Trial{Request: query.Request{SQL: c.sql[i], Without: c.Without}, Adjust: func(p *joinplan.Problem) {
		skew(p, c.Skew)
		for site, s := range p.Sites {
			if c.blind {
				p.Sites[site].Member.Level, p.Sites[site].Member.Tags = privacy.MaxLevel, testTags
			}
			// The observer is the best place for any step, so that only labels keep work from it.
			if s.Member.Name == tw.observer.Name && s.Member.Name != c.requester.Name {
				p.Sites[site].Speed = 1e10
				for other := range p.Sites {
					p.Links[other][site].Rate *= 1e3
					p.Links[site][other].Rate *= 30
				}
			}
		}
	}}
	// Which fragments a site is asked to run is not hidden from it, and a cleared requester's proofs sway that.
	if c.requester.Name != tw.observer.Name {
		st.Without = append(slices.Clip(st.Without), "shardwise")
	}
	entry.ForgetFacts()
	// On a busy machine a replica may have fallen silent in one cluster, which would then avoid it for a while.
	entry.ClearSuspects()
	s.answer, s.plan, s.err = entry.put(st)
	s.heard = tw.taps[i][tw.observer.Name].take(tw.labs[i].cluster)
	if c.requester.Name == tw.observer.Name && !c.blind {
		rows := slices.SortedFunc(slices.Values(s.answer.Rows), slices.Compare)
		s.heard["the answer"], s.heard["the error"], s.heard["the plan"] = fmt.Sprint(rows), fmt.Sprint(s.err), s.plan.String()
	}
	return s
}

// differs returns the first thing that the observer got differently. A query that fails may end at any point.
func (s observation) differs(o observation) string {
	for _, what := range slices.Sorted(maps.Keys(s.heard)) {
		if other, ok := o.heard[what]; other != s.heard[what] && (ok || s.err == nil && o.err == nil) {
			return fmt.Sprintf("%.10s is %.300q in one world and %.300q in the other", what, s.heard[what], other)
		}
	}
	return ""
}

func (tw *twins) put(c sqlgen.Case) twinCase {
	sql := c.Query.SQL()
	put := twinCase{Case: c, requester: tw.observer, blind: c.Skew%7 < 2}
	if c.Skew%2 == 0 {
		// The best cleared of the others, who is most likely to be answered.
		put.requester = slices.MaxFunc(tw.members, func(a, b privacy.Member) int { return 3*int(a.Level-b.Level) + len(a.Tags) - len(b.Tags) })
	}
	put.sql = [2]string{sql, sql}
	// A planner that takes every site for cleared cannot keep a literal from one.
	if put.requester.Name != tw.observer.Name && !put.blind {
		put.sql[1] = tw.policy.otherLiterals(sql, tw.observer)
	}
	// A star that is only passed through reads nothing more.
	for i := 0; i < len(put.sql) && c.Skew%3 == 0 && !strings.Contains(sql, "_node"); i++ {
		put.sql[i] = tableInFrom.ReplaceAllString(put.sql[i], []string{"(FROM $1) $2", "(SELECT COLUMNS(*) FROM $1 LIMIT 99999) $2"}[c.Skew/6%2])
	}
	return put
}

func (tw *twins) judge(generated sqlgen.Case, count *tally) (problem string) {
	c := tw.put(generated)
	first := tw.ask(0, c)
	cleared, refused := tw.policy.clears(c.requester, generated.Query.SQL()), first.err != nil && fault.From(first.err).Kind == fault.Refused
	bySender := refused && strings.Contains(first.err.Error(), "refuses to send")
	count.asked++
	switch {
	case bySender && c.blind:
		count.stopped++
	case refused && (cleared || bySender):
		return fmt.Sprintf("%s is refused what it may read: %v", c.requester.Name, first.err)
	case refused:
		count.refused++
	default:
		want, invalid := tw.labs[0].oracleFor(c.sql[0]).Ask(c.sql[0])
		if invalid != nil {
			return ""
		}
		if first.err != nil {
			return fmt.Sprintf("%v\n%v", first.err, first.plan)
		}
		if difference := first.answer.Differs(want, oracle.Ordered(c.sql[0])); difference != "" {
			return fmt.Sprintf("%s\n%v", difference, first.plan)
		}
		if cleared {
			count.cleared++
		}
		if c.requester.Name == tw.observer.Name {
			count.observed++
		} else if len(first.heard) > 0 && !first.plan.Label().Admits(tw.observer) {
			count.lent++
		}
	}
	if len(first.heard) == 0 {
		return ""
	}
	if c.sql[0] != c.sql[1] {
		count.reworded++
	}
	// Which of several equal rows stands for a group may vary, so a difference must last. A leak would.
	for range 4 {
		second := tw.ask(1, c)
		problem = first.differs(second) + second.differs(first)
		if problem == "" && (first.plan == nil || !first.plan.NewlyProven() || c.requester.Name != tw.observer.Name) {
			return ""
		}
		first = tw.ask(0, c)
	}
	if problem == "" {
		return ""
	}
	return fmt.Sprintf("for %s, asked by %s: %s\n%v", tw.observer.Name, c.requester.Name, problem, first.plan)
}
