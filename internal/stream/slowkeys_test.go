//go:build cgo

package stream

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/stream/sink"
)

// tick publishes enough events of the key "true" for the watermark to believe a second.
func (n *node) tick(second int) {
	n.publish("s", slices.Repeat([]string{event(second, "true", 0)}, 32)...)
}

func TestASlowKeyHasTheBatchAnswersOfItsOwnClock(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	const from = " FROM s [RANGE 4 SECONDS] GROUP BY k HAVING k = 'slow'"
	sums, silent := n.watch(t, "SELECT second(now()), sum(v)"+from), n.watch(t, "SELECT DSTREAM k"+from)
	// With no key, the window has one clock, and that is the punctual device's.
	total := n.watch(t, "SELECT sum(v) FROM s [RANGE 4 SECONDS] HAVING sum(v) > 0")
	all := func(now int, events ...string) {
		n.tick(now)
		for _, w := range []*watcher{sums, silent, total} {
			w.upTo(second(now))
		}
		n.publish("s", events...)
		for _, w := range []*watcher{sums, silent, total} {
			w.readsAll(false)
		}
	}
	n.tick(29)
	all(30, event(0, "slow", 1))
	all(31, event(1, "slow", 2))
	all(33, event(3, "slow", 4))
	all(36, event(6, "slow", 8))
	// The first is out of order but still in the key's window, and the second has left that.
	all(37, event(5, "slow", 16), event(2, "slow", 32))
	sums.gives("0,1|1,3|3,7|4,6|5,4|6,12|5,28")
	if got := silent.rows() + total.rows(); got != "" {
		t.Errorf("the others give %s", got)
	}
	all(50)
	silent.gives("slow")
}

func TestABacklogFiresTheAlertsThatItHolds(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	w := n.watch(t, "SELECT k, second(now()) FROM s [RANGE 3 SECONDS] GROUP BY k HAVING sum(v) >= 3")
	n.tick(50)
	w.upTo(second(50))
	n.publish("s", event(1, "a", 1), event(2, "a", 1), event(4, "a", 1), event(10, "a", 2), event(12, "a", 1), event(48, "a", 1), event(49, "a", 1))
	w.gives("a,12")
	// Its punctual events then meet the late ones, until it goes by the watermark again.
	n.publish("s", event(50, "a", 1), event(54, "a", 2), event(56, "a", 1))
	n.tick(59)
	w.gives("a,12|a,50|a,56")
}

func TestASlowClockFiresNoTimerByItself(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	w := n.watch(t, "SELECT k FROM s [PARTITION BY k ROWS 1] WHERE v = 1 AND ts < now() - INTERVAL 10 SECONDS")
	at := func(now int, events ...string) string {
		n.tick(now)
		w.upTo(second(now))
		n.publish("s", events...)
		return w.upTo(second(now))
	}
	at(30, event(0, "brief", 1), event(0, "long", 1), event(0, "batched", 1))
	if got := at(35, event(5, "brief", 0), event(15, "batched", 0)); got != "batched" {
		t.Errorf("after five seconds it gives %s", got)
	}
	if got := at(39) + " " + at(41); got != "batched batched|long" {
		t.Errorf("around ten seconds it gives %s", got)
	}
}

