package joinplan_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

func TestKeysWithASourceReachALowerSite(t *testing.T) {
	const clinic, kiosk = 0, 1
	link, secret := joinplan.Link{RTT: 20 * time.Millisecond, Rate: 1e6}, privacy.Label{Level: 2}
	table := func(owner int, label privacy.Label, rows float64) joinplan.Relation {
		return joinplan.Relation{Shards: []joinplan.Shard{{Copies: []int{owner}, Label: label, Scanned: rows, Rows: rows}}, Columns: []joinplan.Column{{Width: 8, Output: true}}}
	}
	search := func(rows, keys privacy.Label) (*joinplan.Plan, *joinplan.Relation) {
		source := table(clinic, keys, 100)
		plain := joinplan.Key{From: 0, To: 1, FromDistinct: 100, Domain: 1e6, Width: 4}
		sourced := plain
		sourced.Source = &source
		plan, err := joinplan.Search(joinplan.Problem{
			Sites: []joinplan.Site{{Member: privacy.Member{Name: "clinic", Level: 2}, Speed: 1e8}, {Member: privacy.Member{Name: "kiosk"}, Speed: 1e8}},
			Links: [][]joinplan.Link{{{}, link}, {link, {}}},
			Query: &joinplan.Block{
				Relations:  []joinplan.Relation{table(clinic, rows, 100), table(kiosk, privacy.Label{}, 1e6)},
				Predicates: []joinplan.Predicate{{Relations: []int{0, 1}, Selectivity: 1e-6, Keys: []joinplan.Key{plain, sourced}}},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		if plan.Root.Site == clinic && math.Abs((plan.Root.Ready-plan.Time).Seconds()) > 1e-6 {
			t.Errorf("the steps take %v, and the search found %v", plan.Root.Ready, plan.Time)
		}
		return plan, &source
	}
	var scans func(s *joinplan.Step, r *joinplan.Relation) bool
	scans = func(s *joinplan.Step, r *joinplan.Relation) bool {
		if s.Site == kiosk && !s.Label.Public() {
			t.Errorf("the kiosk runs a step labelled %v", s.Label)
		}
		return slices.ContainsFunc(s.Inputs, func(in *joinplan.Step) bool { return scans(in, r) }) || s.Relation == r
	}
	for _, tc := range []struct {
		rows, keys  privacy.Label
		used, quick bool
	}{{secret, privacy.Label{}, true, true}, {secret, secret, false, false}, {privacy.Label{}, privacy.Label{}, false, true}} {
		if plan, source := search(tc.rows, tc.keys); scans(plan.Root, source) != tc.used || plan.Time < time.Second != tc.quick {
			t.Errorf("%+v takes %v", tc, plan.Time)
		}
	}
}
