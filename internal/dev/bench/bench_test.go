//go:build cgo && linux

package bench

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/edged/edged/internal/dev/bench/report"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/testbed"
)

// hosts brings up one bare host, or skips the test where this machine cannot run the benchmark.
func hosts(t *testing.T) trial {
	t.Helper()
	lacking := t.Skipf
	if os.Getenv("CI") == "true" {
		lacking = t.Fatalf
	}
	if _, err := findPostgres(t.Context()); err != nil {
		lacking("%v", err)
	}
	topology := testbed.Topology{Nodes: []testbed.Node{{Name: site(1).String()}}}
	cluster, err := testbed.Up(t.Context(), topology, testbed.Options{Backend: testbed.Namespaces, NoDaemons: true})
	if err != nil {
		lacking("%v", err)
	}
	t.Cleanup(func() { cluster.Close() })
	return trial{&benchmark{Options: Options{Runs: 3}}, newLayout(Silos, 0), cluster}
}

func TestOneWrongAnswerAmongTheRunsFailsTheQuery(t *testing.T) {
	// The zero reference has no rows.
	answers := [][][]string{nil, {{"stray"}}, nil}
	ask := func(context.Context, string) (rows [][]string, err error) {
		rows, answers = answers[0], answers[1:]
		return rows, nil
	}
	result, err := hosts(t).best(t.Context(), ask, query{})
	if err != nil || result.Failure != "wrong answer: 1 rows, want 0" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestBothSystemsOnFleet(t *testing.T) {
	testenv.Long(t)
	hosts(t)
	cache := t.TempDir()
	// Not the test's own folder, which PostgreSQL's user may not enter.
	temporary, err := os.MkdirTemp("", "bench")
	if err = errors.Join(err, os.Chmod(temporary, 0o711)); err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(temporary)
	t.Setenv("TMPDIR", temporary)

	var run report.Run
	err = Run(t.Context(), Options{
		Layouts: []string{Fleet}, Systems: []string{report.Edged, report.Postgres}, Queries: []int{14}, Scale: 0.002, ParameterSeed: 1,
		Runs: 1, SlowLink: "1-2", Cache: cache, Log: t.Output(),
		Done: func(r report.Run, _ Cluster) error { run = r; return nil },
	})
	if err != nil || len(run.Failures()) > 0 || len(run.Systems) != 2 {
		t.Fatalf("got %+v, %v", run, err)
	}
	for _, s := range run.Systems {
		if r := s.Results[14]; r.TimedOut || r.Bytes() == 0 {
			t.Errorf("%s got no answer over the links: %+v", s.Name, r)
		}
	}
	if peaks := run.Systems[0].PeakRSS; len(peaks) != len(sites) || peaks["site1"] < 1<<20 {
		t.Errorf("the peaks of memory are %v", peaks)
	}
	if len(run.Slowdown.Steps) != slowdownRounds {
		t.Errorf("after the slowdown came %+v", run.Slowdown.Steps)
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
