// Package report holds the benchmark's results, and draws tables and a chart from them.
package report

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"
)

// The two systems that are compared. Any other is an ablation of edged.
const (
	Edged    = "edged"
	Postgres = "postgres_fdw"
)

// Labelled is edged with labels that forbid nothing, and Unlabelled the same without, measured by turns.
const (
	Labelled   = "labelled"
	Unlabelled = "unlabelled"
)

// Setup is what two runs must share for their figures to be comparable.
type Setup struct {
	Layout string  `json:"layout"`
	Scale  float64 `json:"scale"`
	// A seed of 0 keeps the standard parameters, or links.
	ParameterSeed uint64 `json:"parameter_seed,omitempty"`
	LinkSeed      uint64 `json:"link_seed,omitempty"`
}

func (s Setup) String() string {
	text := fmt.Sprintf("%s at scale %g", s.Layout, s.Scale)
	if s.ParameterSeed != 0 {
		text += fmt.Sprintf(", parameters from seed %d", s.ParameterSeed)
	}
	if s.LinkSeed != 0 {
		text += fmt.Sprintf(", links shuffled by seed %d", s.LinkSeed)
	}
	return text
}

// Run is the results on one layout.
type Run struct {
	Setup
	Started     time.Time `json:"started"`
	Machine     string    `json:"machine"`
	MemoryLimit string    `json:"memory_limit,omitempty"`
	Queries     []int     `json:"queries"`
	// FloorMS is, by query, one DuckDB's time plus a round trip to the farthest site needed.
	FloorMS  map[int]float64 `json:"floor_ms"`
	Systems  []System        `json:"systems"`
	Slowdown *Slowdown       `json:"slowdown,omitempty"`
}

// System is one system's results.
type System struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Saved is when the results were measured, if that was in an earlier run.
	Saved   time.Time      `json:"saved,omitzero"`
	Results map[int]Result `json:"results"`
	// PeakRSS is the most memory that each site's daemon had held by the end, in bytes.
	PeakRSS map[string]int64 `json:"peak_rss,omitempty"`
}

// Result is one execution of a query.
type Result struct {
	MS float64 `json:"ms"`
	// FirstMS is the time of edged's first run, before it had planned or learned anything of the query.
	FirstMS float64 `json:"first_ms,omitempty"`
	// Links has the bytes that crossed each link, both ways together.
	Links map[string]int64 `json:"links"`
	// Tuning is the one with which PostgreSQL did best.
	Tuning string `json:"tuning,omitempty"`
	// TimedOut says that the query was stopped, so that its figures are lower bounds.
	TimedOut bool `json:"timed_out,omitempty"`
	// Failure is an error or a wrong answer, and voids the figures.
	Failure string `json:"failure,omitempty"`
}

// Bytes is the traffic on all links.
func (r Result) Bytes() (total int64) {
	for _, n := range r.Links {
		total += n
	}
	return total
}

// Slowdown is what edged did after a link dropped to a tenth of its rate.
type Slowdown struct {
	Link string `json:"link"`
	// Steps has every query that ran after the drop, in order.
	Steps []Step `json:"steps"`
}

// Step is one query of a [Slowdown].
type Step struct {
	Query int `json:"query"`
	Result
}

func (r Run) system(name string) (System, bool) {
	i := slices.IndexFunc(r.Systems, func(s System) bool { return s.Name == name })
	if i < 0 {
		return System{}, false
	}
	return r.Systems[i], true
}

// Failures lists the errors and wrong answers. Running out of time is a failure only for edged itself.
func (r Run) Failures() (failures []string) {
	note := func(system string, query int, res Result) {
		if res.Failure != "" {
			failures = append(failures, fmt.Sprintf("%s, query %d: %s", system, query, res.Failure))
		} else if res.TimedOut && system == Edged {
			failures = append(failures, fmt.Sprintf("%s, query %d: no answer in %.0f ms", system, query, res.MS))
		}
	}
	for _, s := range r.Systems {
		for _, q := range r.Queries {
			note(s.Name, q, s.Results[q])
		}
	}
	if r.Slowdown != nil {
		for _, step := range r.Slowdown.Steps {
			note("edged over the slowed link", step.Query, step.Result)
		}
	}
	return failures
}

// Baseline finds PostgreSQL's results for the queries among saved runs, and marks them as saved.
func Baseline(saved []Run, setup Setup, queries []int) (System, error) {
	for _, r := range saved {
		s, ok := r.system(Postgres)
		if !ok || r.Setup != setup || slices.ContainsFunc(queries, func(q int) bool { return !slices.Contains(r.Queries, q) }) {
			continue
		}
		if s.Saved.IsZero() {
			s.Saved = r.Started
		}
		return s, nil
	}
	return System{}, fmt.Errorf("no saved run has %s on %v with all these queries", Postgres, setup)
}

// Save writes runs to a file.
func Save(path string, runs []Run) error {
	text, err := json.MarshalIndent(runs, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// Load reads the runs of files that [Save] wrote.
func Load(paths ...string) (all []Run, err error) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var runs []Run
		if err := json.Unmarshal(text, &runs); err != nil {
			return nil, fmt.Errorf("%s does not hold saved results: %w", path, err)
		}
		if len(runs) == 0 || slices.ContainsFunc(runs, Run.incomplete) {
			return nil, fmt.Errorf("%s lacks results", path)
		}
		all = append(all, runs...)
	}
	return all, nil
}

func (r Run) incomplete() bool {
	for _, q := range r.Queries {
		lacks := func(s System) bool { return s.Results[q].MS <= 0 && s.Results[q].Failure == "" }
		if r.FloorMS[q] <= 0 || slices.ContainsFunc(r.Systems, lacks) {
			return true
		}
	}
	return len(r.Queries) == 0
}
