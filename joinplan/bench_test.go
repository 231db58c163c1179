package joinplan_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

var shapes = []string{"chain", "star", "cycle", "clique", "mix"}

// workload is a kind of query on the sites of QueryGuard's planner experiment.
type workload struct {
	shape     string
	relations int
	// labelled gives each shard its holder's level. Otherwise every site may see it.
	labelled bool
	// shards is the number for each table, each on another site.
	shards int
}

// problem takes the levels, the latency for each mile and the table sizes from
// the experiment. The sites' places, the rates and the keys are drawn here.
func (w workload) problem(seed int) joinplan.Problem {
	g := newGenerator(seed)
	levels := []privacy.Level{0, 0, 0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 0, 2, 3}
	p := joinplan.Problem{Requester: slices.Index(levels, 5), Overhead: time.Millisecond, Query: &joinplan.Block{Rows: 100, Width: 64}}
	var x, y []float64
	for i, level := range levels {
		p.Sites = append(p.Sites, joinplan.Site{Member: privacy.Member{Name: fmt.Sprint("s", i), Level: level}, Speed: g.spread(1e7, 1e8)})
		x, y = append(x, g.Float64()*1000), append(y, g.Float64()*1000)
	}
	for i := range levels {
		links := make([]joinplan.Link, len(levels))
		for j := range links {
			ms := 4.862 + 0.022*math.Hypot(x[i]-x[j], y[i]-y[j])
			links[j] = joinplan.Link{RTT: time.Duration(2 * ms * 1e6), Rate: g.spread(5e6, 1e8) / 8}
		}
		p.Links = append(p.Links, links)
	}
	decades := []float64{1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5, 5, 5, 6}
	for i := range w.relations {
		r := joinplan.Relation{Name: fmt.Sprint("t", i), Columns: []joinplan.Column{{Width: 16, Output: true}}}
		rows := math.Pow(10, decades[g.IntN(len(decades))]+g.Float64()) / float64(w.shards)
		for _, site := range g.Perm(len(levels))[:w.shards] {
			s := joinplan.Shard{Copies: []int{site}, Scanned: rows, Rows: rows}
			if w.labelled {
				s.Label.Level = levels[site]
			}
			r.Shards = append(r.Shards, s)
		}
		p.Query.Relations = append(p.Query.Relations, r)
		for j := range i {
			if w.adjacent(j, i) {
				equate(p.Query, j, i)
			}
		}
	}
	return p
}

// adjacent reports whether a predicate joins relation i to the later j.
func (w workload) adjacent(i, j int) bool {
	switch w.shape {
	case "star":
		return i == 0
	case "cycle":
		return j == i+1 || i == 0 && j == w.relations-1
	case "clique":
		return true
	case "mix": // Groups of five, by turns a star and a clique, whose first relations form a chain.
		return i/5 == j/5 && (i%5 == 0 || i/5%2 == 1) || i%5 == 0 && j == i+5
	}
	return j == i+1
}

// equate joins two relations on a key of the larger, with a filter either way.
func equate(b *joinplan.Block, i, j int) {
	x, y := relationRows(&b.Relations[i]), relationRows(&b.Relations[j])
	for _, r := range []int{i, j} {
		b.Relations[r].Columns = append(b.Relations[r].Columns, joinplan.Column{Width: 4, Predicates: []int{len(b.Predicates)}})
	}
	b.Predicates = append(b.Predicates, joinplan.Predicate{Relations: []int{i, j}, Selectivity: 1 / max(x, y), Keys: []joinplan.Key{
		{From: i, To: j, FromDistinct: x, Domain: max(x, y), Width: 4},
		{From: j, To: i, FromDistinct: y, Domain: max(x, y), Width: 4},
	}})
}

func (w workload) String() string {
	access := "public"
	if w.labelled {
		access = "labelled"
	}
	return fmt.Sprintf("%s/relations=%d/shards=%d/%s", w.shape, w.relations, w.shards, access)
}

func workloads(relations, shards int) (all []workload) {
	for _, shape := range shapes {
		all = append(all, workload{shape, relations, false, shards}, workload{shape, relations, true, shards})
	}
	return all
}

// The figures for ten relations are claimed for an exact search.
func TestBenchmarkPlans(t *testing.T) {
	for _, w := range slices.Concat(workloads(10, 1), workloads(60, 1), workloads(8, 8)) {
		t.Run(w.String(), func(t *testing.T) {
			p := w.problem(0)
			plan := mustSearch(t, p)
			if w.relations == 10 && !plan.Exact {
				t.Error("the default budget does not cover it")
			}
			if used := check(t, &p, plan); w.relations == 10 && !used["key filter"] {
				t.Error("no key filter pays")
			}
		})
	}
}

// BenchmarkSearch takes four problems of each workload by turns.
func BenchmarkSearch(b *testing.B) {
	for _, w := range slices.Concat(workloads(10, 1), workloads(60, 1), workloads(10, 8), workloads(60, 8)) {
		b.Run(w.String(), func(b *testing.B) {
			problems := []joinplan.Problem{w.problem(0), w.problem(1), w.problem(2), w.problem(3)}
			var exact float64
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if mustSearch(b, problems[i%len(problems)]).Exact {
					exact++
				}
			}
			b.ReportMetric(exact/float64(b.N), "exact")
		})
	}
}
