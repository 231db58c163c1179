//go:build cgo

package stream

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/sink"
)

// lastInstant is the second of a storm's last events whose results are given.
const lastInstant = 1010

// storm publishes random events while the queries run. Some devices' clocks are slow and some fast,
// some events are held back and come as a backlog, and between batches a source may be cut off, and upset is called.
// catchUp waits for the queries, so that later events are late for them.
func storm(dice *rand.Rand, nodes cluster, streams []string, upset, catchUp func()) [][]reading {
	all := make([][]reading, len(streams))
	type log struct {
		stream int
		node   *node
		count  int
		held   []reading
	}
	var logs []*log
	for stream := range streams {
		for _, n := range nodes[:len(nodes)-stream] {
			logs = append(logs, &log{stream: stream, node: n})
		}
	}
	send := func(l *log, batch []reading) {
		var events []string
		for _, r := range batch {
			r.ordinal = l.count
			all[l.stream], events = append(all[l.stream], r), append(events, r.json())
			l.count++
		}
		l.node.publish(streams[l.stream], events...)
	}
	for clock := int64(10); clock < 50; clock += 2 + dice.Int64N(5) {
		for _, l := range logs {
			var batch []reading
			for range dice.IntN(24) {
				r := draw(dice, clock+[]int64{0, 0, 0, 0, -1, -2, -9, 7}[dice.IntN(8)], l.node, 0)
				if dice.IntN(8) == 0 {
					l.held = append(l.held, r)
				} else {
					batch = append(batch, r)
				}
			}
			if dice.IntN(6) == 0 {
				batch, l.held = append(batch, l.held...), nil
			}
			send(l, batch)
		}
		if flap(dice, nodes[1:]) {
			catchUp()
		}
		upset()
	}
	revive(nodes)
	// A watermark believes a leap only once enough events agree.
	leap := func(second int64) {
		for _, l := range logs {
			send(l, slices.Repeat([]reading{{t: second * micros, k: "'end'", v: "5", node: l.node.name()}}, 32))
		}
	}
	leap(1000)
	catchUp()
	for _, l := range logs {
		send(l, l.held)
	}
	catchUp()
	leap(lastInstant)
	leap(2000)
	for i := range all {
		inOrder(all[i])
	}
	return all
}

// latest returns the rows of the last revision of each window, by its end.
func latest(t *testing.T, results []plan.Result) map[int64][]string {
	type revision struct {
		at, number int64
		rows       []string
	}
	windows := map[uint64]*revision{}
	serials := map[uint64]bool{}
	for _, r := range results {
		w := windows[r.Group.ID]
		if w != nil && r.Group.Revision < w.number || serials[r.Serial] {
			t.Errorf("%s comes twice, or after a later revision", shown(r))
		}
		if w == nil || r.Group.Revision > w.number {
			w = &revision{at: r.At - epoch.UnixMicro(), number: r.Group.Revision}
		}
		if r.Row != nil {
			w.rows = append(w.rows, flat(r.Row))
		}
		windows[r.Group.ID], serials[r.Serial] = w, true
	}
	got := map[int64][]string{}
	for _, w := range windows {
		got[w.at] = append(got[w.at], w.rows...)
	}
	return got
}

// TestResultsEndUpRightInAnyOrder holds the last revision of each closed window, and each
// other result at the end, to the naive reference over all the events.
func TestResultsEndUpRightInAnyOrder(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := newWorld(t)
	const perWorld = 20
	var late, revised int64
	for first := *firstSeed; first < *firstSeed+*cases; first += perWorld {
		streams := []string{fmt.Sprint("s", first), fmt.Sprint("t", first)}
		nodes.declare(streams, "")
		trials, watchers := make([]trial, perWorld), make([]*watcher, perWorld)
		for i := range trials {
			seed := first + uint64(i)
			c := nodes.pick(t, seed, rand.New(rand.NewPCG(seed, 3)), slices.Concat(closing, moving, closing, []naive{lasting("[RANGE 1 HOUR]", 3600*micros), closing[4]}))
			if c.windows[0].holds != nil {
				c.emit = "RSTREAM"
			}
			trials[i], watchers[i] = c, nodes.cluster[0].watch(t, c.sql(streams))
		}
		dice := rand.New(rand.NewPCG(first, 4))
		events := storm(dice, nodes.cluster, streams, func() {}, func() {
			revised := dice.IntN(4) == 0
			for _, w := range watchers {
				w.readsAll(revised)
			}
		})
		for i, c := range trials {
			w := watchers[i]
			w.upTo(second(lastInstant + 1))
			w.stop()
			c.events = events[:len(c.windows)]
			late, revised = late+w.runner.board.read().Late, revised+w.runner.board.read().Revisions
			what := fmt.Sprintf("seed %d: %s", first+uint64(i), c.sql(streams))
			if c.windows[0].closes != nil {
				c.compare(what, latest(t, w.results), c.expected())
			} else {
				c.compareAt(what, lastInstant*micros, w.results)
			}
		}
	}
	if late == 0 || revised == 0 {
		t.Errorf("%d events were late, and %d windows were revised", late, revised)
	}
}

