//go:build cgo

package streams

import (
	"errors"
	"fmt"
	"testing"
	"time"
)

// workload is some rules, and the readings that they are tried with.
type workload struct {
	name   string
	rules  []rule
	series func(int) reading
}

// BenchmarkAlerts sends 500 readings a second through Mosquitto for 20 s times the size, first to eKuiper and then
// to edged. They are compared if each gives every alert once. A filter's delay is from its reading, and a window's from its end.
func BenchmarkAlerts(b *testing.B) {
	binary, lasting := build(b), scaled(20*time.Second)
	for _, w := range []workload{
		{"filters=1", filterRules(1), smoggy},
		{"filters=30", filterRules(30), smoggy},
		{"filters=300", filterRules(300), smoggy},
		{"windows=30", windowRules(30), smoggy},
		{"windows=300", windowRules(300), smoggy},
		{"shapes=300", shapedRules(300), withWeather(smoggy)},
	} {
		b.Run(w.name, func(b *testing.B) {
			want := alertsOf(b, w.rules, w.series, count(airRate, lasting))
			var rival metrics
			b.Run("ekuiper", func(b *testing.B) {
				if *ekuiperPath == "" {
					b.Log("skipped: give the file of kuiperd with -ekuiper, or in $EKUIPER")
					metrics{"skipped": 1}.report(b)
					return
				}
				s := newSite(b)
				m, err := w.try(s, startEKuiper(b, s, w.rules), lasting, want)
				m.report(b)
				if err != nil {
					b.Log("edged is not compared with this, since", err) // it drops readings when it falls behind
					return
				}
				rival = m
			})
			b.Run("edged", func(b *testing.B) {
				s := newSite(b)
				n := startNode(b, binary, brokered(s.broker))
				n.create(w.rules, s.broker.URL)
				n.awaitRunning(len(w.rules))
				m, err := w.try(s, n.process, lasting, want)
				must(b, err)
				if rival != nil {
					m["x-ekuiper"] = m["cores"] / rival["cores"]
				}
				m.report(b)
			})
		})
	}
}

// try measures an engine that runs the rules. Its error says how the alerts were wrong.
func (w workload) try(s *site, engine process, lasting time.Duration, want []alert) (metrics, error) {
	s.send(calm, airRate, 2*time.Second) // warms it
	stop := engine.profile()
	cores := engine.cores(func() { s.send(w.series, airRate, lasting) })
	stop()
	m := metrics{"cores": cores, "MiB": engine.resident()}
	err := s.await(w.rules, want)
	alerts, repeats := s.counts()
	if repeats > 0 {
		err = errors.Join(err, fmt.Errorf("%d alerts came twice", repeats))
	}
	m["alerts"] = float64(alerts)
	filters, windows := s.delays(w.rules)
	m.addDelays("", filters)
	m.addDelays("window-", windows)
	return m, err
}
