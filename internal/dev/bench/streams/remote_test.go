//go:build cgo

package streams

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/testbed"
)

const roundTrip = 20 * time.Millisecond

// startPair returns a home, and a source at the far end of a link.
func startPair(b *testing.B, binary string) (cluster *testbed.Cluster, home, source node) {
	cluster, nodes := startCluster(b, binary, testbed.Topology{
		Nodes:   []testbed.Node{{Name: "home"}, {Name: "source", Config: airStream}},
		Default: testbed.Shape{Delay: roundTrip, Rate: 20e6},
	})
	return cluster, nodes[0], nodes[1]
}

// alarm follows a filter of the high readings.
type alarm struct {
	mu     sync.Mutex
	delays []time.Duration
}

func (n node) alarm() *alarm {
	a := new(alarm)
	n.follow(fmt.Sprint("SELECT epoch_us(ts) FROM air [NOW] WHERE pm25 >= ", highLevel), func(row []string) error {
		sent, err := strconv.ParseInt(row[0], 10, 64)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.delays = append(a.delays, time.Since(time.UnixMicro(sent)))
		return err
	})
	return a
}

// await returns the delays, once there are so many.
func (a *alarm) await(t testing.TB, want int) (delays []time.Duration) {
	t.Helper()
	eventually(t, func() error {
		a.mu.Lock()
		defer a.mu.Unlock()
		delays = a.delays
		if len(delays) != want {
			return fmt.Errorf("%d alerts came, want %d", len(delays), want)
		}
		return nil
	})
	return delays
}

// BenchmarkRemoteAlert publishes 500 readings a second, for 20 s times the size. It reports the delay
// from a high one to its alert, at its own node and at another, to which the path takes 10 ms.
func BenchmarkRemoteAlert(b *testing.B) {
	lasting := scaled(20 * time.Second)
	_, home, source := startPair(b, build(b))
	near, far := source.alarm(), home.alarm()
	defer source.profile()()
	series := func(i int) reading {
		if first := count(airRate, startUp); i >= first {
			return smoggy(i - first)
		}
		return calm(i)
	}
	m, whole := metrics{}, startUp+lasting
	m["home-cores"] = home.cores(func() {
		m["source-cores"] = source.cores(func() {
			m["client-cores"] = source.publish("air", live(series, airRate, whole)).Seconds() / whole.Seconds()
		})
	})
	alerts := (count(airRate, lasting) + highEvery - 1) / highEvery
	m.addDelays("local-", near.await(b, alerts))
	m.addDelays("remote-", far.await(b, alerts))
	m["beyond-path-ms"] = m["remote-median-ms"] - milliseconds(roundTrip/2)
	m.report(b)
}

// BenchmarkSilentFilter reports the traffic of a remote filter that never fires, both ways, above that of an idle pair
// of nodes. All pairs run at once, for 40 s times the size. The error is how far two idle pairs differ, and
// falls with the size. One pair has 20 events a second and no query, to show what the events alone add.
func BenchmarkSilentFilter(b *testing.B) {
	binary, lasting := build(b), scaled(40*time.Second)
	type pair struct {
		cluster      *testbed.Cluster
		home, source node
		alarm        *alarm
		rate         int
		unwatched    bool
		perDay       float64
		cpu          time.Duration
	}
	// The idle pairs are the oldest and the youngest, so that what depends on age shows in the error.
	pairs := []*pair{{}, {rate: 1}, {rate: 20}, {rate: 1000}, {rate: 20, unwatched: true}, {}}
	first, busy, unwatched, last := pairs[0], pairs[1:4], pairs[4], pairs[5]
	for _, p := range pairs {
		p.cluster, p.home, p.source = startPair(b, binary)
		if p.rate > 0 && !p.unwatched {
			p.alarm = p.home.alarm()
		}
		if p.rate > 0 {
			p.source.publish("air", live(calm, 1, 0)) // the first event may be news
		}
	}
	var all sync.WaitGroup
	for _, p := range pairs {
		if p.rate > 0 {
			all.Go(func() { p.source.publish("air", live(calm, p.rate, lasting)) })
		}
		all.Go(func() {
			sent, spent := benchtest.Sent(b, p.cluster, ""), p.home.cpu()+p.source.cpu()
			time.Sleep(lasting)
			p.perDay = float64(benchtest.Sent(b, p.cluster, "")-sent) / 1e6 * 24 / lasting.Hours()
			p.cpu = p.home.cpu() + p.source.cpu() - spent
		})
	}
	all.Wait()
	idle := (first.perDay + last.perDay) / 2
	m := metrics{"idle-MB/day": idle, "error-MB/day": math.Abs(first.perDay - last.perDay)}
	m["MB/day-unwatched"] = unwatched.perDay - idle
	for _, p := range busy {
		m[fmt.Sprintf("MB/day-at-%d/s", p.rate)] = p.perDay - idle
		m[fmt.Sprintf("cores-at-%d/s", p.rate)] = p.cpu.Seconds() / lasting.Seconds()
		// It was silent for want of a high reading, and not because it had stopped.
		p.source.publish("air", strings.NewReader(string(smoggy(0).appendJSON(nil, time.Now()))))
	}
	for _, p := range busy {
		p.alarm.await(b, 1)
	}
	m.report(b)
}