// flap now and then cuts off a node, or brings one back. It reports whether all are in reach.
func flap(dice *rand.Rand, nodes cluster) bool {
	switch n := nodes[dice.IntN(len(nodes))]; {
	case n.stopped:
		n.start()
	case dice.IntN(5) == 0:
		n.stop()
	}
	return !slices.ContainsFunc(nodes, func(n *node) bool { return n.stopped })
}

func revive(nodes cluster) {
	for _, n := range nodes {
		if n.stopped {
			n.start()
		}
	}
}

// compareAt checks the whole result that was given at an instant.
func (c trial) compareAt(what string, at int64, results []plan.Result) {
	c.Helper()
	var got []string
	for _, r := range results {
		if r.At == epoch.UnixMicro()+at {
			got = append(got, flat(r.Row))
		}
	}
	want := c.ask(func(i int) ([]reading, string) { return c.windows[i].holds(c.events[i], at), "" })
	c.compare(what, map[int64][]string{0: got}, map[int64][]string{0: want})
}

// TestASinkStreamEndsEqualToTheBatchAnswer also kills the home, which then starts from an older checkpoint.
func TestASinkStreamEndsEqualToTheBatchAnswer(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const tens = "SELECT time_bucket(INTERVAL 10 SECONDS, ts) AS ts, k, sum(v) AS v FROM @ GROUP BY ALL"
	queries := []struct{ continuous, batch string }{
		{"SELECT window_start AS ts, k, sum(v) AS v FROM @ [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY ALL", tens},
		{"SELECT window_start AS ts, k, count(*) AS v FROM @ [RANGE 2 SECONDS SLIDE 2 SECONDS] GROUP BY ALL HAVING count(*) % 2 = 1",
			"SELECT time_bucket(INTERVAL 2 SECONDS, ts), k, count(*) FROM @ GROUP BY ALL HAVING count(*) % 2 = 1"},
		{"SELECT ts, k, v FROM @ WHERE v > 5", "SELECT ts, k, v FROM @ WHERE v > 5"},
		{"SELECT window_start AS ts, k, sum(v) AS v FROM @ [SESSION 3 SECONDS BY k] GROUP BY ALL",
			"SELECT min(ts), k, sum(v) FROM (SELECT *, count(*) FILTER (fresh) OVER (PARTITION BY k ORDER BY ts) AS n " +
				"FROM (SELECT *, ts >= lag(ts) OVER (PARTITION BY k ORDER BY ts) + INTERVAL 3 SECONDS AS fresh FROM @)) GROUP BY k, n"},
		// These two read the first's stream, and are revised in turn.
		{"SELECT window_start AS ts, k, min(v) AS v FROM out0 [RANGE 20 SECONDS SLIDE 20 SECONDS] GROUP BY ALL",
			"SELECT time_bucket(INTERVAL 20 SECONDS, ts), k, min(v) FROM (" + tens + ") GROUP BY ALL"},
		{"SELECT ts, k, v FROM out0 WHERE v % 3 > 0", "FROM (" + tens + ") WHERE v % 3 > 0"},
		{"SELECT window_start AS ts, k, min(v) AS v FROM (SELECT k, sum(v) AS v FROM @ [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY k) [RANGE 20 SECONDS SLIDE 20 SECONDS] GROUP BY ALL",
			"SELECT time_bucket(INTERVAL 20 SECONDS, ts), k, min(v) FROM (" + tens + ") GROUP BY ALL"},
	}
	for seed := *firstSeed; seed <= *firstSeed+*cases/30; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			nodes, dice := newWorld(t), rand.New(rand.NewPCG(seed, 5))
			home, outs := nodes.cluster[0], ""
			for i := range queries {
				outs += section(fmt.Sprint("out", i), "lateness = '0s'", "idle = '1s'")
			}
			nodes.declare([]string{"s", "t"}, outs)
			for i, q := range queries {
				must(t, home.create(fmt.Sprint("q", i), strings.ReplaceAll(q.continuous, "@", "s"), sink.Destination{Stream: fmt.Sprint("out", i)}))
			}
			var saved []byte
			kill := func() {
				switch dice.IntN(4) {
				case 0:
					saved = home.restart()
				case 1:
					home.crash(saved)
				}
			}
			storm(dice, nodes.cluster, []string{"s"}, kill, func() {
				total := home.ask("SELECT count(*) FROM s")
				meshtest.Eventually(t, "the first query has read all", func() bool {
					// The sources keep their open panes until they are asked.
					w, _ := home.find("q0")
					w.ifIdle(func() {
						if w.runner != nil {
							w.runner.inflow.want(plan.Dawn)
						}
					})
					return fmt.Sprint(w.report().Events) == total
				})
			})
			meshtest.Eventually(t, "a window is revised", func() bool { return home.List()[0].Revisions > 0 })
			kill()
			for i, q := range queries {
				const early = "FROM (%s) r(ts, k, v) WHERE ts < '2020-01-01 00:10:00' ORDER BY ALL"
				home.comesTo(fmt.Sprintf(early, fmt.Sprint("FROM out", i)), home.ask(fmt.Sprintf(early, strings.ReplaceAll(q.batch, "@", "s"))))
			}
		})
	}
}
