package joinplan_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/edged/edged/joinplan"
)

func TestMalformedProblems(t *testing.T) {
	var (
		p *joinplan.Problem
		q *joinplan.Block
		r *joinplan.Relation
	)
	for want, spoil := range map[string]func(){
		"0 sites":                 func() { p.Sites = nil },
		"65 sites":                func() { p.Sites = make([]joinplan.Site, joinplan.MaxSites+1) },
		"requester -1":            func() { p.Requester = -1 },
		"links from 14":           func() { p.Links = p.Links[1:] },
		"links to 0":              func() { p.Links[3] = nil },
		"link from 1 to 2":        func() { p.Links[1][2].Rate = math.Inf(1) },
		"speed NaN":               func() { p.Sites[0].Speed = math.NaN() },
		"negative":                func() { p.Budget = -1 },
		"no query":                func() { p.Query = nil },
		"contains itself":         func() { r.Shards, r.Block = nil, q },
		"65 relations":            func() { q.Relations = make([]joinplan.Relation, joinplan.MaxRelations+1) },
		"1025 inputs":             func() { q.Inputs = make([]joinplan.Relation, 1025) },
		"1025 shards":             func() { r.Shards = make([]joinplan.Shard, 1025) },
		"a block's rows":          func() { q.Rows = -1 },
		"partial step":            func() { q.Partial = &joinplan.Partial{} },
		"is attached":             func() { q.Inputs = []joinplan.Relation{{Attach: &joinplan.Attach{}}} },
		"both shards and a block": func() { r.Block = &joinplan.Block{} },
		"copies [15]":             func() { r.Shards[0].Copies = []int{15} },
		"rows are out of range":   func() { r.Shards[0].Rows = math.NaN() },
		"width -1":                func() { r.Columns[0].Width = -1 },
		"not all predicates":      func() { r.Columns[0].Predicates = []int{2} },
		"needs []":                func() { r.Attach = &joinplan.Attach{} },
		"fanout -1":               func() { r.Attach = &joinplan.Attach{Needs: []int{1}, Fanout: -1} },
		"form a cycle":            func() { r.Attach = &joinplan.Attach{Needs: []int{0}} },
		"reads [0 3]":             func() { q.Predicates[0].Relations = []int{0, 3} },
		"which is not attached":   func() { q.Predicates[0].Relations = []int{0, 0} },
		"selectivity -2":          func() { q.Predicates[0].Selectivity = -2 },
		"key 0 does not lead":     func() { q.Predicates[0].Keys[0].To = 2 },
		"key 0: counts or width":  func() { q.Predicates[0].Keys[0].Domain = -1 },
		"more than 4096 blocks": func() {
			for range 12 { // A block counts once for each use.
				p.Query = &joinplan.Block{Inputs: []joinplan.Relation{{Block: p.Query}, {Block: p.Query}}}
			}
		},
	} {
		problem := workload{shape: "chain", relations: 3, shards: 1}.problem(0)
		p, q, r = &problem, problem.Query, &problem.Query.Relations[0]
		spoil()
		_, err := joinplan.Search(problem)
		var refusal *joinplan.Refusal
		if err == nil || !strings.Contains(err.Error(), want) || errors.As(err, &refusal) || errors.Is(err, joinplan.ErrUnreachable) {
			t.Errorf("got %v, want a malformed problem with %q", err, want)
		}
	}
}
