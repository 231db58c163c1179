//go:build cgo

package streams

import (
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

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
