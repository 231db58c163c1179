//go:build cgo

package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/bench/benchtest"
)

const liveStream = "[streams.air]\ntime = 'ts'\ntime_unit = 'us'\nlateness = '0s'\nschema = { ts = 'TIMESTAMP', station = 'VARCHAR', pm25 = 'DOUBLE' }\n"

// sensors writes readings of 100 stations, each with the time that clock gives, until that says to stop.
func sensors(clock func(i int) (time.Time, bool)) (events io.Reader, bytes func() int) {
	r, w := io.Pipe()
	var size int
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer w.Close()
		var text []byte
		for i := 0; ; i++ {
			at, more := clock(i)
			if more {
				text = strconv.AppendInt(append(text, `{"ts":`...), at.UnixMicro(), 10)
				text = strconv.AppendInt(append(text, `,"station":"station-`...), int64(i%100), 10)
				text = append(strconv.AppendFloat(append(text, `","pm25":`...), float64(i*7919%3000)/10, 'f', 1, 64), "}\n"...)
			}
			if i%100 == 99 || !more {
				n, err := w.Write(text)
				size, text = size+n, text[:0]
				if err != nil || !more {
					return
				}
			}
		}
	}()
	return r, func() int { <-done; return size }
}

// tail follows a query whose rows are a window's end in microseconds, and a count.
type tail struct {
	mu     sync.Mutex
	began  chan struct{}
	events int
	delays []time.Duration
	last   int64
}

func follow(b *testing.B, n *node, window string) *tail {
	t := &tail{began: make(chan struct{})}
	ctx, cancel := context.WithCancel(b.Context())
	var watching sync.WaitGroup
	b.Cleanup(func() { cancel(); watching.Wait() })
	watching.Go(func() {
		sql := fmt.Sprintf("SELECT epoch_us(window_end), count(*), station, avg(pm25) FROM air [RANGE %s SLIDE %[1]s] GROUP BY ALL", window)
		if err := n.client().Watch(ctx, api.WatchRequest{SQL: sql, FromStart: true}, t); ctx.Err() == nil {
			b.Error(err)
		}
	})
	<-t.began
	return t
}

func (t *tail) Head(api.Head) error { close(t.began); return nil }
func (*tail) Warn(string)           {}
func (*tail) Flush() error          { return nil }

func (t *tail) Row(row []*string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	end, _ := strconv.ParseInt(*row[0], 10, 64)
	count, err := strconv.Atoi(*row[1])
	t.events += count
	if end != t.last {
		t.last, t.delays = end, append(t.delays, time.Since(time.UnixMicro(end)))
	}
	return err
}

func (t *tail) await(b *testing.B, events int) {
	eventually(b, "the results count every event", func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.events >= events
	})
}

// closer is an event that closes all windows so far.
func closer(after time.Duration) string {
	return fmt.Sprintf(`{"ts":%d}`, time.Now().Add(after).UnixMicro())
}

func (n *node) pour(events io.Reader) {
	_, err := n.client().Publish(n.t.Context(), "air", events)
	must(n.t, err)
}

func (n *node) memory(field string) (mib float64) {
	return benchtest.Mebibytes(n.t, n.daemon.cmd.Process.Pid, field)
}

// BenchmarkWindowRate pours ten million events into one node, as fast as it takes them and counts them by the second.
func BenchmarkWindowRate(b *testing.B) {
	const events = 10_000_000
	n := startCluster(b, spec{name: "roof", config: "memory_limit = '128MB'\n" + liveStream})[0]
	results, start := follow(b, n, "1 SECOND"), time.Now()
	// They are of the recent past, at 200,000 to the second.
	input, _ := sensors(func(i int) (time.Time, bool) {
		if i > 0 && i%(events/5) == 0 {
			b.ReportMetric(n.memory("VmRSS"), fmt.Sprintf("MiB-at-%02dM", i/1e6))
		}
		return start.Add(time.Duration(i)*5*time.Microsecond - time.Hour), i < events
	})
	n.pour(io.MultiReader(input, strings.NewReader(closer(0))))
	results.await(b, events)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(events/time.Since(start).Seconds(), "events/s")
	b.ReportMetric(n.memory("VmHWM"), "peak-MiB")
}

// paced is a clock for so many events a second, for a time.
func paced(rate int, lasting time.Duration) func(int) (time.Time, bool) {
	start := time.Now()
	return func(i int) (time.Time, bool) {
		due := time.Duration(i) * time.Second / time.Duration(rate)
		if i%100 == 0 {
			<-time.After(time.Until(start.Add(due)))
		}
		return time.Now(), due < lasting
	}
}

// BenchmarkWindowDelay reports how long after its end a window's first row reaches a third node's client.
func BenchmarkWindowDelay(b *testing.B) {
	nodes := startCluster(b, spec{name: "home"}, spec{name: "north", config: liveStream}, spec{name: "south", config: liveStream})
	results := follow(b, nodes[0], "250 MILLISECONDS")
	var pouring sync.WaitGroup
	for _, n := range nodes[1:] {
		input, _ := sensors(paced(20_000, 100*time.Second))
		pouring.Go(func() { n.pour(input) })
	}
	pouring.Wait()
	results.mu.Lock()
	defer results.mu.Unlock()
	slices.Sort(results.delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(results.delays)), "windows")
	b.ReportMetric(results.delays[len(results.delays)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(results.delays[len(results.delays)*99/100].Seconds()*1000, "p99-ms")
}

// BenchmarkWindowTraffic compares all packets on all links with the bytes of the events themselves,
// beside those of as long a time with no query and no events.
func BenchmarkWindowTraffic(b *testing.B) {
	bed, nodes := valley(b, liveStream)
	sent := func() (total, toHome float64) {
		links, err := bed.Traffic()
		must(b, err)
		for _, l := range links {
			total += float64(l.Bytes)
			if l.To == "home" {
				toHome += float64(l.Bytes)
			}
		}
		return total, toHome
	}
	// The first probes of the links are no part of it.
	<-time.After(30 * time.Second)
	const lasting = 3 * time.Minute
	idle, _ := sent()
	<-time.After(lasting)
	before, beforeHome := sent()
	follow(b, nodes["home"], "1 MINUTE")
	var pouring sync.WaitGroup
	var sizes []func() int
	for _, name := range []string{"east", "west", "south"} {
		input, size := sensors(paced(5000, lasting))
		sizes = append(sizes, size)
		pouring.Go(func() { nodes[name].pour(input) })
	}
	pouring.Wait()
	total, toHome := sent()
	raw := float64(sizes[0]() + sizes[1]() + sizes[2]())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(total-before)/raw, "%-all-links")
	b.ReportMetric(100*(before-idle)/raw, "%-all-links-idle")
	b.ReportMetric(100*(toHome-beforeHome)/raw, "%-to-home")
}
