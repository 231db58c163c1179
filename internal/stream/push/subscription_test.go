//go:build cgo

package push

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
)

func TestAFilterIsWokenOnlyByItsEvents(t *testing.T) {
	nearAndFar(t, func(t *testing.T, home, north *node) {
		north.publish(at(0, "a", 99))
		r := request(filter(kIs("a"), holds("c1 % 2 = 1")), "north")
		r.Since = plan.Never
		f := home.started(r)
		// They are not synced, and nothing hurries that.
		must(t, north.writer.Append(t.Context(), ingest.Results{Events: [][]byte{at(1, "a", 1), at(2, "b", 3), at(3, "a", 4), at(4, "a", 5)}}))
		f.gives("a1 a5")
		north.publish(at(5, "b", 7))
		meshtest.Eventually(t, "it has idle progress", func() bool {
			u, ok := f.Idle()
			f.note(u)
			return ok && f.at["north"].Next == 6
		})
		if u, ok := f.Take(); ok || f.total.Events != 5 || f.at["north"].Fresh != 1 || f.at["north"].First != 1 {
			t.Errorf("it is woken by %+v, and has counted %d events up to %+v", u, f.total.Events, f.at)
		}
	})
}

func TestPanesAreSentWhenTheyAreDueOrWanted(t *testing.T) {
	nearAndFar(t, func(t *testing.T, home, north *node) {
		f := home.started(request(sums(), "north"))
		north.publish(at(1, "a", 1))
		north.publish(at(2, "a", 2))
		north.publish(at(10, "b", 4))
		f.gives("a3 b4")
		if p := f.at["north"]; p.Mark != second(10) || p.Next != 3 || len(f.updates) != 2 {
			t.Errorf("%d updates lead to %+v", len(f.updates), p)
		}
		f.Want(second(12))
		north.publish(at(11, "b", 1))
		north.publish(at(12, "b", 1))
		f.gives("a3 b4 b2")
		for range 2 {
			before := f.at["north"].Reported
			f.Want(plan.Dawn)
			f.until("it answers", func() bool { return f.at["north"].Reported.After(before) })
		}
	})
}

func TestSilenceIsReportedAndSoIsItsEnd(t *testing.T) {
	nearAndFar(t, func(_ *testing.T, home, north *node) {
		f := home.started(request(sums(kIs("a")), "north"))
		north.publish(at(1, "a", 1))
		f.until("it is quiet", func() bool { return f.at["north"].Quiet >= 100*time.Millisecond && f.at["north"].Next == 1 })
		f.gives("a1")
		north.publish(at(2, "b", 1))
		f.until("it is quiet again", func() bool { return f.at["north"].Quiet > 0 && f.at["north"].Guess == second(2) })
	}, "idle = '100ms'")
}

func TestEqualFeedsComeToShareTheirRows(t *testing.T) {
	nearAndFar(t, func(t *testing.T, home, north *node) {
		first := home.started(request(sums(), "north"))
		north.publish(at(1, "a", 1))
		later := home.started(request(sums(), "north"))
		for i := 1; i <= 3; i++ {
			north.publish(at(20*i-1, "a", 1), at(20*i, "a", 1))
			for _, f := range []*follower{first, later} {
				f.until("the window closes", func() bool { return f.at["north"].Next == int64(2*i+1) })
			}
		}
		a, b := first.updates[len(first.updates)-1].Rows, later.updates[len(later.updates)-1].Rows
		if &a.At[0] != &b.At[0] {
			t.Error("each has rows of its own")
		}
		if got := home.Shared(request(sums(), "north")); got.Scan != 2 || got.Panes != 2 || got.Term != -1 {
			t.Errorf("explain gets %+v", got)
		}
		home.follow(request(filter(kIs("a")), "north"))
		if got := home.Shared(request(filter(vAbove(1), kIs("b")), "north")); got.Index != 1 || got.Panes != 0 || got.Term != 1 {
			t.Errorf("explain gets %+v", got)
		}
	})
}

func TestARetractionFollowsOnlyItsEvent(t *testing.T) {
	nearAndFar(t, func(t *testing.T, home, north *node) {
		north.store(ingest.Results{Events: [][]byte{at(1, "a", 1), at(5, "a", 2)}, Groups: []uint64{1, 2}})
		var followers []*follower
		for _, since := range []int64{plan.Dawn, second(3), plan.Never} {
			r := request(filter(), "north")
			r.Since = since
			followers = append(followers, home.started(r))
		}
		north.store(ingest.Results{Events: [][]byte{at(6, "a", 3)}, Groups: []uint64{3}})
		for _, f := range followers {
			f.reaches("north", 3)
		}
		north.store(ingest.Results{Events: [][]byte{at(7, "a", 4)}, Replace: []uint64{1, 2, 3}})
		for i, want := range []string{"a1 a2 a3 -a1 -a2 -a3 a4", "a2 a3 -a2 -a3 a4", "a3 -a3 a4"} {
			f := followers[i]
			f.gives(want)
			last := f.updates[len(f.updates)-1]
			if offsets := last.Rows.Columns[f.feed.Extra()+1].Ints; !last.Revisable || offsets[len(offsets)-2] != 2 {
				t.Errorf("the last update is %+v", last)
			}
		}
	})
}

func TestARowsWindowStartsWithTheLastOfEachKey(t *testing.T) {
	nearAndFar(t, func(_ *testing.T, home, north *node) {
		north.publish(at(1, "a", 1), at(2, "b", 2), at(5, "a", 3), at(3, "a", 4), at(4, "a", 5), at(9, "a", 6))
		r := request(lastRows(2), "north")
		r.Since = second(8)
		f := home.started(r)
		north.publish(at(0, "a", 7))
		f.gives("b2 a3 a5 a6 a7")
	})
}

