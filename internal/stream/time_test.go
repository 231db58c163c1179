//go:build cgo

package stream

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/stream/compile"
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
	if got := w.rows(); !strings.HasPrefix(got, "0,10|10,10") || w.runner.board.read().Late > 0 {
		t.Errorf("got %s, with %+v", got, w.runner.board.read())
	}
}

func TestASourceWithASlowClockIsNamed(t *testing.T) {
	testenv.Long(t)
	c := sources(t, 3, "idle = '1h'")
	w := c[0].watch(t, "SELECT count(*) FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS]")
	now := time.Now()
	c[0].publish("s", eventAt(now, "a", 0))
	c[1].publish("s", eventAt(now, "a", 0))
	c[2].publish("s", eventAt(now.Add(-time.Hour), "a", 0), eventAt(now.Add(-time.Hour+20*time.Second), "a", 0))
	w.warns("wait for stream s on node south, whose times are over a minute behind")
	w.counts("its status says so", func(s Status) bool { return strings.Contains(s.Problem, "node south") })
}

func TestFinalCountsLateEventsAndLeavesThemOut(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	w := n.watchWith(t, Request{SQL: perTen, Final: true}, compile.Options{})
	n.publish("s", event(1, "a", 0), event(15, "a", 0))
	w.gives("0,1")
	// The second is behind the watermark too, but its window is still open.
	n.publish("s", event(2, "a", 0), event(12, "a", 0), event(21, "a", 0))
	for i := range 40 {
		n.publish("s", event(22+i/10, "a", 0))
	}
	w.gives("0,1|10,2")
	w.counts("the late one is counted", func(s Status) bool { return s.Late == 1 })
	w.warns("late events are left out of the results, 1 so far")
}

func TestLateEventsReviseTheirWindowsOnce(t *testing.T) {
	testenv.Long(t)
	n := sources(t, 1, "idle = '1h'")[0]
	const window = " FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS]"
	counts, few := n.watch(t, perTen), n.watch(t, "SELECT count(*), _revision, _partial"+window+" HAVING count(*) = 1")
	most, many := n.watch(t, "SELECT max(v)"+window), n.watch(t, "SELECT count(*)"+window+" HAVING count(*) > 2")
	n.publish("s", event(1, "a", 7), event(11, "a", 7), event(25, "a", 0))
	counts.gives("0,1|10,1")
	few.gives("1,0,[]|1,0,[]")
	most.gives("7|7")
	many.upTo(second(25))
	n.publish("s", event(2, "a", 1))
	n.publish("s", event(3, "a", 2))
	counts.gives("0,1|10,1|0,3 #1")
	few.gives("1,0,[]|1,0,[]|-2020-01-01 00:00:00,2020-01-01 00:00:10 #1")
	// It gave nothing for that window before, so this is no revision.
	many.gives("3")
	if got := most.upTo(second(25)); got != "7|7" {
		t.Errorf("a window whose result is the same was given again: %s", got)
	}
	n.publish("s", event(4, "a", 9))
	counts.gives("0,1|10,1|0,3 #1|0,4 #2")
	most.gives("7|7|9 #1")
}

func TestANewQueryStartsWithItsWindowsFull(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	n.publish("s", event(-30, "b", 7), event(1, "a", 100), event(2, "a", 100), event(3, "a", 100), event(4, "a", 100), event(5, "a", 100))
	n.publish("s", slices.Repeat([]string{event(5, "tick", 0)}, 40)...)
	want := map[string]string{
		"SELECT count(*), sum(v) FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS] WHERE k <> 'tick'":       "6,501",
		"SELECT count(*), sum(v) FROM s [SESSION 3 SECONDS BY k] GROUP BY k HAVING k <> 'tick'":      "6,501",
		"SELECT count(*), sum(v) FROM s [RANGE 1 MINUTE] WHERE k <> 'tick'":                          "6,507|7,508",
		"SELECT count(*), sum(v) FROM s [PARTITION BY k ROWS 2] WHERE k <> 'tick' HAVING min(v) = 1": "3,108",
		"SELECT count(*), sum(v) FROM s WHERE k <> 'tick'":                                           "1,1",
		"SELECT v FROM s [NOW] WHERE k <> 'tick'":                                                    "1",
	}
	watchers := map[string]*watcher{}
	for sql := range want {
		watchers[sql] = n.watchNew(t, sql)
	}
	n.publish("s", event(6, "a", 1), event(10, "tick", 0))
	for sql, w := range watchers {
		w.gives(want[sql])
	}
}

func TestAFilterAnswersOnArrival(t *testing.T) {
	c := sources(t, 3, "idle = '1h'")
	w := c[0].watchNew(t, "SELECT _node, v, _time = now(), _arrived > _time FROM s [NOW] WHERE v > 0")
	c[2].stop()
	w.warns("node south is unreachable")
	c[1].publish("s", event(50, "a", 1))
	w.gives("north,1,true,true")
	// Neither a slow clock nor another site's outage holds it up, and that site's own come on its return.
	c[1].publish("s", event(20, "a", 2))
	c[2].publish("s", event(10, "a", 3))
	w.gives("north,1,true,true|north,2,true,true")
	c[2].start()
	w.gives("north,1,true,true|north,2,true,true|south,3,true,true")
}

