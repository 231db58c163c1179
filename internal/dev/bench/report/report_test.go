package report

import (
	"encoding/xml"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func took(ms float64, bytes int64) Result {
	return Result{MS: ms, Links: map[string]int64{"1-2": bytes / 2, "4-5": bytes / 2}}
}

// sample has geometric means of 100 and 800 ms, and totals of 40 and 400 kB.
func sample() Run {
	return Run{
		Setup: Setup{Layout: "Silos", Scale: 0.1}, Started: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Queries: []int{3, 7}, FloorMS: map[int]float64{3: 20, 7: 80},
		Systems: []System{
			{Name: Edged, Results: map[int]Result{3: took(50, 10e3), 7: took(200, 30e3)}, PeakRSS: map[string]int64{"site1": 600 << 20}},
			{Name: Postgres, Results: map[int]Result{3: took(200, 100e3), 7: took(3200, 300e3)}},
		},
	}
}

func TestMarkdown(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(r *Run)
		want     []string
		failures int
	}{
		"all met": {func(*Run) {}, []string{
			"| 7 | 200 | 30 | 3,200 | 300 | 16.0× | 10.0× | 80 |", "in all | 100 | 40 | 800 | 400 | 8.00× | 10.0× | 40 |",
			"Met: the geometric mean", "Met: no query is slower", "Met: the traffic"}, 0},
		"slow and wasteful": {func(r *Run) { r.Systems[0].Results[3] = took(800, 70e3) }, []string{
			"**Missed**: the geometric mean is at least 5× faster (2.00×)", "**Missed**: no query is slower (slower on 3)", "**Missed**: the traffic"}, 0},
		"too much memory": {func(r *Run) { r.MemoryLimit = "256MB" }, []string{"**Missed**: each node peaks under 512 MiB (600 MiB)"}, 0},
		"wrong answer": {func(r *Run) { r.Systems[0].Results[3] = Result{MS: 1, Failure: "2 rows, want 3"} }, []string{
			"in all | failed | failed | 800 | 400 | – | – |", "**Missed**: edged answers", "edged, query 3: 2 rows, want 3"}, 1},
		"baseline stopped": {func(r *Run) { r.Systems[1].Results[7] = Result{MS: 3200, TimedOut: true} }, []string{"| ≥ 800 | ≥ 100 | ≥ 8.00× |"}, 0},
		"edged stopped":    {func(r *Run) { r.Systems[0].Results[7] = Result{MS: 200, TimedOut: true} }, []string{"**Missed**: edged answers"}, 1},
		"slowed link":      {func(r *Run) { r.Slowdown = &Slowdown{"1-2", []Step{{7, took(900, 4e3)}}} }, []string{"| 1 | 7 | 900 | 2.0 | 200 | 15 |"}, 0},
	} {
		r := sample()
		c.change(&r)
		text := strings.Join(strings.Fields(r.Markdown()), " ")
		for _, want := range c.want {
			if !strings.Contains(text, want) {
				t.Errorf("%s: no %q in\n%s", name, want, r.Markdown())
			}
		}
		if got := r.Failures(); len(got) != c.failures {
			t.Errorf("%s: the failures are %q", name, got)
		}
	}
}

func TestSavedBaselineIsMarkedAndMustMatch(t *testing.T) {
	path, r := filepath.Join(t.TempDir(), "run.json"), sample()
	if err := Save(path, []Run{r}); err != nil {
		t.Fatal(err)
	}
	saved, err := Load(path)
	if err != nil || !reflect.DeepEqual(saved, []Run{r}) {
		t.Fatalf("loaded %+v, %v", saved, err)
	}
	r.Systems[1], err = Baseline(saved, r.Setup, []int{7})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{r.Markdown(), Chart([]Run{r})} {
		if !strings.Contains(text, "postgres_fdw (saved)") {
			t.Errorf("the baseline is not marked in\n%s", text)
		}
	}
	if _, err := Baseline(saved, Setup{Layout: "Silos", Scale: 0.1, LinkSeed: 1}, []int{7}); err == nil {
		t.Error("a baseline on other links was taken")
	}
	if _, err := Baseline(saved, r.Setup, []int{7, 8}); err == nil {
		t.Error("a baseline that lacks a query was taken")
	}
	for _, text := range []string{"", "[]", "[{}]", `[{"queries": [1], "floor_ms": {"1": 5}, "systems": [{}]}]`} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil {
			t.Errorf("%q loaded", text)
		}
	}
}

func TestChart(t *testing.T) {
	r := sample()
	scale := axisFor(r.series())
	if scale != (axis{1, 4}) || scale.y(10) != plotBottom || math.Abs(scale.y(100)-(2*plotBottom+plotTop)/3.0) > 1e-6 {
		t.Errorf("the axis is %v, with 10 ms at %v and 100 ms at %v", scale, scale.y(10), scale.y(100))
	}
	r.Systems = append(r.Systems, System{Name: "<ablation>", Results: map[int]Result{3: {Failure: "lost"}, 7: took(70, 0)}})
	svg := Chart([]Run{r, sample()})
	var parsed struct {
		Panels []struct{} `xml:"g"`
	}
	if err := xml.Unmarshal([]byte(svg), &parsed); err != nil || len(parsed.Panels) != 2 || strings.Contains(svg, "NaN") || strings.Contains(svg, "Inf") {
		t.Errorf("%d panels, %v:\n%s", len(parsed.Panels), err, svg)
	}
	// In each panel: the legend, two queries and the mean.
	if got := strings.Count(svg, systemMarkers[Edged].path); got != 8 {
		t.Errorf("edged has %d marks, want 8", got)
	}
}
