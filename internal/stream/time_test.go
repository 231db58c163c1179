//go:build cgo

package stream

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
)

const perTen = "SELECT second(window_start), count(*) FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY ALL"

// sources starts a cluster whose nodes all have the stream s.
func sources(t *testing.T, count int, settings ...string) cluster {
	t.Parallel()
	c := newCluster(t, plain("home", "north", "south")[:count]...)
	for _, n := range c {
		n.configure(section("s", append(settings, "lateness = '0s'")...))
	}
	c.settle()
	return c
}

func TestAFastClockMakesNobodyLate(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	w := n.watch(t, "SELECT second(window_start), count(*) FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS] WHERE k = 'true' GROUP BY ALL")
	n.publish("s", event(0, "true", 0), eventAt(time.Now().AddDate(70, 0, 0), "far", 0))
	var events []string
	for i := 1; i < 60; i++ {
		if events = append(events, event(i, "true", 0)); i%3 == 0 && i < 25 {
			events = append(events, event(i+3600, "fast", 0))
		}
	}
	n.publish("s", events...)
	w.await("two windows close", func() bool { return len(w.results) >= 2 })
	if got := w.rows(); !strings.HasPrefix(got, "0,10|10,10") || w.at.Late > 0 {
		t.Errorf("got %s, with %d late", got, w.at.Late)
	}
}

func TestLateEventsAreCountedAndLeftOut(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	w := n.watch(t, perTen)
	n.publish("s", event(1, "a", 0), event(15, "a", 0))
	w.gives("0,1")
	// The second is behind the watermark too, but its window is still open.
	n.publish("s", event(2, "a", 0), event(12, "a", 0), event(21, "a", 0))
	for i := range 40 {
		n.publish("s", event(22+i/10, "a", 0))
	}
	w.gives("0,1|10,2")
	w.await("the late one is counted", func() bool { return w.at.Late == 1 })
}

func TestAnIdleSourceHoldsNoWindowForEver(t *testing.T) {
	c := sources(t, 3, "idle = '1s'")
	w := c[0].watch(t, "SELECT second(window_start), count(*) FROM s [RANGE 1 SECOND SLIDE 1 SECOND] GROUP BY ALL")
	c[1].publish("s", event(1, "a", 0), event(2, "a", 0))
	// The last window closes though no source says another word.
	w.gives("1,1|2,1")
	c[2].publish("s", event(0, "a", 0), event(50, "a", 0))
	w.gives("1,1|2,1|50,1")
	w.await("the idle source's old event is late", func() bool { return w.at.Late == 1 })
}

func TestAnUnreachableSourceIsNotTakenForIdle(t *testing.T) {
	c := sources(t, 2, "idle = '1s'")
	c[1].Mesh.Unhandle(followProtocol)
	c[1].Mesh.Handle(followProtocol, func(s *mesh.Stream) { _ = s.Reset() })
	c[0].publish("s", event(1, "a", 0), event(31, "a", 0))
	c[1].publish("s", event(2, "a", 0), event(31, "a", 0))
	waiting := c[0].watch(t, perTen)
	waiting.warns("the results wait for stream s: node north is unreachable")
	partial := c[0].watch(t, perTen, func(r *runner) {
		r.AllowPartial, r.sources[1].problem = true, "long gone"
	})
	partial.warns("the results are partial: node north is unreachable")
	partial.gives("0,1")
	if got := waiting.rows(); got != "" {
		t.Errorf("without the source it gave %s", got)
	}
	c[1].Mesh.Unhandle(followProtocol)
	c[1].Mesh.Handle(followProtocol, c[1].serveFollow)
	waiting.gives("0,2")
	waiting.warns("stream s on node north is back")
}

