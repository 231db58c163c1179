//go:build cgo

package stream

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/internal/stream/plan"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the generated tests")
	cases     = flag.Uint64("cases", 60, "how many seeds in a row")
)

// reading is an event, with its time in microseconds from the epoch of the tests.
type reading struct {
	t       int64
	k, v    string
	node    string
	ordinal int
}

// naive is a window as the manual words it. It shares no code with the product.
type naive struct {
	text string
	// holds returns the relation at an instant, for a window that does not close.
	holds func(all []reading, at int64) []reading
	// closes returns each window that holds an event, for one that does.
	closes func(all []reading) []closed
}

type closed struct {
	start, end int64
	rows       []reading
}

const micros = int64(time.Second / time.Microsecond)

func where(all []reading, keep func(reading) bool) []reading {
	return slices.DeleteFunc(slices.Clone(all), func(r reading) bool { return !keep(r) })
}

func lasting(text string, span int64) naive {
	return naive{text: text, holds: func(all []reading, at int64) []reading {
		return where(all, func(r reading) bool { return at-span < r.t && r.t <= at })
	}}
}

func lastRows(text string, n int, key func(reading) string) naive {
	return naive{text: text, holds: func(all []reading, at int64) (rows []reading) {
		counts := map[string]int{}
		for _, r := range slices.Backward(where(all, func(r reading) bool { return r.t <= at })) {
			if counts[key(r)]++; counts[key(r)] <= n {
				rows = append(rows, r)
			}
		}
		return rows
	}}
}

func hopping(size, slide int64) naive {
	return naive{text: fmt.Sprintf("[RANGE %d SECONDS SLIDE %d SECONDS]", size, slide), closes: func(all []reading) (windows []closed) {
		// The epoch of the tests is a multiple of every slide.
		for start := -60 * micros; start < 120*micros; start += slide * micros {
			end := start + size*micros
			windows = append(windows, closed{start, end, where(all, func(r reading) bool { return start <= r.t && r.t < end })})
		}
		return windows
	}}
}

func sessions(text string, gap int64, key func(reading) string) naive {
	return naive{text: text, closes: func(all []reading) (windows []closed) {
		open := map[string]int{}
		for _, r := range all {
			if i, ok := open[key(r)]; !ok || r.t >= windows[i].end {
				open[key(r)], windows = len(windows), append(windows, closed{start: r.t})
			}
			w := &windows[open[key(r)]]
			w.end, w.rows = r.t+gap, append(w.rows, r)
		}
		return windows
	}}
}

func byKey(r reading) string { return r.k }
func asOne(reading) string   { return "" }

