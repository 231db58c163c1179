//go:build cgo

package streams

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/testbed"
)

const (
	// silentSample is the time between a source's reports to a silent filter, so it holds exactly one.
	silentSample = 5 * time.Minute
	// silentSlice is the time between two nodes' polls, so each slice of a sample has as many.
	silentSlice = 20 * time.Second
	// silentWarmUp lets new nodes finish measuring their link and passing on their adverts.
	silentWarmUp = 30 * time.Second
)

// silentPair is a home and a source whose traffic is measured.
type silentPair struct {
	rate int
	// watched says that the home has a filter, and young that the stream is empty when the sample begins.
	watched, young bool

	cluster      *testbed.Cluster
	home, source node
	alarm        *alarm
	// sent has the bytes of each slice.
	sent []float64
	cpu  time.Duration
}

func (p *silentPair) start(b *testing.B, binary string, lasting time.Duration) {
	p.cluster, p.home, p.source = startPair(b, binary)
	if p.rate > 0 && !p.young {
		// Just past a power of two, and so far from the next that the sample does not reach it.
		p.source.publish("air", history(int(catalog.Blur(uint64(count(p.rate, lasting))+1))+1, time.Now().Add(-time.Hour), time.Microsecond))
	}
	if p.watched {
		p.alarm = p.home.alarm()
	}
}

func (p *silentPair) measure(b *testing.B, lasting time.Duration) {
	last, spent, ticks := benchtest.Sent(b, p.cluster, ""), p.home.cpu()+p.source.cpu(), time.Tick(silentSlice)
	for range lasting / silentSlice {
		<-ticks
		now := benchtest.Sent(b, p.cluster, "")
		p.sent, last = append(p.sent, float64(now-last)), now
	}
	p.cpu = p.home.cpu() + p.source.cpu() - spent
}

// whole returns its megabytes in a day, by all its slices. steady goes by the quieter half of them.
func (p *silentPair) whole() float64 { return perDay(p.sent) }
func (p *silentPair) steady() float64 {
	return perDay(slices.Sorted(slices.Values(p.sent))[:(len(p.sent)+1)/2])
}

func perDay(sent []float64) (megabytes float64) {
	for _, bytes := range sent {
		megabytes += bytes / 1e6
	}
	return megabytes / float64(len(sent)) * 24 / silentSlice.Hours()
}

// BenchmarkSilentFilter reports the traffic of a remote filter that never fires, both ways, above that of an idle pair
// of nodes. All pairs run at once, for 5 minutes times the size. The error is how far the idle pairs differ.
//
// Now and then any pair probes its link or tells of a change in its load, and one such burst in a sample counts for
// up to 15 MB a day. The steady figures leave the bursts out, and with them the filter's one report. That is measured
// by itself in package push, by TestASilentFilterCostsNoTrafficAtAnyRate.
//
// Whether or not it is watched, a node advertises anew each time that a stream's count of rows doubles. That happens
// 23 times in a first day at 1,000 events a second, and most of them in its first minute, so it is no rate. The sample
// of each stream lies between two doublings, but for that of a young one, which gives the cost of each.
func BenchmarkSilentFilter(b *testing.B) {
	binary, lasting := build(b), max(scaled(silentSample).Truncate(silentSlice), silentSlice)
	busy := []*silentPair{{rate: 1000, watched: true}, {rate: 20, watched: true}, {rate: 1, watched: true}}
	unwatched, young := &silentPair{rate: 20}, &silentPair{rate: 20, young: true}
	// The idle pairs are the oldest and the youngest, so that what depends on age shows in the error.
	first, last := &silentPair{}, &silentPair{}
	pairs := slices.Concat([]*silentPair{first}, busy, []*silentPair{unwatched, young, last})
	for _, p := range pairs {
		p.start(b, binary, lasting)
	}
	time.Sleep(silentWarmUp)
	var all sync.WaitGroup
	for _, p := range pairs {
		if p.rate > 0 {
			all.Go(func() { p.source.publish("air", live(calm, p.rate, lasting)) })
		}
		all.Go(func() { p.measure(b, lasting) })
	}
	all.Wait()

	m := metrics{}
	for unit, of := range map[string]func(*silentPair) float64{"MB/day": (*silentPair).whole, "steady-MB/day": (*silentPair).steady} {
		idle := (of(first) + of(last)) / 2
		m[unit+"-idle"], m[unit+"-error"], m[unit+"-unwatched"] = idle, math.Abs(of(first)-of(last)), of(unwatched)-idle
		for _, p := range busy {
			m[fmt.Sprintf("%s-at-%d/s", unit, p.rate)] = of(p) - idle
		}
	}
	doublings := math.Log2(float64(catalog.Blur(uint64(count(young.rate, lasting))) / catalog.Blur(0)))
	m["kB/doubling"] = (young.whole() - m["MB/day-idle"]) * 1000 * lasting.Hours() / 24 / doublings
	for _, p := range pairs {
		b.Logf("at %d/s, watched %t, young %t, the slices have these bytes: %.0f", p.rate, p.watched, p.young, p.sent)
	}
	for _, p := range busy {
		m[fmt.Sprintf("cores-at-%d/s", p.rate)] = p.cpu.Seconds() / lasting.Seconds()
		// It was silent for want of a high reading, and not because it had stopped.
		p.source.publish("air", bytes.NewReader(smoggy(0).appendJSON(nil, time.Now())))
		p.alarm.await(b, 1)
	}
	m.report(b)
}
