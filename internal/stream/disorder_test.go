//go:build cgo

package stream

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/sink"
)

// storm publishes random events while the queries run. Some devices' clocks are slow and some fast,
// some events are held back and come as a backlog, and between batches upset may cut off or kill a node.
func storm(dice *rand.Rand, nodes cluster, streams []string, upset func()) [][]reading {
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
	send := func(l *log, batch []reading, more ...string) {
		var events []string
		for _, r := range batch {
			r.ordinal = l.count
			all[l.stream], events = append(all[l.stream], r), append(events, r.json())
			l.count++
		}
		l.node.publish(streams[l.stream], append(events, more...)...)
	}
	for clock := int64(10); clock < 50; clock += 1 + dice.Int64N(4) {
		for _, l := range logs {
			var batch []reading
			for range dice.IntN(6) {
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
		upset()
	}
	for _, l := range logs {
		// A watermark believes a leap only once enough events agree.
		send(l, nil, slices.Repeat([]string{event(1000, "end", 0)}, 40)...)
		l.count += 40
		send(l, l.held)
	}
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

// TestResultsEndUpRightInAnyOrder holds the last revision of each closed window, and the net of what
// has entered and left each other result, to the naive reference over all the events.
func TestResultsEndUpRightInAnyOrder(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := newWorld(t)
	const perWorld = 20
	var late, revised int64
	for first := *firstSeed; first < *firstSeed+*cases; first += perWorld {
		streams := []string{fmt.Sprint("s", first), fmt.Sprint("t", first)}
		nodes.declare(streams, "")
		trials, watchers := make([]trial, perWorld), make([][]*watcher, perWorld)
		for i := range trials {
			seed := first + uint64(i)
			c := nodes.pick(t, seed, rand.New(rand.NewPCG(seed, 3)), slices.Concat(closing, moving, closing, []naive{lasting("[RANGE 1 HOUR]", 3600*micros), closing[4]}))
			emits := []string{""}
			if c.windows[0].holds != nil {
				emits = []string{"ISTREAM", "DSTREAM"}
			}
			for _, c.emit = range emits {
				watchers[i] = append(watchers[i], nodes.cluster[0].watch(t, c.sql(streams)))
			}
			trials[i] = c
		}
		dice := rand.New(rand.NewPCG(first, 4))
		events := storm(dice, nodes.cluster, streams, func() { flap(dice, nodes.cluster[1:]) })
		revive(nodes.cluster)
		for i, c := range trials {
			c.events = events[:len(c.windows)]
			for _, w := range watchers[i] {
				w.upTo(second(900))
				w.stop()
				late, revised = late+w.runner.board.read().Late, revised+w.runner.board.read().Revisions
			}
			what := fmt.Sprintf("seed %d: %s", first+uint64(i), c.sql(streams))
			if c.windows[0].closes != nil {
				c.compare(what, latest(t, watchers[i][0].results), c.expected())
			} else {
				c.compareNet(what, watchers[i][0].results, watchers[i][1].results)
			}
		}
	}
	if late == 0 || revised == 0 {
		t.Errorf("%d events were late, and %d windows were revised", late, revised)
	}
}

// flap now and then cuts off a node, or brings one back.
func flap(dice *rand.Rand, nodes cluster) {
	switch n := nodes[dice.IntN(len(nodes))]; {
	case n.stopped:
		n.start()
	case dice.IntN(5) == 0:
		n.stop()
	}
}

func revive(nodes cluster) {
	for _, n := range nodes {
		if n.stopped {
			n.start()
		}
	}
}

// compareNet checks that the result for empty windows, with all that has entered and less all that has left, is the result at the end.
func (c trial) compareNet(what string, entered, left []plan.Result) {
	c.Helper()
	resultAt := func(at int64) []string {
		return c.ask(func(i int) ([]reading, string) { return c.windows[i].holds(c.events[i], at), "" })
	}
	got, want := resultAt(-100*micros), resultAt(900*micros)
	for _, r := range entered {
		if r.At < second(900).UnixMicro() {
			got = append(got, flat(r.Row))
		}
	}
	for _, r := range left {
		if r.At < second(900).UnixMicro() {
			want = append(want, flat(r.Row))
		}
	}
	c.compare(what, map[int64][]string{0: minus(got, want)}, map[int64][]string{0: minus(want, got)})
}

// TestASinkStreamEndsEqualToTheBatchAnswer also kills the home, which then starts from an older checkpoint.
func TestASinkStreamEndsEqualToTheBatchAnswer(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const tens = "SELECT time_bucket(INTERVAL 10 SECONDS, ts) AS ts, k, max(v) AS v FROM @ GROUP BY ALL"
	queries := []struct{ continuous, batch string }{
		{"SELECT window_start AS ts, k, max(v) AS v FROM @ [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY ALL", tens},
		{"SELECT window_start AS ts, k, count(*) AS v FROM @ [RANGE 2 SECONDS SLIDE 2 SECONDS] GROUP BY ALL HAVING count(*) % 2 = 1",
			"SELECT time_bucket(INTERVAL 2 SECONDS, ts), k, count(*) FROM @ GROUP BY ALL HAVING count(*) % 2 = 1"},
		{"SELECT ts, k, v FROM @ WHERE v > 5", "SELECT ts, k, v FROM @ WHERE v > 5"},
		{"SELECT window_start AS ts, k, sum(v) AS v FROM @ [SESSION 3 SECONDS BY k] GROUP BY ALL",
			"SELECT min(ts), k, sum(v) FROM (SELECT *, count(*) FILTER (fresh) OVER (PARTITION BY k ORDER BY ts) AS n " +
				"FROM (SELECT *, ts >= lag(ts) OVER (PARTITION BY k ORDER BY ts) + INTERVAL 3 SECONDS AS fresh FROM @)) GROUP BY k, n"},
		// These two read the first's stream, and are revised in turn.
		{"SELECT window_start AS ts, k, min(v) AS v FROM out0 [RANGE 20 SECONDS SLIDE 20 SECONDS] GROUP BY ALL",
			"SELECT time_bucket(INTERVAL 20 SECONDS, ts), k, min(v) FROM (" + tens + ") GROUP BY ALL"},
		{"SELECT ts, k, v FROM out0 WHERE v < 8", "FROM (" + tens + ") WHERE v < 8"},
		{"SELECT window_start AS ts, k, min(v) AS v FROM (SELECT k, max(v) AS v FROM @ [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY k) [RANGE 20 SECONDS SLIDE 20 SECONDS] GROUP BY ALL",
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
			storm(dice, nodes.cluster, []string{"s"}, func() {
				flap(dice, nodes.cluster[1:])
				switch dice.IntN(4) {
				case 0:
					saved = home.restart()
				case 1:
					home.crash(saved)
				}
			})
			revive(nodes.cluster)
			for _, n := range nodes.cluster {
				n.publish("s", slices.Repeat([]string{event(2000, "end", 0)}, 40)...)
			}
			for i, q := range queries {
				const early = "FROM (%s) r(ts, k, v) WHERE ts < '2020-01-01 00:10:00' ORDER BY ALL"
				home.comesTo(fmt.Sprintf(early, fmt.Sprint("FROM out", i)), home.ask(fmt.Sprintf(early, strings.ReplaceAll(q.batch, "@", "s"))))
			}
		})
	}
}