func TestAConditionOnNowFiresByATimer(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	// A door is open while v is 1.
	open := n.watch(t, "SELECT k, epoch_ms(now()) - epoch_ms(ts) FROM s [PARTITION BY k ROWS 1] WHERE v = 1 AND ts < now() - INTERVAL 10 SECONDS")
	silent := n.watch(t, "SELECT k FROM s GROUP BY k HAVING max(ts) <= now() - INTERVAL 25 SECONDS")
	events := []string{event(0, "brief", 1), event(1, "long", 1), event(9, "brief", 0)}
	for s := 10; s < 50; s++ {
		events = append(events, event(s, "busy", s%2))
	}
	n.publish("s", events...)
	if got := open.upTo(second(49)); got != "long,10000" {
		t.Errorf("the open doors are %s", got)
	}
	silent.gives("long|brief")
	n.refuses("SELECT k FROM s [ROWS 5] WHERE second(now()) = v", fault.Invalid, "now()")
}

func TestAnIdleSourceHoldsNoWindowForEver(t *testing.T) {
	testenv.Long(t)
	c := sources(t, 3, "idle = '1s'")
	const sql = "SELECT second(window_start), count(*) FROM s [RANGE 1 SECOND SLIDE 1 SECOND] GROUP BY ALL"
	w, final := c[0].watch(t, sql), c[0].watchWith(t, Request{SQL: sql, Final: true}, compile.Options{})
	c[1].publish("s", event(1, "a", 0), event(2, "a", 0))
	// The last window closes though no source says another word.
	w.gives("1,1|2,1")
	final.gives("1,1|2,1")
	c[2].publish("s", event(0, "a", 0), event(50, "a", 0))
	final.gives("1,1|2,1|50,1")
	final.counts("the idle source's old event is late", func(s Status) bool { return s.Late == 1 })
	if got := w.upTo(second(51)); got != "1,1|2,1|0,1|50,1" && got != "1,1|2,1|50,1|0,1" {
		t.Errorf("got %s", got)
	}
}

func TestAnUnreachableSourceIsNotTakenForIdle(t *testing.T) {
	testenv.Long(t)
	c := sources(t, 2, "idle = '1s'")
	c[1].stop()
	c[0].publish("s", event(1, "a", 0), event(11, "a", 0), event(31, "a", 0))
	c[1].publish("s", event(2, "a", 0), event(31, "a", 0))
	const sql = perTen + " HAVING second(window_start) < 30"
	waiting := c[0].watchWith(t, Request{SQL: sql, FromStart: true, Final: true}, compile.Options{})
	partial := c[0].watchWith(t, Request{SQL: sql, FromStart: true, Final: true, AllowPartial: true}, compile.Options{})
	revised := c[0].watch(t, sql)
	waiting.warns("the results wait for stream s: node north is unreachable")
	partial.warns("the results are partial: node north is unreachable")
	const without = "0,1 without north|10,1 without north"
	partial.gives(without)
	revised.gives(without)
	if got := waiting.rows(); got != "" {
		t.Errorf("without the source it gave %s", got)
	}
	c[1].start()
	waiting.gives("0,2|10,1")
	waiting.warns("stream s on node north is back")
	// A window that it adds nothing to is given again too, since it is no longer partial.
	revised.gives(without + "|0,2 #1|10,1 #1")
	partial.counts("the returned event is late", func(s Status) bool { return s.Late > 0 })
	partial.gives(without)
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
	w := c[0].watch(t, "SELECT k, second(window_start), second(window_end), sum(v) FROM s [SESSION 5 SECONDS BY k] GROUP BY ALL")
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
	fresh := c[0].watchNew(t, "SELECT v FROM s WHERE v < 5")
	closing := c[0].watch(t, "SELECT v FROM s [RANGE 100 MILLISECONDS SLIDE 100 MILLISECONDS]")
	all.gives("1|3|5")
	c[0].publish("s", `{"v":4}`)
	all.gives("1|3|5|7")
	fresh.gives("4")
	closing.gives("1|2|3|4")
}

func TestALateEventJoinsTwoClosedSessions(t *testing.T) {
	testenv.Long(t)
	n := sources(t, 1, "idle = '1h'")[0]
	w := n.watch(t, "SELECT k, second(window_start), sum(v) FROM s [SESSION 5 SECONDS BY k] GROUP BY ALL")
	n.publish("s", event(0, "a", 1), event(8, "a", 2), event(9, "b", 4), event(40, "end", 0))
	const closed = "a,0,1|a,8,2|b,9,4"
	w.gives(closed)
	n.publish("s", event(4, "a", 8))
	w.gives(closed + "|-2020-01-01 00:00:00,2020-01-01 00:00:05,a #1|a,0,11|-2020-01-01 00:00:08,2020-01-01 00:00:13,a #1")
}

func TestAWindowOverAnotherQuerysResults(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	const sums = "(SELECT k, sum(v) AS total FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY k)"
	want := map[string]string{
		"SELECT second(window_end), max(total), count(*) FROM " + sums + " [RANGE 20 SECONDS SLIDE 20 SECONDS] GROUP BY ALL": "20,4,2|40,8,1",
		"SELECT avg(total) FROM " + sums + " [PARTITION BY k ROWS 2]":                                                        "3.0|3.5|6.0",
		"SELECT total FROM " + sums + " [NOW] WHERE total > 3":                                                               "4|8",
		"SELECT count(*) FROM (SELECT ISTREAM max(v) AS most FROM s [RANGE 1 HOUR]) [RANGE 20 SECONDS SLIDE 20 SECONDS]":     "3|1",
		"SELECT sum(twice) FROM (SELECT 2 * v AS twice FROM s [NOW] WHERE v > 1) [RANGE 20 SECONDS SLIDE 20 SECONDS]":        "12|16",
	}
	n.publish("s", event(1, "a", 1), event(2, "a", 2), event(19, "a", 4), event(20, "a", 8), event(45, "a", 0))
	for sql, rows := range want {
		n.watch(t, sql).gives(rows)
	}
}
