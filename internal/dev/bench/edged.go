//go:build cgo && linux

package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/bench/drive"
	"github.com/edged/edged/internal/dev/bench/report"
)

// slowdownRounds is how often the queries run after a link drops, which shows how soon plans settle.
const slowdownRounds = 4

func buildEdged(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "edged")
	cmd := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/edged/edged/cmd/edged")
	cmd.Env = append(os.Environ(), "GOTMPDIR="+dir) // which an interrupted build does not empty
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fault.New(fault.Failed, "cannot build edged: %v\n%s", err, strings.TrimSpace(string(out))).
			Fix("Run the benchmark in a checkout that compiles, or give it a binary with --edged.")
	}
	return binary, nil
}

// measureEdged adds edged and its ablations to the run, and leaves the daemons up.
func (t trial) measureEdged(ctx context.Context, run *report.Run) error {
	t.say("%s: starting edged", t.layout.name)
	if err := t.cluster.Start(ctx); err != nil {
		return err
	}
	if err := t.awaitQuiet(ctx); err != nil {
		return err
	}
	client, err := api.NewClient(t.cluster.Dir(clientSite.String()))
	if err != nil {
		return err
	}
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	for _, name := range t.edgedSystems() {
		system := report.System{Name: name, Version: status.Version, Results: map[int]report.Result{}}
		ask := t.askEdged(client, name)
		if err := t.warmUp(ctx, ask, system.Results); err != nil {
			return err
		}
		for _, q := range t.queries {
			result := system.Results[q.Number]
			if first := result.MS; result.Failure == "" && !result.TimedOut {
				result, err = t.best(ctx, ask, q)
				if err != nil {
					return err
				}
				result.FirstMS = first
			}
			system.Results[q.Number] = result
			t.progress(name, q, result)
			if t.Explain && name == report.Edged {
				t.explain(ctx, q)
			}
		}
		// edged comes first, so its peaks owe nothing to the ablations.
		if name == report.Edged {
			system.PeakRSS, err = t.peakRSS()
			if err != nil {
				return err
			}
		}
		run.Systems = append(run.Systems, system)
	}
	if t.Labels {
		systems, err := t.measureLabels(ctx, client)
		if err != nil {
			return err
		}
		run.Systems = append(run.Systems, systems...)
	}
	if t.SlowLink != "" {
		run.Slowdown, err = t.slowDown(ctx, t.askEdged(client, report.Edged))
	}
	return err
}

// warmUp runs each query once, and lets the daemons finish what that sets off.
func (t trial) warmUp(ctx context.Context, ask asker, results map[int]report.Result) (err error) {
	for _, q := range t.queries {
		results[q.Number], err = t.once(ctx, ask, q)
		if err != nil {
			return err
		}
	}
	return t.awaitQuiet(ctx)
}

func (t trial) awaitQuiet(ctx context.Context) error {
	quiet, err := drive.AwaitQuiet(ctx, func() (int64, error) {
		links, err := t.traffic()
		return report.Result{Links: links}.Bytes(), err
	})
	if err == nil && !quiet {
		t.say("the links are still busy after %v, and that traffic will count against the queries", drive.QuietTimeout)
	}
	return err
}

func (t trial) askEdged(client *api.Client, system string) asker {
	var without []string
	if part, ok := strings.CutPrefix(system, ablation); ok {
		without = []string{part}
	}
	return func(ctx context.Context, sql string) ([][]string, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, t.Timeout, errTimedOut)
		defer cancel()
		return drive.Rows(ctx, client, api.QueryRequest{SQL: sql, Without: without})
	}
}

func (t trial) explain(ctx context.Context, q query) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	cmd := t.cluster.Command(ctx, clientSite.String(), "edged", "explain", "--analyze", q.SQL)
	cmd.Stdout, cmd.Stderr = t.Log, t.Log
	if err := cmd.Run(); err != nil {
		t.say("no analysis of query %d: %v", q.Number, err)
	}
	t.say("")
}

// peakRSS leaves out a daemon that has died, whose queries have failed.
func (t trial) peakRSS() (map[string]int64, error) {
	peaks := map[string]int64{}
	for _, s := range sites {
		pid := t.cluster.PID(s.String())
		if pid == 0 {
			continue
		}
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, peak, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int64
		if _, scanErr := fmt.Sscan(peak, &kibibytes); scanErr != nil {
			return nil, fmt.Errorf("reading the peak memory of %v: %w", s, errors.Join(err, scanErr))
		}
		peaks[s.String()] = kibibytes << 10
	}
	return peaks, nil
}

// slowDown drops a link to a tenth of its rate, unannounced, and records every query after that.
func (t trial) slowDown(ctx context.Context, ask asker) (*report.Slowdown, error) {
	k, _ := findLink(t.layout.links, t.SlowLink)
	k.mbit /= 10
	if err := t.cluster.SetLink(k.a.String(), k.b.String(), shape(k)); err != nil {
		return nil, err
	}
	slowdown := &report.Slowdown{Link: k.String()}
	for range slowdownRounds {
		for _, q := range t.queries {
			result, err := t.once(ctx, ask, q)
			if err != nil {
				return nil, err
			}
			slowdown.Steps = append(slowdown.Steps, report.Step{Query: q.Number, Result: result})
			t.progress(fmt.Sprintf("edged with %v at %g Mbit/s", k, k.mbit), q, result)
		}
	}
	return slowdown, nil
}
