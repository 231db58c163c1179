package joinplan_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestScenarios runs the files in testdata. Each line builds up one problem:
//
//	site NAME [level=0] [speed=1e7]
//	link SITE SITE ms=N mbit=N          both ways; "link all" sets every one
//	table NAME width=N
//	shard TABLE NAME at=SITE,... rows=N [scanned=rows] [level=0] [allow=TERM,...]
//	join TABLE TABLE domain=N [keys=yes]
//	finish rows=N width=N
//	partial rows=N width=N
//	plan SITE                           asks at the site
//
// A site, link or shard that is named again is replaced. The lines that begin
// with "|" are the transcript, which -update rewrites.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			s := scenario{T: t, p: joinplan.Problem{Overhead: time.Millisecond, Query: &joinplan.Block{}}}
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "|") {
					s.out.WriteString(line)
					s.run(line)
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(s.out.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got := s.out.String(); got != string(want) {
				t.Errorf("the transcript differs; -update would make it:\n%s", got)
			}
		})
	}
}

type scenario struct {
	*testing.T
	p       joinplan.Problem
	options map[string]string
	out     strings.Builder
}

func (s *scenario) run(line string) {
	words := strings.Fields(line)
	if len(words) == 0 || words[0] == "#" {
		return
	}
	s.options = map[string]string{}
	for _, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok {
			s.options[name] = value
		}
	}
	switch q := s.p.Query; words[0] {
	case "site":
		s.setSite(words[1])
	case "link":
		s.setLink(words[1], words[2])
	case "table":
		q.Relations = append(q.Relations, joinplan.Relation{Name: words[1], Columns: []joinplan.Column{{Width: s.number("width", 0), Output: true}}})
	case "shard":
		s.setShard(&q.Relations[s.table(words[1])], words[2])
	case "join":
		s.join(s.table(words[1]), s.table(words[2]))
	case "finish":
		q.Rows, q.Width = s.number("rows", 0), s.number("width", 0)
	case "partial":
		q.Partial = &joinplan.Partial{Rows: s.number("rows", 0), Width: s.number("width", 0)}
	case "plan":
		s.plan(s.site(words[1]))
	default:
		s.Fatalf("unknown command: %s", line)
	}
	if len(s.options) > 0 {
		s.Fatalf("unknown options %v: %s", s.options, line)
	}
}

func (s *scenario) option(name string) string {
	defer delete(s.options, name)
	return s.options[name]
}

func (s *scenario) number(name string, otherwise float64) float64 {
	text := s.option(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		s.Fatal(err)
	}
	return n
}

func (s *scenario) site(name string) int {
	i := slices.IndexFunc(s.p.Sites, func(site joinplan.Site) bool { return site.Member.Name == name })
	if i < 0 {
		s.Fatalf("no site %s", name)
	}
	return i
}

func (s *scenario) table(name string) int {
	i := slices.IndexFunc(s.p.Query.Relations, func(r joinplan.Relation) bool { return r.Name == name })
	if i < 0 {
		s.Fatalf("no table %s", name)
	}
	return i
}

// put replaces the element that matches, or adds one.
func put[T any](list []T, element T, matches func(T) bool) []T {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return slices.Replace(list, i, i+1, element)
	}
	return append(list, element)
}

func (s *scenario) setSite(name string) {
	site := joinplan.Site{Member: privacy.Member{Name: name, Level: privacy.Level(s.number("level", 0))}, Speed: s.number("speed", 1e7)}
	s.p.Sites = put(s.p.Sites, site, func(o joinplan.Site) bool { return o.Member.Name == name })
}

func (s *scenario) setLink(a, b string) {
	link := joinplan.Link{RTT: time.Duration(s.number("ms", 0) * 1e6), Rate: s.number("mbit", 0) * 1e6 / 8}
	if a != "all" {
		s.p.Links[s.site(a)][s.site(b)], s.p.Links[s.site(b)][s.site(a)] = link, link
		return
	}
	s.p.Links = nil
	for range s.p.Sites {
		s.p.Links = append(s.p.Links, slices.Repeat([]joinplan.Link{link}, len(s.p.Sites)))
	}
}

func (s *scenario) setShard(r *joinplan.Relation, name string) {
	shard := joinplan.Shard{Name: name, Rows: s.number("rows", 0)}
	shard.Scanned = s.number("scanned", shard.Rows)
	holders := strings.Split(s.option("at"), ",")
	for _, holder := range holders {
		shard.Copies = append(shard.Copies, s.site(holder))
	}
	var allow privacy.List
	if terms := s.option("allow"); terms != "" {
		allow = strings.Split(terms, ",")
	}
	shard.Label = privacy.NewLabel(privacy.Level(s.number("level", 0)), holders[0], allow)
	r.Shards = put(r.Shards, shard, func(o joinplan.Shard) bool { return o.Name == name })
}

func (s *scenario) join(a, b int) {
	q, domain := s.p.Query, s.number("domain", 1)
	p := joinplan.Predicate{Relations: []int{a, b}, Selectivity: 1 / domain}
	if s.option("keys") == "yes" {
		p.Keys = []joinplan.Key{
			{From: a, To: b, FromDistinct: domain, Domain: domain, Width: 4},
			{From: b, To: a, FromDistinct: domain, Domain: domain, Width: 4},
		}
	}
	q.Predicates = append(q.Predicates, p)
}

func (s *scenario) plan(requester int) {
	s.p.Requester = requester
	plan, err := joinplan.Search(s.p)
	if err != nil {
		fmt.Fprintf(&s.out, "| %s: %v\n", checkError(s, s.p, err), err)
		return
	}
	check(s, &s.p, plan)
	if best := exhaust(&s.p); !near(plan.Time.Seconds(), best) {
		s.Errorf("time %v; the best plan takes %g s", plan.Time, best)
	}
	fmt.Fprintf(&s.out, "| answered in %v\n", plan.Time.Round(100*time.Microsecond))
	s.print(plan.Root, "")
}

var opNames = map[joinplan.Op]string{
	joinplan.OpScan: "scan", joinplan.OpPartial: "partial", joinplan.OpUnion: "union", joinplan.OpKeys: "keys",
	joinplan.OpReduce: "reduce", joinplan.OpJoin: "join", joinplan.OpFinish: "finish",
}

func (s *scenario) print(step *joinplan.Step, indent string) {
	name := indent + opNames[step.Op]
	if step.Relation != nil {
		name += " " + step.Relation.Name
	}
	fmt.Fprintf(&s.out, "| %-40s %7.0f rows %9.1f ms  %v\n",
		name+" at "+s.p.Sites[step.Site].Member.Name, step.Rows, step.Ready.Seconds()*1e3, step.Label)
	if step.Op != joinplan.OpKeys { // Its input shows under the join.
		for _, in := range step.Inputs {
			s.print(in, indent+"  ")
		}
	}
}
