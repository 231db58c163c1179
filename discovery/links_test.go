package discovery

import (
	"math"
	"testing"
	"time"

	"github.com/hashicorp/serf/coordinate"

	"github.com/edged/edged/internal/base/wire"
)

const ms = time.Millisecond

func TestLinkTakesTheBestEvidence(t *testing.T) {
	near, far := coordinate.NewCoordinate(coordinate.DefaultConfig()), coordinate.NewCoordinate(coordinate.DefaultConfig())
	near.Height, far.Height, far.Vec[0] = 0, 0, 0.25
	s := Snapshot{
		links: map[string]linkRow{
			"a": {"b": {RTT: 2 * ms, Rate: 1e6, Declared: 9e9}, "c": {Declared: 5e5}, "d": {RTT: 7 * ms, Rate: 3e6}},
			"b": {"a": {RTT: 3 * ms, Rate: 2e6}},
		},
		coords: map[string]*coordinate.Coordinate{"a": near, "c": far},
	}
	for _, c := range []struct {
		from, to string
		want     Link
	}{
		{"a", "b", Link{2 * ms, 1e6}},
		{"b", "a", Link{2 * ms, 2e6}},
		{"d", "a", Link{7 * ms, 3e6}},
		{"c", "a", Link{250 * ms, 5e5}},
		{"b", "c", Link{defaultRTT, defaultRate}},
		{"a", "a", Link{0, maxRate}},
	} {
		if got := s.Link(c.from, c.to); got != c.want {
			t.Errorf("%s to %s is %v, want %v", c.from, c.to, got, c.want)
		}
	}
}

func TestRoundTripsIgnoreNoiseAndFollowChange(t *testing.T) {
	notices, now := 0, time.Now()
	l := newLinkTable("a", func() { notices++ })
	for _, rtt := range []time.Duration{20 * ms, 300 * ms, 19 * ms, 20 * ms} {
		now = now.Add(pollInterval)
		l.sampleRTT("b", rtt, now)
	}
	for range 10 * rttWindow {
		l.sampleRTT("b", 100*ms, now)
	}
	before := Snapshot{links: l.rows()}
	if got := l.own("b").RTT; got != 19*ms || notices != 1 {
		t.Errorf("jitter gave %v and %d notices", got, notices)
	}
	for range rttWindow {
		now = now.Add(pollInterval)
		l.sampleRTT("b", 100*ms, now)
	}
	if got, earlier := l.own("b").RTT, before.Link("a", "b").RTT; got != 100*ms || earlier != 19*ms {
		t.Errorf("a longer path gave %v, and %v in an earlier snapshot", got, earlier)
	}
}

func TestADeclaredRateCanBeWithdrawn(t *testing.T) {
	l := newLinkTable("a", func() {})
	for _, c := range []struct {
		rates map[string]float64
		want  float64
	}{{map[string]float64{"b": 5e5}, 5e5}, {nil, defaultRate}} {
		l.declare(c.rates)
		if got := (Snapshot{links: l.rows()}).Link("a", "b").Rate; got != c.want {
			t.Errorf("with %v the rate is %v", c.rates, got)
		}
	}
}

func FuzzPollReply(f *testing.F) {
	for _, m := range []linkEstimate{{RTT: ms, Rate: 1e6}, {RTT: -1, Rate: math.NaN(), Declared: math.Inf(1)}} {
		data, err := wire.Marshal(pollReply{Links: linkRow{"c": m}})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var reply pollReply
		if wire.Unmarshal(data, &reply) != nil {
			return
		}
		l := newLinkTable("a", func() {})
		l.setRow("b", reply.Links, reply.LinksVersion)
		got := Snapshot{links: l.rows()}.Link("b", "c")
		if sane := got.RTT > 0 && got.RTT <= maxRTT && got.Rate >= minRate && got.Rate <= maxRate; !sane {
			t.Errorf("a peer made a link %v", got)
		}
	})
}
