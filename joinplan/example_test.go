package joinplan_test

import (
	"fmt"
	"time"

	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// A doctor joins a clinic's visits to a lab's results. The owners may not see
// each other's data, so the join runs at a hub that is near both.
func Example() {
	const doctor, clinic, lab = 0, 1, 2
	p := joinplan.Problem{Requester: doctor, Overhead: time.Millisecond}
	for _, name := range []string{"doctor", "clinic", "lab", "hub"} {
		p.Sites = append(p.Sites, joinplan.Site{Member: privacy.Member{Name: name, Level: 2}, Speed: 1e7})
	}
	narrow := joinplan.Link{RTT: 60 * time.Millisecond, Rate: 250e3}
	wide := joinplan.Link{RTT: 4 * time.Millisecond, Rate: 12e6}
	p.Links = [][]joinplan.Link{
		{{}, narrow, narrow, narrow},
		{narrow, {}, wide, wide},
		{narrow, wide, {}, wide},
		{narrow, wide, wide, {}},
	}
	table := func(name string, owner int, rows float64) joinplan.Relation {
		label := privacy.NewLabel(2, p.Sites[owner].Member.Name, privacy.List{"doctor", "hub"})
		return joinplan.Relation{
			Name:    name,
			Shards:  []joinplan.Shard{{Copies: []int{owner}, Label: label, Scanned: rows, Rows: rows}},
			Columns: []joinplan.Column{{Width: 4, Predicates: []int{0}}, {Width: 16, Output: true}},
		}
	}
	p.Query = &joinplan.Block{
		Relations: []joinplan.Relation{table("visits", clinic, 1000), table("results", lab, 200_000)},
		Predicates: []joinplan.Predicate{{
			Relations:   []int{0, 1},
			Selectivity: 1.0 / 100_000,
			Keys:        []joinplan.Key{{From: 0, To: 1, FromDistinct: 1000, Domain: 100_000, Width: 4}},
		}},
		Rows: 20, Width: 32,
	}

	plan, err := joinplan.Search(p)
	if err != nil {
		fmt.Println(err)
		return
	}
	join := plan.Root.Inputs[0]
	for _, in := range join.Inputs {
		fmt.Printf("%s sends %.0f rows of %s\n", p.Sites[in.Site].Member.Name, in.Rows, in.Relation.Name)
	}
	fmt.Printf("%s joins them, and the answer takes %v\n", p.Sites[join.Site].Member.Name, plan.Time.Round(time.Millisecond))
	// Output:
	// clinic sends 1000 rows of visits
	// lab sends 200000 rows of results
	// hub joins them, and the answer takes 460ms
}
