//go:build cgo

package endurance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edged/edged/internal/dev/bench/benchtest"
)

// rest covers two of the periods by which a daemon judges that it is idle.
const rest = 65 * time.Second

// mix asks so many queries, four at a time. Of every 20, one is cancelled, one fails
// at a site and one does not bind, and of every 500 one has an answer that goes to disk.
func (s shop) mix(b *testing.B, questions []question, count int) {
	var all errgroup.Group
	all.SetLimit(4)
	fails := func(sql, text string) {
		if _, err := ask(b.Context(), s.client, sql); err == nil || !strings.Contains(err.Error(), text) {
			b.Errorf("%s: got %v", sql, err)
		}
	}
	for i := range count {
		all.Go(func() error {
			// Most are asked again and again, as a dashboard's are.
			q := questions[i%22]
			if i%5 == 4 {
				q = questions[i%len(questions)]
			}
			switch {
			case i%500 == 0:
				if rows, err := ask(b.Context(), s.client, "FROM lineitem"); err != nil || len(rows) != 60175 {
					b.Errorf("got %d rows, %v", len(rows), err)
				}
			case i%20 == 1:
				ctx, cancel := context.WithTimeout(b.Context(), time.Duration(i%23)*time.Millisecond)
				defer cancel()
				_, _ = ask(ctx, s.client, q.SQL) // it may be in time
			case i%20 == 2:
				fails(fmt.Sprintf("SELECT sum(CAST(l_comment AS INTEGER) + %d) FROM lineitem", i), "Could not convert")
			case i%20 == 3:
				fails(fmt.Sprintf("SELECT no_such_%d FROM orders", i), "no_such")
			default:
				s.put(b, q)
			}
			return nil
		})
	}
	_ = all.Wait()
}

// report gives a node's level once it has rested. To count its goroutines ends the daemon.
func (s shop) report(b *testing.B, when string) {
	<-time.After(rest)
	pid, log := s.PID(boards[0]), filepath.Join(s.Dir(boards[0]), "edged.log")
	b.ReportMetric(benchtest.Mebibytes(b, pid, "VmRSS"), "MiB-"+when)
	for name, dir := range map[string]string{"descriptors": fmt.Sprintf("/proc/%d/fd", pid), "scratch": filepath.Join(s.Dir(boards[0]), "state", "scratch")} {
		entries, err := os.ReadDir(dir)
		must(b, err)
		b.ReportMetric(float64(len(entries)), name+"-"+when)
	}
	before, err := os.ReadFile(log)
	must(b, err)
	must(b, syscall.Kill(pid, syscall.SIGQUIT))
	for tick := time.Tick(10 * time.Millisecond); s.PID(boards[0]) != 0; {
		<-tick
	}
	after, err := os.ReadFile(log)
	must(b, err)
	b.ReportMetric(float64(strings.Count(string(after[len(before):]), "\ngoroutine ")), "goroutines-"+when)
	must(b, s.Start(b.Context(), boards[0]))
}

// BenchmarkSoak compares a node that has answered 500 queries with one that has answered 10,000.
func BenchmarkSoak(b *testing.B) {
	s := openShop(b, benchCache(b), 0.01)
	// More than a node keeps compiled.
	questions := s.questions(b, 499)
	for b.Loop() {
		s.mix(b, questions, 500)
		s.report(b, "before")
		s.mix(b, questions, 10_000)
		s.report(b, "after")
	}
}
