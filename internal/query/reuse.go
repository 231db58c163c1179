package query

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/joinplan"
)

const (
	// knownFacts is how many row counts of finished queries a node remembers.
	knownFacts = 4096
	// A plan is used again until an estimate behind it moves by the factor drift.
	// Round trips within jitter of each other count as the same.
	drift  = 1.25
	jitter = 2 * time.Millisecond
)

// search is a plan, and all that it was made from.
type search struct {
	*sqlsplit.Plan
	problem joinplan.Problem
	placed  map[*sqlsplit.Read]sqlsplit.Placement
	// assumed holds each fact that the planner asked for. One that was not known is zero.
	assumed map[string]sqlsplit.Fact
	// packed holds each site's fragments as its order carries them.
	packed map[string][]byte
}

// asking is the facts that a planner draws on, which notes those that it gives.
type asking struct {
	source func(signature string) (sqlsplit.Fact, bool)
	given  map[string]sqlsplit.Fact
}

// Get keeps to its first answer.
func (a asking) Get(signature string) (sqlsplit.Fact, bool) {
	fact, ok := a.given[signature]
	if !ok {
		fact, _ = a.source(signature)
		a.given[signature] = fact
	}
	return fact, fact.Value > 0
}

// search returns the query's last plan if that still stands, or else a new one.
func (c *compiled) search(problem joinplan.Problem, placed map[*sqlsplit.Read]sqlsplit.Placement, known factsOf, off switches) (*search, error) {
	source := known.Get
	if off.learning {
		source = func(string) (sqlsplit.Fact, bool) { return sqlsplit.Fact{}, false }
	}
	if last := c.last.Load(); last != nil && last.stands(problem, placed, source) {
		return last, nil
	}
	if err := checkRoom(problem.Sites, placed); err != nil {
		return nil, err
	}
	facts := asking{source, map[string]sqlsplit.Fact{}}
	made, err := c.Plan(problem, placed, facts)
	if err != nil {
		return nil, err
	}
	next := &search{Plan: made, problem: problem, placed: placed, assumed: facts.given}
	if next.packed, err = pack(made, problem.Sites); err != nil {
		return nil, err
	}
	c.last.Store(next)
	return next, nil
}

func (old *search) stands(problem joinplan.Problem, placed map[*sqlsplit.Read]sqlsplit.Placement, source func(string) (sqlsplit.Fact, bool)) bool {
	near := func(a, b float64) bool { return a <= b*drift && b <= a*drift }
	for signature, assumed := range old.assumed {
		if now, _ := source(signature); !near(now.Value, assumed.Value) {
			return false
		}
	}
	return reflect.DeepEqual(old.problem.Sites, problem.Sites) &&
		maps.EqualFunc(old.placed, placed, func(a, b sqlsplit.Placement) bool { return reflect.DeepEqual(a, b) }) &&
		slices.EqualFunc(old.problem.Links, problem.Links, func(a, b []joinplan.Link) bool {
			return slices.EqualFunc(a, b, func(a, b joinplan.Link) bool {
				return near(a.Rate, b.Rate) && ((a.RTT-b.RTT).Abs() <= jitter || near(a.RTT.Seconds(), b.RTT.Seconds()))
			})
		})
}

// learn keeps what a run has shown. All of it came under labels that this node and the requester satisfy.
func (s *Service) learn(p *plan, out *outcome) {
	if p.off.learning || p.partial {
		return
	}
	outputs := map[int]sqlsplit.Output{}
	for _, m := range out.Measured {
		outputs[m.Fragment] = sqlsplit.Output{Rows: float64(max(m.Rows, 0)), Bytes: float64(max(m.Bytes, 1))}
	}
	for signature, fact := range p.Learn(outputs, p.facts) {
		s.facts.Add(p.facts.key(signature), fact)
	}
}
