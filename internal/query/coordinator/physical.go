package coordinator

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/joinplan"
)

const (
	// A plan is used again until an estimate behind it moves by the factor drift.
	// Round trips within jitter of each other count as the same.
	drift  = 1.25
	jitter = 2 * time.Millisecond
	// longAnswer is the number of rows from which to print them costs more than to make them.
	longAnswer = 100_000
)

// physicalPlan is a query's fragments and their sites, with all that the choice rested on. It never changes.
type physicalPlan struct {
	*sqlsplit.Plan
	problem joinplan.Problem
	shards  shardPlacements
	// assumed holds each fact that the planner asked for. One that was not known is zero.
	assumed map[string]sqlsplit.Fact
	// packed holds each site's fragments as its order carries them.
	packed map[string][]byte
}

// planFor returns the query's last plan if that is still valid, or else a new one.
func (c *compiled) planFor(problem joinplan.Problem, shards shardPlacements, facts sqlsplit.Facts) (*physicalPlan, error) {
	if last := c.lastPlan.Load(); last != nil && last.valid(problem, shards, facts) {
		return last, nil
	}
	if err := checkRoom(problem.Sites, shards); err != nil {
		return nil, err
	}
	recorder := factRecorder{facts, map[string]sqlsplit.Fact{}}
	made, err := c.Plan(problem, shards, recorder)
	if err != nil {
		return nil, err
	}
	p := &physicalPlan{Plan: made, problem: problem, shards: shards, assumed: recorder.given}
	if err := p.pack(); err != nil {
		return nil, err
	}
	c.lastPlan.Store(p)
	return p, nil
}

func (p *physicalPlan) valid(problem joinplan.Problem, shards shardPlacements, facts sqlsplit.Facts) bool {
	for signature, assumed := range p.assumed {
		if now, _ := facts.Get(signature); !near(now.Value, assumed.Value) {
			return false
		}
	}
	return reflect.DeepEqual(p.problem.Sites, problem.Sites) &&
		maps.EqualFunc(p.shards, shards, func(a, b sqlsplit.Placement) bool { return reflect.DeepEqual(a, b) }) &&
		slices.EqualFunc(p.problem.Links, problem.Links, func(a, b []joinplan.Link) bool { return slices.EqualFunc(a, b, similarLinks) })
}

func near(a, b float64) bool { return a <= b*drift && b <= a*drift }

func similarLinks(a, b joinplan.Link) bool {
	return near(a.Rate, b.Rate) && ((a.RTT-b.RTT).Abs() <= jitter || near(a.RTT.Seconds(), b.RTT.Seconds()))
}

func (p *physicalPlan) siteOf(f *sqlsplit.Fragment) string {
	return p.problem.Sites[f.Site].Member.Name
}

// pack deals the fragments out to their sites.
func (p *physicalPlan) pack() error {
	fragments := make([]protocol.Fragment, len(p.Fragments))
	for id, f := range p.Fragments {
		fragments[id] = protocol.Fragment{ID: id, SQL: f.SQL, Scans: f.Scans, Text: f.Text, Long: f.Text && f.Rows > longAnswer}
		for _, in := range f.Pieces {
			from := p.siteOf(p.Fragments[in.Fragment])
			fragments[id].Pieces = append(fragments[id].Pieces, protocol.Input{Name: in.Name, Fragment: in.Fragment, From: from})
			if to := p.siteOf(f); to != from {
				fragments[in.Fragment].To = ordered.Add(fragments[in.Fragment].To, to)
			}
		}
	}
	bySite := map[string][]protocol.Fragment{}
	for id, f := range p.Fragments {
		bySite[p.siteOf(f)] = append(bySite[p.siteOf(f)], fragments[id])
	}
	p.packed = map[string][]byte{}
	for name, list := range bySite {
		packed, err := wire.Pack(list)
		if errors.Is(err, wire.ErrTooLarge) {
			return fault.New(fault.Invalid, "the query's fragments for node %s are larger than %d MiB", name, wire.MaxFrame>>20).Fix("Ask a smaller query.")
		}
		if err != nil {
			return err
		}
		p.packed[name] = packed
	}
	return nil
}

// canSpare reports whether a site holds shards that the plan reads, and each of those has another copy.
func (p *physicalPlan) canSpare(site string) bool {
	holds := false
	for _, shard := range p.shards {
		if !slices.Contains(shard.Nodes, site) {
			continue
		}
		if len(shard.Nodes) == 1 {
			return false
		}
		holds = true
	}
	return holds
}
