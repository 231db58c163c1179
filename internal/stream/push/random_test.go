//go:build cgo

package push

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
)

type sample struct {
	second int
	k      string
	v      int
}

// checker holds each update of a subscription to the events between its cursors.
type checker struct {
	*Subscription
	home    *node
	request Request
	keeps   func(sample) bool
	// It takes nothing before this round.
	stalledUntil int
	events, mark int64
}

func (c *checker) check(t *testing.T, u Update, logs map[string][]sample) {
	t.Helper()
	must(t, u.Err)
	want, got := map[string]int64{}, map[string]int64{}
	grid := c.request.Feed.Window.Grid(nil)
	for _, p := range u.Progress {
		for i := range c.request.Cursors {
			before := &c.request.Cursors[i]
			if before.Node != p.Node || p.Log == 0 {
				continue
			}
			for offset := max(before.Next, p.First); offset < p.Next; offset++ {
				if e := logs[p.Node][offset]; c.keeps(e) && (offset >= p.Fresh || second(e.second) >= c.request.Since) {
					want[fmt.Sprint(grid.Pane(second(e.second)), e.k)] += int64(e.v)
				}
			}
			*before, c.mark = p.Cursor, max(c.mark, p.Mark)
		}
	}
	for row := range u.Rows.Rows {
		payload := u.Rows.Columns[c.request.Feed.Payload():]
		v := payload[1].Value(row)
		got[fmt.Sprint(u.Rows.At[row], payload[0].Texts[row])] += v.Int + int64(v.Wide.Lo)
	}
	if !maps.Equal(got, want) || u.Lost > 0 {
		t.Fatalf("up to %+v it has %d groups, and wants %d", u.Progress, len(got), len(want))
	}
	c.events += u.Events
}

func (c *checker) take(t *testing.T, most int, logs map[string][]sample) {
	t.Helper()
	for range most {
		u, ok := c.Take()
		if !ok {
			u, _ = c.Idle()
		}
		c.check(t, u, logs)
		if !ok {
			return
		}
	}
}

var keys = []string{"a", "b", strings.Repeat("long", 100)}

func newChecker(r *rand.Rand, home *node, now int, sources []string) *checker {
	c := &checker{home: home}
	k, v := keys[r.IntN(len(keys))], 50*r.IntN(2)
	var terms []plan.Term
	switch r.IntN(4) {
	case 0:
		c.keeps = func(sample) bool { return true }
	case 1:
		terms, c.keeps = []plan.Term{kIs(k), vAbove(int64(v))}, func(e sample) bool { return e.k == k && e.v > v }
	case 2:
		terms, c.keeps = []plan.Term{holds("c1 % 3 = 0")}, func(e sample) bool { return e.v%3 == 0 }
	default:
		terms, c.keeps = []plan.Term{kIs("none")}, func(sample) bool { return false }
	}
	c.request = request([]func(...plan.Term) *plan.Feed{filter, sums}[r.IntN(2)](terms...), sources...)
	c.request.Since = []int64{plan.Dawn, second(now - 5), plan.Never}[r.IntN(3)]
	if r.IntN(8) == 0 {
		c.request.Blind = sources[:1]
	}
	c.Subscription = home.Subscribe(c.request, func() {})
	return c
}

// shake publishes at some sources while readers join, stall, leave and resume, and the sources' hubs restart.
func shake(t *testing.T, seed uint64, homes, sources []*node) {
	r, logs := rand.New(rand.NewPCG(seed, 0)), map[string][]sample{}
	var names []string
	for _, n := range sources {
		names = append(names, n.name)
	}
	var checkers []*checker
	const rounds = 120
	for round := range rounds {
		source := sources[r.IntN(len(sources))]
		var events [][]byte
		for range []int{1, 1, 1, 20, 20, 200, 200, 3000}[r.IntN(8)] {
			e := sample{round - r.IntN(3), keys[r.IntN(len(keys))], 1 + r.IntN(100)}
			logs[source.name], events = append(logs[source.name], e), append(events, at(e.second, e.k, e.v))
		}
		must(t, source.writer.Append(t.Context(), ingest.Results{Events: events}))
		if r.IntN(2) == 0 {
			must(t, source.writer.Sync(t.Context()))
		}
		if len(checkers) < 10 || r.IntN(4) == 0 {
			checkers = append(checkers, newChecker(r, homes[r.IntN(len(homes))], round, names))
		}
		switch c := checkers[r.IntN(len(checkers))]; r.IntN(6) {
		case 0:
			c.stalledUntil = round + r.IntN(80)
		case 1, 2:
			c.Close()
			c.Subscription = c.home.Subscribe(c.request, func() {})
		case 3:
			c.Want(second(round + r.IntN(3)))
		}
		if r.IntN(40) == 0 {
			source.restart(quickly)
			for _, c := range checkers {
				if c.home == source {
					c.Subscription = source.Subscribe(c.request, func() {})
				}
			}
		}
		for _, c := range checkers {
			if round >= c.stalledUntil {
				c.take(t, r.IntN(5), logs)
			}
		}
	}
	for _, source := range sources {
		// A watermark does not follow a few events that are far ahead.
		logs[source.name] = append(logs[source.name], slices.Repeat([]sample{{rounds + 20, "a", 1}}, 100)...)
		source.publish(slices.Repeat([][]byte{at(rounds+20, "a", 1)}, 100)...)
	}
	for _, c := range checkers {
		c.Want(second(rounds + 20))
		meshtest.Eventually(t, "each has read all", func() bool {
			// The watermark may have got there before the last events.
			if !c.request.Feed.EachEvent && c.mark >= second(rounds+20) {
				c.Want(plan.Dawn)
			}
			c.take(t, 1000, logs)
			return all(c.request.Cursors, func(at Cursor) bool { return at.Next == int64(len(logs[at.Node])) })
		})
		var want int64
		for _, at := range c.request.Cursors {
			want += at.Next
			if c.request.Since > plan.Dawn {
				want -= at.Fresh
			}
		}
		if c.events != want {
			t.Errorf("one has counted %d events of %d", c.events, want)
		}
		c.Close()
	}
	for _, n := range sources {
		meshtest.Eventually(t, "the source holds no tap", func() bool {
			n.quota.mu.Lock()
			defer n.quota.mu.Unlock()
			return n.quota.all.taps == 0 && n.quota.all.bytes == 0
		})
	}
}

func TestNoGapAndNoRepeat(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			home, north := newPair(t)
			shake(t, seed, []*node{home, north}, []*node{north})
		})
	}
}
