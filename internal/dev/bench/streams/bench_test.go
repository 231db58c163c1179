//go:build cgo

package streams

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/bench/benchtest"
)

var (
	size        = flag.Float64("size", 1, "multiply each benchmark's size by this")
	edgedPath   = flag.String("edged", "", "the `file` of a built edged, in place of a fresh build")
	ekuiperPath = flag.String("ekuiper", os.Getenv("EKUIPER"), "the `file` of eKuiper's kuiperd, to run beside edged")
	perfFolder  = flag.String("perf", "", "a `folder` for a profile of the daemon in each benchmark")
)

// patience is a wait that only a fault can explain.
const patience = 2 * time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scaled returns a count or a duration at the size that was asked for.
func scaled[N int | time.Duration](n N) N { return max(1, N(float64(n)**size)) }

// build returns the path of the edged to run.
func build(t testing.TB) string {
	if *edgedPath != "" {
		return *edgedPath
	}
	return benchtest.Build(t)
}

// poll calls check at an interval until it returns nil, or for so long. It returns the last error.
func poll(every, limit time.Duration, check func() error) error {
	for tick, end := time.Tick(every), time.Now().Add(limit); ; <-tick {
		if err := check(); err == nil || time.Now().After(end) {
			return err
		}
	}
}

func eventually(t testing.TB, check func() error) {
	t.Helper()
	must(t, poll(20*time.Millisecond, patience, check))
}

// metrics are a benchmark's figures, by their units.
type metrics map[string]float64

// report gives them in place of the time of the whole, which includes setting up and checking.
func (m metrics) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range m {
		b.ReportMetric(value, unit)
	}
}

// addDelays adds the median and the 99th percentile, if there are any delays.
func (m metrics) addDelays(prefix string, delays []time.Duration) {
	if len(delays) == 0 {
		return
	}
	slices.Sort(delays)
	m[prefix+"median-ms"] = milliseconds(delays[len(delays)/2])
	m[prefix+"p99-ms"] = milliseconds(delays[len(delays)*99/100])
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
