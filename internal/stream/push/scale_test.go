//go:build cgo

package push

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

func heapSize() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // only a wrong argument fails
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// crowd starts a subscription to north for each of so many feeds, and takes its first update.
func crowd(home *node, count int, feed func(i int) *plan.Feed, notify func()) (all []*Subscription) {
	for i := range count {
		all = append(all, home.Subscribe(request(feed(i), "north"), notify))
	}
	for waiting := all; len(waiting) > 0; {
		meshtest.Eventually(home.t, "they start", func() bool {
			_, ok := waiting[0].Take()
			return ok
		})
		waiting = waiting[1:]
	}
	return all
}

func TestTenThousandReadersAreSmallAndWokenOnlyByTheirOwnEvents(t *testing.T) {
	testenv.Long(t)
	const count = 10_000
	home, north := newPair(t)
	var woken atomic.Int64
	heap, goroutines, start := heapSize(), runtime.NumGoroutine(), processorTime()
	all := crowd(home, count, func(i int) *plan.Feed { return filter(kIs(fmt.Sprint(i)), vAbove(0)) }, func() { woken.Add(1) })
	meshtest.Eventually(t, "each is notified", func() bool { return woken.Load() == count })
	took := processorTime() - start
	north.publish(at(1, "nobody", 1), at(1, "7", 0), at(1, "9999", 1))
	meshtest.Eventually(t, "one is woken", func() bool { return woken.Load() > count })
	if u, _ := all[count-1].Take(); printRows(u) != "99991" || woken.Load() != count+1 {
		t.Errorf("%d are woken, and the last has %+v", woken.Load()-count, u)
	}
	each := (heapSize() - heap) / count
	t.Logf("each takes %d bytes at its home and its source, and %v to start", each, took/count)
	if each > 6000 || runtime.NumGoroutine() > goroutines+50 {
		t.Errorf("there are %d more goroutines", runtime.NumGoroutine()-goroutines)
	}
	runtime.KeepAlive(all)
}

// BenchmarkLoneEvent is the processor time from an event's append to its update, beside readers that do not want it.
func BenchmarkLoneEvent(b *testing.B) {
	for _, others := range []struct {
		name  string
		count int
		feed  func(i int) *plan.Feed
	}{
		{"alone", 0, nil},
		{"10000 constants", 10_000, func(i int) *plan.Feed { return filter(kIs(fmt.Sprint(i))) }},
		{"300 shapes", 300, func(i int) *plan.Feed { return filter(holds(fmt.Sprintf("c1 * %d %% 1000 + length(c0) > 2000", i))) }},
	} {
		b.Run(others.name, func(b *testing.B) {
			north := newCluster(b, privacy.Member{Name: "north"})[0]
			north.configure()
			north.restart(defaultTiming)
			crowd(north, others.count, others.feed, func() {})
			f, one := north.started(request(filter(kIs("a")), "north")), ingest.Results{Events: [][]byte{at(1, "a", 1)}}
			pass := func() {
				must(b, north.writer.Append(b.Context(), one))
				for _, ok := f.Take(); !ok; _, ok = f.Take() {
					<-f.ready
				}
			}
			pass()
			start := processorTime()
			for b.Loop() {
				pass()
			}
			b.ReportMetric(float64(processorTime()-start)/float64(b.N), "cpu-ns/event")
		})
	}
}

// BenchmarkCatchUp is the processor time for each stored event that readers take to read a log from its start.
func BenchmarkCatchUp(b *testing.B) {
	const events = 400_000
	north := newCluster(b, privacy.Member{Name: "north"})[0]
	north.configure()
	for from := 0; from < events; from += 10_000 {
		var batch [][]byte
		for i := from; i < from+10_000; i++ {
			batch = append(batch, at(i/1000, fmt.Sprint(i%100), i%20_000))
		}
		north.publish(batch...)
	}
	probed, _, err := north.Probe(b.Context(), request(filter(), "north"))
	must(b, err)
	for _, readers := range []struct {
		name  string
		count int
		feed  func(i int) *plan.Feed
	}{
		{"1 filter", 1, func(int) *plan.Feed { return filter(vAbove(19_000)) }},
		{"10000 filters", 10_000, func(i int) *plan.Feed { return filter(kIs(fmt.Sprint(i)), vAbove(19_000)) }},
		{"1 window", 1, func(int) *plan.Feed { return sums() }},
		{"300 equal windows", 300, func(int) *plan.Feed { return sums() }},
	} {
		b.Run(readers.name, func(b *testing.B) {
			start := processorTime()
			for b.Loop() {
				var followers []*follower
				for i := range readers.count {
					r := request(readers.feed(i), "north")
					r.Cursors[0] = probed[0].Cursor
					r.Cursors[0].Next = int64(i)
					followers = append(followers, north.follow(r))
				}
				for _, f := range followers {
					f.until("it is at the head", func() bool { return f.at["north"].Next == events })
					f.Close()
				}
			}
			b.ReportMetric(float64(processorTime()-start)/float64(b.N*events), "cpu-ns/event")
		})
	}
}