var (
	moving = []naive{
		lasting("[RANGE 4 SECONDS]", 4*micros), lasting("[NOW]", 1), lasting("[UNBOUNDED]", 1<<50),
		lastRows("[ROWS 5]", 5, asOne), lastRows("[PARTITION BY k ROWS 2]", 2, byKey),
	}
	closing = []naive{
		hopping(5, 5), hopping(6, 2), hopping(5, 3), hopping(2, 6), sessions("[SESSION 2 SECONDS BY k]", 2*micros, byKey), sessions("[SESSION 1.5 SECONDS]", 1500000, asOne),
	}
	// In each, @ stands for a stream with its window. The table limits is on another node.
	shapes = []string{
		"SELECT k, v FROM @",
		"SELECT * FROM @ WHERE v > 4",
		"SELECT k, count(*), sum(v), avg(v), min(v), max(v + 1) FROM @ GROUP BY k",
		"SELECT count(*), count(v), sum(v) FILTER (k = 'a') FROM @ WHERE v <> 3",
		"SELECT k, count(DISTINCT v), median(v) FROM @ WHERE k <> 'b' GROUP BY ALL",
		"SELECT count(DISTINCT k), max(v) FROM @ HAVING count(*) > 2",
		"SELECT s.k, v, most FROM @ s JOIN limits l ON s.k = l.k AND v > most",
		"SELECT label, sum(v), count(*), max(most) FROM @ s LEFT JOIN limits USING (k) WHERE v > 1 GROUP BY label",
		"SELECT l.k, count(v), count(*) FROM limits l LEFT JOIN @ s ON s.k = l.k AND v > 2 GROUP BY ALL",
		"SELECT DISTINCT k, _node FROM @",
		"SELECT k, sum(v) AS total FROM @ GROUP BY k ORDER BY total DESC, k LIMIT 2",
		"SELECT k FROM @ GROUP BY k ORDER BY min(v), k LIMIT 1",
		"SELECT k, v, rank() OVER (PARTITION BY k ORDER BY v) FROM @ WHERE v < 6",
		"WITH w AS (SELECT k, avg(v) AS mean FROM @ GROUP BY k) SELECT k FROM w WHERE mean > (SELECT avg(most) FROM limits)",
		"SELECT k FROM limits WHERE k NOT IN (SELECT k FROM @ WHERE v > 6 AND k IS NOT NULL)",
		"SELECT k, s.v, most FROM @ s FULL JOIN limits USING (k)",
		"SELECT k, count(*) FROM @ GROUP BY ROLLUP (k)",
		"SELECT k, round(stddev(v), 6), round(var_pop(v / 3), 6), bool_or(v > 6), count_if(v < 3) FROM @ GROUP BY k",
		"SELECT k, v FROM @ QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) <= 2",
		"SELECT max(n), count(*) FROM (SELECT k, count(*) AS n FROM @ WHERE v BETWEEN 2 AND 7 GROUP BY k)",
		"SELECT k, v FROM @ s WHERE EXISTS (FROM limits l WHERE l.k = s.k AND most < v)",
		"SELECT v % 3 AS r, min(k), count(DISTINCT v) FROM @ WHERE k IN ('a', 'c') OR v IS NULL GROUP BY r HAVING sum(v) > 3",
		"SELECT k, n FROM (SELECT k, count(*) AS n FROM @ GROUP BY k) WHERE n >= (SELECT max(most) - 5 FROM limits) ORDER BY n DESC, k LIMIT 2 OFFSET 1",
	}
	pairShapes = []string{
		"SELECT a.k, a.v, b.v FROM @ a JOIN # b ON a.k = b.k AND a.v < b.v",
		"SELECT k, count(*), sum(a.v) FROM @ a JOIN # b USING (k) WHERE b.v > 2 GROUP BY k",
		"SELECT k FROM @ EXCEPT SELECT k FROM # WHERE v > 3",
		"SELECT a.k, a.v, b.v FROM @ a LEFT JOIN # b ON a.k = b.k AND b.v > 6 WHERE a.v > 4",
		"SELECT k, v FROM @ a WHERE NOT EXISTS (FROM # b WHERE b.k = a.k AND b.v = a.v)",
		"SELECT k, sum(v) FROM (SELECT k, v FROM @ UNION ALL SELECT k, -v FROM #) GROUP BY k",
	}
)

// scatter publishes random events at each node, out of order within the lateness and in batches of any size.
func scatter(dice *rand.Rand, nodes cluster, stream string) (all []reading) {
	for _, n := range nodes {
		var batch []string
		for i, clock := 0, int64(0); clock < 30; i++ {
			clock += []int64{0, 0, 0, 0, 0, 1, 1, 4}[dice.IntN(8)]
			r := draw(dice, clock-dice.Int64N(3), n, i)
			all, batch = append(all, r), append(batch, r.json())
			if dice.IntN(12) == 0 {
				n.publish(stream, batch...)
				batch = nil
			}
		}
		n.publish(stream, append(batch, event(1000, "end", 0))...)
	}
	return inOrder(all)
}

func inOrder(all []reading) []reading {
	slices.SortFunc(all, func(a, b reading) int {
		return cmp.Or(cmp.Compare(a.t, b.t), cmp.Compare(a.node, b.node), cmp.Compare(a.ordinal, b.ordinal))
	})
	return all
}

// draw returns a node's random event at a second.
func draw(dice *rand.Rand, second int64, n *node, ordinal int) reading {
	r := reading{second * micros, []string{`'a'`, `'b'`, `'c'`, `'a'`, "NULL"}[dice.IntN(5)], fmt.Sprint(dice.IntN(9)), n.name(), ordinal}
	if r.v == "0" {
		r.v = "NULL"
	}
	return r
}

func (r reading) json() string {
	text := fmt.Sprintf(`{"ts":"%s","k":%s,"v":%s}`, epoch.Add(time.Duration(r.t)*time.Microsecond).Format(time.RFC3339), r.k, r.v)
	return strings.NewReplacer("'", `"`, "NULL", "null").Replace(text)
}

