package web

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/privacy"
)

// The replies have types of their own, so that the API and what the node stores can change apart.

type jobStatus struct {
	ID       string         `json:"id"`
	State    job.State      `json:"state"`
	Level    *privacy.Level `json:"level"`
	Started  time.Time      `json:"started"`
	Elapsed  float64        `json:"elapsed_ms"`
	Input    string         `json:"input,omitempty"`
	Output   string         `json:"output"`
	Stages   []string       `json:"stages"`
	Units    int            `json:"units"`
	Done     int            `json:"done"`
	Failed   int            `json:"failed"`
	Nodes    []share        `json:"nodes"`
	Failures []job.Failure  `json:"failures,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	Problem  *problem       `json:"problem,omitempty"`
}

type share struct {
	Node     string  `json:"node"`
	Runs     int     `json:"runs"`
	Failures int     `json:"failures"`
	Busy     float64 `json:"busy_ms"`
	In       int64   `json:"bytes_in"`
	Out      int64   `json:"bytes_out"`
	Left     string  `json:"left,omitempty"`
}

func jobOf(s job.Status) jobStatus {
	j := jobStatus{
		ID: s.ID, State: s.State, Level: s.Level, Started: s.Started, Elapsed: api.Millis(s.Elapsed), Input: s.Input, Output: s.Output,
		Stages: orEmpty(s.Stages), Units: s.Units, Done: s.Done, Failed: s.Failed, Nodes: []share{}, Failures: s.Failures, Warnings: s.Warnings,
	}
	for _, n := range s.Nodes {
		j.Nodes = append(j.Nodes, share{n.Node, n.Runs, n.Failures, api.Millis(n.Busy), n.In, n.Out, n.Left})
	}
	if s.Problem != nil {
		j.Problem = new(problemOf(s.Problem))
	}
	return j
}

func serveJobs(c *call) error {
	all, err := c.session.ListJobs(c.context())
	jobs := []jobStatus{}
	for _, s := range all {
		jobs = append(jobs, jobOf(s))
	}
	return reply(c, jobs, err)
}

func serveJob(c *call) error {
	s, err := c.session.Job(c.context(), c.request.PathValue("id"))
	return reply(c, jobOf(s), err)
}

func serveCancel(c *call) error {
	s, err := c.session.CancelJob(c.context(), c.request.PathValue("id"))
	return reply(c, jobOf(s), err)
}

type standingQuery struct {
	Name      string  `json:"name"`
	SQL       string  `json:"sql"`
	Into      string  `json:"into"`
	State     string  `json:"state"`
	Problem   string  `json:"problem,omitempty"`
	Rate      float64 `json:"events_per_second"`
	Lag       float64 `json:"lag_ms"`
	Events    int64   `json:"events"`
	Results   int64   `json:"results"`
	Late      int64   `json:"late"`
	Lost      int64   `json:"lost"`
	Revisions int64   `json:"revisions"`
	Failed    int64   `json:"failed"`
	Failure   string  `json:"failure,omitempty"`
}

func serveWatches(c *call) error {
	limit := c.count("limit", math.MaxInt64)
	if c.badOption != nil {
		return c.badOption
	}
	all, err := c.session.ListWatches(c.context())
	if int64(len(all)) > limit {
		slices.SortStableFunc(all, func(a, b stream.Status) int { return cmp.Compare(urgency(b), urgency(a)) })
		all = all[:limit]
	}
	watches := []standingQuery{}
	for _, w := range all {
		watches = append(watches, standingQuery{w.Name, w.SQL, w.Into, w.State, w.Problem, w.Rate, api.Millis(w.Lag), w.Events, w.Results, w.Late, w.Lost, w.Revisions, w.Failed, w.Failure})
	}
	return reply(c, watches, err)
}

// urgency ranks the queries that a short list must not leave out.
func urgency(w stream.Status) int {
	switch {
	case w.Problem != "":
		return 2
	case w.Failure != "":
		return 1
	}
	return 0
}
