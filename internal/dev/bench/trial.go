//go:build cgo && linux

package bench

import (
	"context"
	"errors"
	"time"

	"github.com/edged/edged/internal/dev/bench/report"
	"github.com/edged/edged/testbed"
)

// trial is a layout whose hosts and links are up. It times every system in the same way.
type trial struct {
	*benchmark
	layout  layout
	cluster *testbed.Cluster
}

// asker sends a query and returns after the last row, or with errTimedOut.
type asker func(ctx context.Context, sql string) ([][]string, error)

var errTimedOut = errors.New("timed out")

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// once measures and checks one execution. Its error is the benchmark's own, and never the query's.
func (t trial) once(ctx context.Context, ask asker, q query) (report.Result, error) {
	before, err := t.traffic()
	if err != nil {
		return report.Result{}, err
	}
	start := time.Now()
	rows, failure := ask(ctx, q.SQL)
	result := report.Result{MS: millis(time.Since(start)), TimedOut: errors.Is(failure, errTimedOut)}
	result.Links, err = t.traffic()
	if err != nil {
		return result, err
	}
	for name, bytes := range before {
		result.Links[name] -= bytes
	}
	if failure == nil {
		if wrong := q.reference.Check(rows); wrong != nil {
			result.Failure = "wrong answer: " + wrong.Error()
		}
	} else if !result.TimedOut {
		result.Failure = failure.Error()
	}
	return result, ctx.Err()
}

// best returns the fastest of the runs that follow a warm-up, or the first that fails.
func (t trial) best(ctx context.Context, ask asker, q query) (best report.Result, err error) {
	for run := range t.Runs {
		result, err := t.once(ctx, ask, q)
		if err != nil || result.Failure != "" {
			return result, err
		}
		// A run that is stopped only loses to the others, if any has finished.
		if run == 0 || result.MS < best.MS {
			best = result
		}
	}
	return best, nil
}

// traffic returns the bytes that each link has carried, both ways together.
func (t trial) traffic() (map[string]int64, error) {
	directions, err := t.cluster.Traffic()
	bytes := map[string]int64{}
	for _, k := range t.layout.links {
		a, b := k.a.String(), k.b.String()
		for _, d := range directions {
			if d.From == a && d.To == b || d.From == b && d.To == a {
				bytes[k.String()] += d.Bytes
			}
		}
	}
	return bytes, err
}

func (t trial) progress(system string, q query, r report.Result) {
	t.say("%s, %s, query %2d: %7s ms %7s kB  %s%s", t.layout.name, system, q.Number, r.Time(), report.Kilobytes(r.Bytes()), r.Tuning, r.Failure)
}