// TestDevicesOfAnyDelayHaveTheBatchAnswer has some punctual, some slow, and one that uploads in batches, and restarts their home.
func TestDevicesOfAnyDelayHaveTheBatchAnswer(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	n, dice := newCluster(t, plain("home")...)[0], rand.New(rand.NewPCG(*firstSeed, 6))
	n.configure(section("s", "lateness = '0s'", "idle = '1h'") + section("out"))
	must(t, n.create("q", "SELECT max(ts) AS ts, k, sum(v) AS v FROM s [RANGE 8 SECONDS] GROUP BY k HAVING k <> 'true'", sink.Destination{Stream: "out"}))
	read := func() {
		total := n.ask("SELECT count(*) FROM s")
		meshtest.Eventually(t, "the query has read all", func() bool { return fmt.Sprint(n.List()[0].Events) == total })
	}
	var batch []string
	for now := 41; now <= 100; now++ {
		n.tick(now)
		read()
		var events []string
		for _, slow := range []int{0, 3, 7, 8, 30} {
			if dice.IntN(3) > 0 {
				events = append(events, event(now-slow, fmt.Sprint("slow ", slow), 1+dice.IntN(9)))
			}
		}
		if batch = append(batch, event(now, "batched", 1+dice.IntN(9))); now%5 == 0 {
			events, batch = append(events, batch...), nil
		}
		n.publish("s", events...)
		read()
		if dice.IntN(10) == 0 {
			n.restart()
		}
	}
	n.tick(200)
	want := n.ask("SELECT k, ts, sum(v) OVER (PARTITION BY k ORDER BY ts RANGE INTERVAL 7 SECONDS PRECEDING) FROM s WHERE k <> 'true' ORDER BY ALL")
	n.comesTo("SELECT k, ts, max(v) FROM out GROUP BY ALL ORDER BY ALL", want)
}

// drifting publishes two events for each second between two. The slow device's clock is 30 s behind.
func (n *node) drifting(from, to int) {
	for now := from; now < to; now++ {
		n.tick(now)
		n.publish("s", event(now-30, "slow", now))
	}
}

func TestASlowDeviceIsNotSilentInAReplayOrToANewQuery(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	n.write("devices.csv", "k,town\nslow,x\ntrue,y\n")
	n.configure(section("s", "lateness = '0s'", "idle = '1h'") + "[tables.devices]\npath = 'devices.csv'")
	n.cluster.settle()
	n.drifting(40, 50)
	const window = "s [RANGE 3 SECONDS]"
	var silences []*watcher
	for _, sql := range []string{
		"SELECT DSTREAM DISTINCT k FROM " + window,
		"SELECT k FROM devices d WHERE NOT EXISTS (FROM " + window + " x WHERE x.k = d.k)",
		"SELECT k FROM s [PARTITION BY k ROWS 1] WHERE ts < now() - INTERVAL 3 SECONDS",
	} {
		silences = append(silences, n.watch(t, sql), n.watchNew(t, sql))
	}
	var sums []*watcher
	for _, sql := range []string{
		"SELECT sum(v) FROM " + window + " WHERE v > 0 GROUP BY k",
		"SELECT sum(v) AS total FROM " + window + " GROUP BY k ORDER BY total DESC LIMIT 1",
		"SELECT sum(v) FROM " + window + " JOIN devices USING (k) GROUP BY town HAVING town = 'x'",
		"SELECT CAST(3 * median(v) AS INT) FROM " + window + " GROUP BY k HAVING k = 'slow'",
	} {
		sums = append(sums, n.watchNew(t, sql))
	}
	each := n.watchNew(t, "SELECT v FROM "+window+" WHERE k = 'slow'")
	all := slices.Concat(silences, sums, []*watcher{each})
	for _, w := range all {
		w.readsAll(false)
	}
	// The watermark has not moved since they began.
	n.publish("s", event(20, "slow", 50))
	for _, w := range all {
		w.upTo(second(49))
	}
	each.gives("50")
	for _, w := range sums {
		w.gives("147")
	}
	for _, w := range silences {
		if got := w.rows(); got != "" {
			t.Errorf("%s\ngives %s", w.runner.SQL, got)
		}
	}
	for now := 50; now < 62; now++ {
		n.tick(now)
	}
	for _, w := range silences {
		w.gives("slow")
	}
}

func TestLateEventsDoNotStopTheClock(t *testing.T) {
	testenv.Long(t)
	n := sources(t, 1, "idle = '1s'")[0]
	w := n.watch(t, "SELECT DSTREAM DISTINCT k FROM s [RANGE 100 MILLISECONDS] WHERE k = 'true'")
	n.tick(3600)
	meshtest.Eventually(t, "the punctual device is missed", func() bool {
		n.publish("s", event(0, "slow", 0))
		return w.rows() == "true"
	})
}