func TestProbeAndReplay(t *testing.T) {
	nearAndFar(t, func(t *testing.T, home, north *node) {
		north.publish(at(1, "a", 1), at(2, "a", 2), at(3, "b", 4), at(4, "a", 8))
		r := request(filter(kIs("a")), "north", "nowhere")
		probed, provenance, err := home.Probe(t.Context(), r)
		must(t, err)
		if p := probed[0]; p.Next != 0 || p.Fresh != 4 || p.Guess != second(4) || probed[1].Problem != "node nowhere is unreachable" || provenance.Tables[0] != "s" {
			t.Fatalf("it finds %+v", probed)
		}
		north.publish(at(5, "a", 16))
		r.Cursors[0] = probed[0].Cursor
		from := []Cursor{r.Cursors[0], {}}
		from[0].Next = 1
		replay := func(from []Cursor, end, since, until int64) string {
			var updates []Update
			r.Cursors[0].Next, r.Cursors[0].Durable = end, end
			must(t, home.Replay(t.Context(), r, from, since, until, func(u Update) error { updates = append(updates, u); return nil }))
			if last := updates[len(updates)-1].Progress[0]; last.Next != end {
				t.Errorf("it ends at %+v", last)
			}
			return printRows(updates...)
		}
		got := []string{replay(nil, 4, plan.Dawn, plan.Never), replay(from, 5, plan.Dawn, plan.Never), replay(nil, 5, second(2), second(5)), replay(from, 1, 0, plan.Never)}
		if strings.Join(got, "|") != "a1 a2 a8|a2 a8 a16|a2 a8|" {
			t.Errorf("got %q", got)
		}
		r.Cursors[1].Log = 1
		wantFault(t, home.Replay(t.Context(), r, nil, 0, 1, func(Update) error { return nil }), fault.Unreachable, "nowhere")
	})
}

func TestAFailingExpressionIsCountedAndStopsNobody(t *testing.T) {
	nearAndFar(t, func(t *testing.T, home, north *node) {
		bad, good := home.started(request(filter(holds("CAST(c0 AS INTEGER) > 0"), vAbove(1)), "north")), home.started(request(filter(holds("c1 > 2")), "north"))
		north.publish(at(1, "x", 1), at(1, "y", 2))
		north.publish(at(1, "z", 3))
		bad.until("it has counted both", func() bool { return bad.total.Failed == 2 })
		north.publish(at(1, "7", 4))
		bad.gives("74")
		good.gives("z3 74")
		if !strings.HasPrefix(bad.total.Failure, "the condition: ") || !strings.Contains(bad.total.Failure, "'y'") && !strings.Contains(bad.total.Failure, "'z'") || good.total.Failed > 0 {
			t.Errorf("the failures are %+v and %+v", bad.total, good.total)
		}
	})
}

func TestAStreamThatComesAndGoes(t *testing.T) {
	nearAndFar(t, func(t *testing.T, home, north *node) {
		f := home.started(request(filter(), "north"))
		north.publish(at(1, "a", 1))
		f.gives("a1")
		north.Streams.Configure(nil, north.Mesh.Self())
		f.hasProblem("north", "node north has no stream s")
		must(t, os.RemoveAll(filepath.Join(north.dir, "streams")))
		north.configure()
		f.hasProblem("north", "")
		north.publish(at(2, "a", 2))
		f.gives("a1 a2")
		if len(f.total.NewLog) != 1 {
			t.Errorf("the new logs are %v", f.total.NewLog)
		}
	})
}

func TestASourceThatRestartsIsSubscribedToAgain(t *testing.T) {
	t.Parallel()
	home, north := newPair(t)
	f := home.started(request(filter(), "north"))
	north.publish(at(1, "a", 1))
	f.gives("a1")
	north.Close()
	f.hasProblem("north", "node north is unreachable")
	home.follow(request(sums(), "north")).hasProblem("north", "node north is unreachable")
	north.publish(at(2, "a", 2))
	north.restart(quickly)
	f.gives("a1 a2")
	f.hasProblem("north", "")
}

func noise(r *rand.Rand, size int) string {
	var text strings.Builder
	for text.Len() < size {
		fmt.Fprintf(&text, "%016x", r.Uint64())
	}
	return text.String()
}

func TestAReaderThatStallsIsBehindAndMayLoseEvents(t *testing.T) {
	testenv.Long(t)
	nearAndFar(t, func(t *testing.T, home, north *node) {
		const count = 60
		stalled, prompt := home.started(request(filter(), "north")), home.started(request(filter(), "north"))
		r := rand.New(rand.NewPCG(1, 1))
		for i := range count {
			north.publish(at(i, noise(r, 100_000), i))
			prompt.until("it keeps up", func() bool { return prompt.at["north"].Next == int64(i+1) })
		}
		stalled.until("it has a row", func() bool { return stalled.at["north"].Next > 0 })
		if p := stalled.at["north"]; !p.More || p.Behind < time.Millisecond {
			t.Errorf("it is at %+v", p)
		}
		stalled.until("it catches up", func() bool { return stalled.at["north"].Next == count })
		given := 0
		for _, u := range stalled.updates {
			given += u.Rows.Rows
		}
		if total := stalled.total; total.Lost == 0 || given+int(total.Lost) != count || total.Events != int64(given) || stalled.at["north"].Behind != 0 {
			t.Errorf("it was given %d, and has %+v", given, total)
		}
	}, "retain_size = '2MB'")
}