func relation(rows []reading, extra string) string {
	values := []string{"(0, '', 0, '', false)"}
	for _, r := range rows {
		values = append(values, fmt.Sprintf("(%d, %s, %s, '%s', true)", epoch.UnixMicro()+r.t, r.k, r.v, r.node))
	}
	return fmt.Sprintf("(SELECT make_timestamp(t) AS ts, k, v%s FROM (VALUES %s) r(t, k, v, _node, real) WHERE real)", extra, strings.Join(values, ", "))
}

// trial is one query, over one stream or two.
type trial struct {
	*testing.T
	oracle  *oracle.Oracle
	shape   string
	emit    string
	windows []naive
	events  [][]reading
}

func (c trial) fill(with func(i int) string) string {
	return strings.NewReplacer("@", with(0), "#", with(len(c.windows)-1)).Replace(c.shape)
}

func (c trial) ask(rows func(i int) ([]reading, string)) (answer []string) {
	a, err := c.oracle.Ask(c.fill(func(i int) string {
		held, extra := rows(i)
		if strings.Contains(c.shape, "_node") {
			extra += ", _node"
		}
		return relation(held, extra)
	}))
	must(c, err)
	for _, row := range a.Rows {
		answer = append(answer, strings.ReplaceAll(strings.Join(row, ","), oracle.Null, "NULL"))
	}
	return answer
}

func minus(a, b []string) []string {
	a = slices.Clone(a)
	for _, row := range b {
		if i := slices.Index(a, row); i >= 0 {
			a = slices.Delete(a, i, i+1)
		}
	}
	return a
}

// expected returns the rows to be emitted at each instant.
func (c trial) expected() map[int64][]string {
	want := map[int64][]string{}
	if c.windows[0].closes != nil {
		for _, w := range c.windows[0].closes(c.events[0]) {
			both := []closed{w}
			for _, other := range c.windows[len(c.windows)-1].closes(c.events[len(c.windows)-1]) {
				if len(c.windows) > 1 && other.end == w.end {
					both = append(both, other)
				}
			}
			if len(w.rows)+len(both[len(both)-1].rows) > 0 {
				want[w.end] = append(want[w.end], c.ask(func(i int) ([]reading, string) {
					return both[i].rows, fmt.Sprintf(", make_timestamp(%d) AS window_start, make_timestamp(%d) AS window_end", epoch.UnixMicro()+both[i].start, epoch.UnixMicro()+w.end)
				})...)
			}
		}
		return want
	}
	instants := map[int64]bool{-10 * micros: true}
	for _, r := range slices.Concat(c.events...) {
		if instants[r.t] = true; c.emit != "RSTREAM" {
			instants[r.t+1], instants[r.t+4*micros] = true, true
		}
	}
	var before []string
	for i, at := range slices.Sorted(maps.Keys(instants)) {
		now := c.ask(func(i int) ([]reading, string) { return c.windows[i].holds(c.events[i], at), "" })
		if i > 0 {
			want[at] = map[string][]string{"ISTREAM": minus(now, before), "DSTREAM": minus(before, now), "RSTREAM": now}[c.emit]
		}
		before = now
	}
	return want
}

// world is three nodes that have two streams and a table, and one DuckDB that has the table.
type world struct {
	cluster
	oracle *oracle.Oracle
}

func newWorld(t *testing.T) world {
	o, err := oracle.Open()
	must(t, err)
	t.Cleanup(func() { o.Close() })
	_, err = o.Exec("CREATE TABLE limits AS FROM (VALUES ('a', 3::BIGINT, 'x'), ('b', 5, 'x'), ('b', 7, 'y'), ('d', 1, 'z')) l(k, most, label)")
	must(t, err)
	nodes := newCluster(t, plain("home", "north", "south")...)
	nodes[1].write("limits.csv", "k,most,label\na,3,x\nb,5,x\nb,7,y\nd,1,z\n")
	return world{nodes, o}
}

// declare gives the first stream to all the nodes, and the second to two of them.
func (w world) declare(streams []string, more string) {
	first, second := section(streams[0], "lateness = '2s'", "idle = '1h'"), section(streams[1], "lateness = '2s'", "idle = '1h'")
	w.cluster[0].configure(first + second + more)
	w.cluster[1].configure(first + second + "[tables.limits]\npath = 'limits.csv'")
	w.cluster[2].configure(first)
	w.settle()
}

