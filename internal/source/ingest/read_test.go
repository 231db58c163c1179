package ingest

import (
	"fmt"
	"testing"
	"time"

	"github.com/edged/edged/internal/source/event"
)

const timed = "[streams.s]\nschema = { ts = 'TIMESTAMP' }\ntime = 'ts'\ntime_unit = 'us'\nlateness = '1s'\nidle = '1m'\n"

func at(t time.Time) string { return fmt.Sprintf(`{"ts": %d}`, t.UnixMicro()) }

// await returns the stream's progress, and how long that took.
func (n *node) await(w Wait) (Progress, time.Duration) {
	n.t.Helper()
	began := time.Now()
	p, err := n.Get("s").Await(n.t.Context(), w)
	must(n.t, err)
	return p, time.Since(began)
}

func TestWhereANewReaderStarts(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, counter)
		for range 3 {
			pass(time.Minute)
			n.store(`{}`, `{}`)
		}
		for _, tc := range []struct {
			Wait
			from, next int64
		}{{Wait{}, 6, 6}, {Wait{Age: 90 * time.Second}, 2, 6}, {Wait{Age: -1}, 0, 6}, {Wait{Age: -1, Most: 3}, 0, 4}, {Wait{Log: 2, From: 4}, 0, 6}} {
			if p, _ := n.await(tc.Wait); p.From != tc.from || p.Next != tc.next || p.More != (tc.next < 6) {
				t.Errorf("%+v gives %+v", tc.Wait, p)
			}
		}
	})
}

func TestAReaderWaitsForNoBatchToFill(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n, now := start(t, timed), time.Now()
		first, _ := n.await(Wait{})
		n.sender().send(at(now))
		p, took := n.await(Wait{Log: first.Log, Next: event.Never, Mark: now.Add(-time.Second).UnixMicro()})
		same(t, took, 0)
		same(t, p.Next, 1)

		p, took = n.await(Wait{Log: p.Log, From: p.Next, Next: event.Never, Mark: event.Never})
		same(t, took, time.Minute)
		same(t, p.Quiet, p.Idle)
	})
}

func TestAMarkOnceToldSurvivesARestart(t *testing.T) {
	for _, settings := range []string{counter, timed} {
		bubble(t, func(t *testing.T) {
			n := start(t, settings)
			n.store(at(time.Now().Add(-time.Hour)))
			first, _ := n.await(Wait{})
			want := time.Now().Add(-time.Hour - time.Second)
			if settings == counter {
				want = time.Now().Add(time.Hour)
			}
			told, _ := n.await(Wait{Log: first.Log, Next: event.Never, Mark: want.UnixMicro()})
			same(t, told.Mark, want.UnixMicro())
			n.restart(settings)
			p, _ := n.await(Wait{})
			same(t, p.Mark, told.Mark)
		})
	}
}

func TestEarlyEventsAreKeptAndReported(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, timed)
		n.store(at(time.Now().Add(8 * time.Hour)))
		holds(t, n.Problems(), "has had 1 event early, the latest 8h0m0s ahead of this node's clock")
		p, _ := n.await(Wait{})
		same(t, p.Mark, event.NoTime)
		same(t, p.Guess, time.Now().Add(-time.Second).UnixMicro())
	})
}