func TestEdgesOfWindows(t *testing.T) {
	t.Parallel()
	n := newCluster(t, plain("home")...)[0]
	for _, tc := range []struct{ window, times, want string }{
		{"[RANGE 1 HOUR SLIDE 1 HOUR]", "2020-01-01T00:59:59.999999Z 2020-01-01T01:00:00Z",
			"2020-01-01 00:00:00,2020-01-01 01:00:00,1|2020-01-01 01:00:00,2020-01-01 02:00:00,1"},
		{"[RANGE 1 DAY SLIDE 1 DAY]", "1969-12-30T23:59:59Z 1969-12-31T00:00:00Z 1969-12-31T23:59:59.5Z 1970-01-01T00:00:00Z",
			"1969-12-30 00:00:00,1969-12-31 00:00:00,1|1969-12-31 00:00:00,1970-01-01 00:00:00,2|1970-01-01 00:00:00,1970-01-02 00:00:00,1"},
		{"[RANGE 2 HOURS SLIDE 1 HOUR]", "1955-03-01T04:30:00Z", "1955-03-01 03:00:00,1955-03-01 05:00:00,1|1955-03-01 04:00:00,1955-03-01 06:00:00,1"},
		// A day of 23 hours, and one of 25.
		{"[RANGE 1 DAY SLIDE 1 DAY ZONE 'Europe/Oslo']", "2020-03-28T23:00:00Z 2020-03-29T21:59:59Z 2020-03-29T22:00:00Z",
			"2020-03-28 23:00:00,2020-03-29 22:00:00,2|2020-03-29 22:00:00,2020-03-30 22:00:00,1"},
		{"[RANGE 1 DAY SLIDE 1 DAY ZONE 'Europe/Oslo']", "2020-10-24T22:00:00Z 2020-10-25T22:59:59Z", "2020-10-24 22:00:00,2020-10-25 23:00:00,2"},
		// The hour that comes twice is two windows of an hour, and in one of two hours.
		{"[RANGE 1 HOUR SLIDE 1 HOUR ZONE 'Europe/Oslo']", "2020-10-25T00:30:00Z 2020-10-25T01:30:00Z",
			"2020-10-25 00:00:00,2020-10-25 01:00:00,1|2020-10-25 01:00:00,2020-10-25 02:00:00,1"},
		{"[RANGE 2 HOURS SLIDE 2 HOURS ZONE 'Europe/Oslo']", "2020-10-25T00:30:00Z 2020-10-25T01:30:00Z", "2020-10-25 00:00:00,2020-10-25 03:00:00,2"},
		{"[RANGE 1 HOUR SLIDE 1 HOUR ZONE 'Asia/Kathmandu']", "2020-01-01T00:00:00Z", "2019-12-31 23:15:00,2020-01-01 00:15:00,1"},
		// That day had no midnight.
		{"[RANGE 1 DAY SLIDE 1 DAY ZONE 'America/Sao_Paulo']", "2017-10-15T02:59:59Z 2017-10-15T03:00:00Z",
			"2017-10-14 03:00:00,2017-10-15 03:00:00,1|2017-10-15 03:00:00,2017-10-16 02:00:00,1"},
	} {
		name := fmt.Sprintf("s%x", tc.window+tc.times[:10])
		n.configure(section(name, "lateness = '0s'", "idle = '1h'"))
		var last time.Time
		for text := range strings.FieldsSeq(tc.times) {
			last, _ = time.Parse(time.RFC3339, text)
			n.publish(name, eventAt(last, "a", 0))
		}
		n.publish(name, eventAt(last.AddDate(0, 0, 9), "a", 0))
		w := n.watch(t, fmt.Sprintf("SELECT window_start, window_end, count(*) FROM %s %s GROUP BY ALL", name, tc.window))
		if got := w.upTo(last.AddDate(0, 0, 5)); got != tc.want {
			t.Errorf("%s over %s\ngives %s\nwant  %s", tc.window, tc.times, got, tc.want)
		}
		w.stop()
	}
}

func TestAStragglerJoinsTwoSessions(t *testing.T) {
	c := sources(t, 2, "idle = '1h'")
	c[0].publish("s", event(0, "a", 1), event(3, "a", 1))
	c[0].publish("s", event(11, "a", 1), event(11, "b", 1), event(16, "b", 1), event(99, "end", 0))
	w := c[0].watch(t, "SELECT k, second(window_start), second(window_end), sum(v) FROM s [SESSION 5 SECONDS BY k] GROUP BY ALL", func(r *runner) { r.sources[0].bulk = 1 })
	c[1].publish("s", event(5, "c", 1))
	w.upTo(second(5))
	c[1].publish("s", event(7, "a", 1), event(99, "end", 0))
	w.gives("c,5,10,1|a,0,16,4|b,11,16,1|b,16,21,1")
}

func TestEventsWithNoTimeTakeTheirArrival(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("home", "north")...)
	for _, n := range c {
		n.configure("[streams.s]\nschema = { v = 'INTEGER' }")
	}
	c.settle()
	c[1].publish("s", `{"v":1}`, `{"v":2}`, `{"v":3}`)
	all := c[0].watch(t, "SELECT sum(v) FROM s [ROWS 2]")
	fresh := c[0].watch(t, "SELECT v FROM s WHERE v < 5", func(r *runner) { r.FromStart = false })
	closing := c[0].watch(t, "SELECT v FROM s [RANGE 100 MILLISECONDS SLIDE 100 MILLISECONDS]")
	all.gives("1|3|5")
	c[0].publish("s", `{"v":4}`)
	all.gives("1|3|5|7")
	fresh.gives("4")
	closing.gives("1|2|3|4")
}
