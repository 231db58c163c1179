package discovery

import (
	"encoding/binary"
	"io"
	"testing"
	"time"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/privacy"
)

func TestArrivalsShowTheRateThroughStalls(t *testing.T) {
	for name, seenAt := range map[string]func(due time.Duration) time.Duration{
		"none":         func(due time.Duration) time.Duration { return due },
		"at the start": func(due time.Duration) time.Duration { return max(due, 15*ms) },
		"at the end":   func(due time.Duration) time.Duration { return due + due/(30*ms)*100*ms },
		"throughout":   func(due time.Duration) time.Duration { return (due + 4*ms).Truncate(5 * ms) },
	} {
		var seen arrivals
		for i := range int64(40) {
			seen.add(arrival{1000 * i, seenAt(time.Duration(i) * ms)})
		}
		if got := seen.rate(); !within(got, 1e6, 1.01) {
			t.Errorf("%s: %v", name, got)
		}
	}
	if got := (arrivals{{1000, ms}}).rate(); got != 0 {
		t.Errorf("one clump gave %v", got)
	}
}

func TestAProbeIsBounded(t *testing.T) {
	for name, link := range map[string]func(p *prober) burst{
		"the window never opens": func(*prober) burst { return burst{rate: 1e7, least: 1e7, before: 40e3, after: 40e3} },
		"no two bursts agree": func(p *prober) burst {
			return burst{rate: float64(int(1e4) << p.bursts), least: 1e4, before: 1e6, after: 1e6}
		},
		"over TCP": func(*prober) burst { return burst{rate: 1e7, least: 1e7} },
	} {
		p := newProber(unmeasured, 0)
		for more := true; more; {
			b := link(p)
			b.size = p.next
			more = p.take(b, 20*ms)
		}
		if p.sent > probeBytes || len(p.samples) > maxSamples || p.rate() <= 0 {
			t.Errorf("%s: %+v", name, p)
		}
	}
}

func TestAnOversizeBurstIsRefused(t *testing.T) {
	meshes := meshtest.New(t, privacy.Member{Name: "a"}, privacy.Member{Name: "b"})
	meshes[1].Handle(probeProtocol, serveBursts)
	s, err := meshes[0].Open(t.Context(), "b", probeProtocol)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if b, err := sendBurst(s, maxBurst, 0); err != nil || b.rate <= 0 {
		t.Fatal(b, err)
	}
	_, _ = s.Write(binary.BigEndian.AppendUint32(nil, maxBurst+1))
	if reply, err := io.ReadAll(s); len(reply) != 0 || err != nil {
		t.Errorf("got %v, %v", reply, err)
	}
}
