//go:build cgo

package streams

import (
	"crypto/rand"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/cgroup"
)

// boardMemory is that of the smallest board.
const boardMemory = 512 << 20

// BenchmarkStanding gives a node with a small board's memory 10,000 standing queries times the size, half filters
// and half windows. It is reloaded, stopped, which takes a checkpoint of all, and killed. Each time all must
// run again and fire at a high reading.
func BenchmarkStanding(b *testing.B) {
	queries := scaled(10_000)
	rules := slices.Concat(filterRules(queries-queries/2), windowRules(queries/2))
	s := newSite(b)
	n, m := newNode(b, build(b), brokered(s.broker)), metrics{"queries": float64(queries)}
	caps, err := cgroup.New("edged-"+rand.Text()[:8], 0, boardMemory)
	if err != nil {
		b.Log("the node has no cap on its memory, so see its peak:", err)
	}
	b.Cleanup(func() { must(b, caps.Remove()) })
	b.Cleanup(func() {
		if b.Failed() {
			b.Log("its figures until then:", m)
		}
	})
	n.caps = caps
	n.start()
	stop := n.profile()

	began, before := time.Now(), n.cpu()
	n.create(rules, s.broker.URL)
	n.awaitRunning(queries)
	m["create-s"], m["create-cpu-s"] = time.Since(began).Seconds(), (n.cpu() - before).Seconds()
	m["cores"] = n.cores(func() { s.send(calm, airRate, 4*time.Second) })

	// Each round has one high reading. Alerts of earlier rounds may come again.
	const rounds = 4
	all := alertsOf(b, rules, smoggy, rounds*highEvery)
	var want []alert
	fire := func(round int) {
		high := smoggy(round * highEvery)
		for _, a := range all {
			if a.level == high.pm25 {
				want = append(want, a)
			}
		}
		began := time.Now()
		s.send(func(int) reading { return high }, 1, 0)
		must(b, s.await(rules, want))
		m["fire-s"] = max(m["fire-s"], time.Since(began).Seconds())
		m["MiB"], m["peak-MiB"] = max(m["MiB"], n.resident()), max(m["peak-MiB"], n.peak())
	}
	fire(0)
	stop()

	began = time.Now()
	n.awaitRunning(queries)
	m["list-s"] = time.Since(began).Seconds()
	// Another stream has every query admitted again.
	began = time.Now()
	n.reload(brokered(s.broker) + "\n[streams.other]\nschema = { n = 'BIGINT' }\n")
	fire(1)
	m["reload-and-fire-s"] = time.Since(began).Seconds()

	for i, end := range []struct {
		name   string
		signal syscall.Signal
	}{{"restart", syscall.SIGTERM}, {"kill", syscall.SIGKILL}} {
		began = time.Now()
		n.daemon.end(end.signal)
		m["stop-s"], m["log-lines"] = max(m["stop-s"], time.Since(began).Seconds()), m["log-lines"]+float64(n.daemon.lines())
		m["peak-MiB"] = max(m["peak-MiB"], n.daemon.lastPeak())
		n.start()
		n.awaitRunning(queries)
		m[end.name+"-s"], m[end.name+"-cpu-s"] = time.Since(began).Seconds(), n.cpu().Seconds()
		fire(2 + i)
	}
	alerts, repeats := s.counts()
	m["alerts"], m["repeats"] = float64(alerts), float64(repeats)
	m.report(b)
}