// pick returns a trial with no events. The counts of shapes and windows are coprime, so that enough seeds meet every pair.
func (w world) pick(t *testing.T, seed uint64, dice *rand.Rand, all []naive) trial {
	c := trial{T: t, oracle: w.oracle, shape: shapes[seed%uint64(len(shapes))], windows: []naive{all[seed%uint64(len(all))]}}
	if w := c.windows[0]; dice.IntN(4) == 0 && !strings.Contains(w.text, "SESSION") {
		if w.holds != nil {
			w = moving[dice.IntN(len(moving))]
		}
		c.shape, c.windows = pairShapes[dice.IntN(len(pairShapes))], append(c.windows, w)
	}
	return c
}

// sql returns the trial's query over some streams.
func (c trial) sql(streams []string) string {
	sql := c.fill(func(i int) string { return streams[i] + " " + c.windows[i].text })
	at := strings.Index(sql, ") SELECT ") + 2
	if !strings.HasPrefix(sql, "WITH") {
		at = 0
	}
	return sql[:at] + strings.Replace(sql[at:], "SELECT", "SELECT "+c.emit, 1)
}

// compare checks rows by their instants, up to where the streams end.
func (c trial) compare(what string, got, want map[int64][]string) {
	c.Helper()
	for _, at := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))))) {
		if at < 900*micros && len(minus(got[at], want[at]))+len(minus(want[at], got[at])) > 0 {
			c.Fatalf("%s\nat %d µs gives %q\nwant %q", what, at, got[at], want[at])
		}
	}
}

// TestAgainstANaiveReference works out each window's rows at each instant, by brute force, and asks one DuckDB.
// Both the incremental operators and the general one must agree with that.
func TestAgainstANaiveReference(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := newWorld(t)
	const perWorld = 15
	var events [][]reading
	var incremental, emitting uint64
	for seed := *firstSeed; seed < *firstSeed+*cases; seed++ {
		streams := []string{fmt.Sprint("s", seed/perWorld), fmt.Sprint("t", seed/perWorld)}
		if events == nil || seed%perWorld == 0 {
			nodes.declare(streams, "")
			dice := rand.New(rand.NewPCG(seed/perWorld, 1))
			events = [][]reading{scatter(dice, nodes.cluster, streams[0]), scatter(dice, nodes.cluster[:2], streams[1])}
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dice := rand.New(rand.NewPCG(seed, 2))
			c := nodes.pick(t, seed, dice, slices.Concat(moving, closing, moving, moving[:3]))
			c.events = events[:len(c.windows)]
			if c.windows[0].holds != nil {
				c.emit = []string{"ISTREAM", "DSTREAM", "RSTREAM"}[dice.IntN(3)]
			}
			sql, want := c.sql(streams), c.expected()
			for _, o := range []compile.Options{{}, {General: true}} {
				w := nodes.cluster[0].watchWith(t, Request{SQL: sql, FromStart: true, Final: dice.IntN(2) == 0}, o)
				w.upTo(second(900))
				w.stop()
				stage := w.runner.Plan.Stages[0]
				if !slices.ContainsFunc(stage.Nodes, func(n plan.Node) bool { return n.General != nil }) {
					incremental++
				}
				emitting += uint64(min(len(w.results), 1))
				got := map[int64][]string{}
				for _, r := range w.results {
					got[r.At-epoch.UnixMicro()] = append(got[r.At-epoch.UnixMicro()], flat(r.Row))
				}
				sorted := slices.IsSortedFunc(w.results, func(a, b plan.Result) int { return cmp.Compare(a.At, b.At) })
				// A busy machine may be slow to see that a table has not changed.
				warned := slices.ContainsFunc(w.warnings, func(s string) bool { return !strings.HasSuffix(s, "the check for changes is slow") })
				if status := w.runner.board.read(); status.Late+status.Failed > 0 || !sorted && stage.Mode != plan.EachEvent || warned {
					t.Errorf("%s\nthe results are out of order, or it has %+v and %q", sql, status, w.warnings)
				}
				c.compare(fmt.Sprintf("%s\nwith %+v", sql, o), got, want)
			}
		})
	}
	if *cases >= 50 && (incremental < *cases/2 || emitting < *cases*3/2) {
		t.Errorf("only %d queries had no general operator, and %d runs gave rows", incremental, emitting)
	}
}
