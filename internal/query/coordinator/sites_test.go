//go:build cgo

package coordinator_test

import (
	"slices"
	"testing"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// staged is a cluster whose nodes have the speeds and conditions that a test gives them.
type staged struct {
	coordinator.Cluster
	speeds     map[string]float64
	conditions map[string]discovery.Condition
}

func (s staged) Snapshot() discovery.Snapshot {
	snap := s.Cluster.Snapshot()
	for i, n := range snap.Nodes {
		snap.Nodes[i].Offer.Speed, snap.Nodes[i].Condition = s.speeds[n.Member.Name], s.conditions[n.Member.Name]
	}
	return snap
}

func TestJoinsMoveToAStrongerPermittedPeer(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "entry", Level: 1}, privacy.Member{Name: "peer", Level: 1}, privacy.Member{Name: "low"})
	c.spread("x", "SELECT i % 16 AS k, i AS v FROM range(2000) r(i)", "entry")
	c.spread("y", "SELECT i % 16 AS k, i AS w FROM range(2000) r(i)", "entry")
	const sql = "SELECT sum(v * w % 7) FROM x JOIN y USING (k)"
	entry := c.node("entry")
	want, err := c.oracle.Ask(sql)
	must(t, err)

	type conditions = map[string]discovery.Condition
	planAt := func(entrySpeed float64, now conditions) *coordinator.Plan {
		entry.SetCluster(staged{entry.discovery, map[string]float64{"entry": entrySpeed, "peer": 1e5, "low": 1e9}, now})
		p, err := entry.TryPlan(t.Context(), &coordinator.Trial{Request: query.Request{SQL: sql, Without: []string{"links", "learning"}}})
		must(t, err)
		return p
	}
	for name, test := range map[string]struct {
		speed float64
		now   conditions
		site  string
	}{
		"idle":          {1e5, nil, "entry"},
		"weak":          {1e4, nil, "peer"},
		"busy":          {1e5, conditions{"entry": {Load: 1}}, "peer"},
		"hot":           {1e5, conditions{"entry": {Temperature: 85}}, "peer"},
		"peer busy too": {1e5, conditions{"entry": {Load: 1}, "peer": {Load: 1}}, "entry"},
	} {
		p := planAt(test.speed, test.now)
		if last := p.Fragments[max(len(p.Fragments)-2, 0)]; p.SiteOf(last) != test.site {
			t.Errorf("%s: the join is not at %s:\n%v", name, test.site, p)
		}
		result, err := entry.Execute(t.Context(), p, entry.door.Issue())
		must(t, err)
		if got, err := collect(result); err != nil || got.Differs(want, false) != "" {
			t.Errorf("%s: got %q, %v", name, flat(got), err)
		}
		if !slices.ContainsFunc(p.Sites(), func(s joinplan.Site) bool { return s.Member.Name == "low" }) || p.Packed("low") != nil {
			t.Errorf("%s: the forbidden node was no candidate, or got work:\n%v", name, p)
		}
	}

	idle := planAt(1e5, nil)
	for name, now := range map[string]conditions{
		"equal loads":  {"entry": {Load: 1}, "peer": {Load: 1}, "low": {Load: 1}},
		"shared cores": {"entry": {Load: 1, Machine: 7}, "peer": {Load: 0.25, Machine: 7}, "low": {Load: 0.5, Machine: 7}},
	} {
		if planAt(1e5, now).Physical() != idle.Physical() {
			t.Errorf("%s made a new plan", name)
		}
	}
}
