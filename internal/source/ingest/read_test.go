package ingest

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/vector"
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
		}{{Wait{}, 6, 6}, {Wait{Age: 90 * time.Second}, 2, 6}, {Wait{Age: -1}, 0, 6}, {Wait{Log: 2, From: 4}, 0, 6}} {
			if p, _ := n.await(tc.Wait); p.From != tc.from || p.Next != tc.next || p.More != (tc.next < 6) {
				t.Errorf("%+v gives %+v", tc.Wait, p)
			}
		}
	})
}

func TestAWantedMarkWaitsForNoBatchToFill(t *testing.T) {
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

func TestASilenceOutlastsARestart(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, timed)
		n.store(at(time.Now()))
		pass(time.Hour)
		n.restart(timed)
		p, _ := n.await(Wait{})
		same(t, p.Quiet < p.Idle, true)
		p, waited := n.await(Wait{Log: p.Log, From: p.Next, Next: event.Never, Mark: event.Never})
		same(t, waited, p.Idle)
		same(t, p.Quiet, time.Hour+p.Idle)
	})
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

var number = []Column{{"n", vector.Bigint}}

func TestOnlyAnEagerReaderIsGivenEventsBeforeTheirSync(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, counter)
		first, _ := n.await(Wait{})
		s, began := n.sender(), time.Now()
		var woken [2]time.Duration
		for i := range woken {
			go func() {
				n.await(Wait{Log: first.Log, Next: 1, Mark: event.Never, Eager: i == 1})
				woken[i] = time.Since(began)
			}()
		}
		pass(time.Minute)
		s.send(`{"n": 7}`)
		pass(linger / 2)
		eager, patient := n.read(Read{To: event.Never, Columns: number, Eager: true}), n.read(Read{To: event.Never})
		same(t, text(eager.Batch), "7")
		same(t, eager.Position, Position{first.Log, 1, 0, began.Add(time.Minute).UnixMicro()})
		same(t, eager.Progress.Mark, time.Now().UnixMicro())
		// The mark of the other must not pass the event that it has not had.
		same(t, patient.Next, 0)
		same(t, patient.Progress.Mark, eager.Time[0])
		pass(linger / 2)
		same(t, woken, [2]time.Duration{time.Minute + linger, time.Minute})
	})
}

func TestMemoryJournalsAndSealedSegmentsReadAlike(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const settings = "[streams.s]\nschema = { n = 'INT', ts = 'TIMESTAMP' }\ntime = 'ts'\ntime_unit = 's'\n"
		n := start(t, settings)
		var want []string
		for part := range 6 {
			var events []string
			for i := part * 5000; i < (part+1)*5000; i++ {
				events, want = append(events, fmt.Sprintf(`{"n": %d, "ts": %[1]d}`, i)), append(want, fmt.Sprintf(`"%d",,%[1]d`, i))
			}
			// A day ends a segment.
			pass(time.Duration(1-part%2) * 24 * time.Hour)
			n.store(events...)
		}
		for range 2 {
			all := n.read(Read{To: event.Never, Most: 700, Columns: []Column{{"N", vector.Varchar}, {"gone", vector.Double}, {"_offset", vector.Bigint}}})
			same(t, text(all.Batch), strings.Join(want, " "))
			same(t, all.Begins, event.NoTime)
			for from := int64(3); from < 30000; from += 4999 {
				e := n.read(Read{From: from, To: from + 1})
				same(t, e.Time[0], from*1e6)
				if (from+1)%5000 != 0 {
					same(t, e.Progress.Mark, all.Mark[from+1])
					same(t, e.Behind, time.Since(time.UnixMicro(all.Arrived[from+1])))
				}
				same(t, n.read(Read{From: from, To: from}).Progress.Mark, all.Mark[from])
			}
			some := n.read(Read{To: event.Never, Since: 21000e6, Until: 21001e6})
			if some.Rows != 5000 || some.Offset[0] != 20000 || some.Next != 30000 {
				t.Errorf("one second gives %d events, up to %d", some.Rows, some.Next)
			}
			n.restart(settings)
		}
	})
}

func TestResumeTellsWhetherUnsyncedEventsSurvived(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, counter)
		n.store(`{"n": 1}`)
		eager := Read{To: event.Never, Eager: true}
		n.sender().send(`{"n": 2}`)
		kept := n.read(eager).Position
		same(t, n.Get("s").Resume(kept), 2)
		pass(24 * time.Hour)

		mend := n.breakDisk()
		n.sender().send(`{"n": 3}`)
		eager.From = kept.Next
		lost := n.read(eager).Position
		pass(linger)
		same(t, n.Get("s").Resume(lost), 2)
		mend()
		n.store(`{"n": 4}`, `{"n": 5}`)
		for range 2 {
			same(t, n.Get("s").Resume(lost), 2)
			same(t, n.Get("s").Resume(Position{kept.Log, kept.Next, 0, kept.Arrival}), 2)
			same(t, n.Get("s").Resume(Position{Log: 2, Next: 1, Durable: 1}), 0)
			n.restart(counter)
		}
	})
}

func TestBeginsIsPastEveryDroppedEventThatWasNotEarly(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n, now := start(t, timed+"retain = '1h'"), time.Now()
		n.store(at(now.Add(-time.Minute)), at(now.Add(-time.Hour)))
		pass(30 * time.Minute)
		n.store(at(now.Add(24 * time.Hour)))
		pass(31 * time.Minute)
		e, err := n.Get("s").Read(Read{To: event.Never})
		must(t, err)
		same(t, e.From, 2)
		same(t, e.Begins, now.Add(-time.Minute).UnixMicro()+1)
		pass(30 * time.Minute)
		same(t, n.read(Read{}).Begins, now.Add(30*time.Minute+time.Second).UnixMicro()+1)
	})
}

func TestWindowsThatWaitOnAnIdleStreamWriteNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, counter)
		n.store(`{"n": 1}`)
		before := n.disk()
		p, _ := n.await(Wait{})
		for range 100 {
			want := time.Now().Add(time.Second).UnixMicro()
			p, _ = n.await(Wait{Log: p.Log, From: p.Next, Next: event.Never, Mark: want})
			same(t, p.Mark, want)
		}
		same(t, n.disk(), before)
	})
}

func TestAReaderThatWantsEachMarkGetsTenSyncsASecond(t *testing.T) {
	bubble(t, func(t *testing.T) {
		n := start(t, counter)
		p, _ := n.await(Wait{})
		s, syncs := n.sender(), 0
		go func() {
			for err := error(nil); err == nil; syncs++ {
				pass := time.Now().Add(2 * time.Millisecond).UnixMicro()
				_, err = n.Get("s").Await(t.Context(), Wait{Log: p.Log, Next: event.Never, Mark: pass})
			}
		}()
		for range 1000 {
			s.send(`{"n": 1}`)
			pass(time.Millisecond)
		}
		synctest.Wait()
		if syncs < 9 || syncs > 11 {
			t.Errorf("%d syncs in a second", syncs)
		}
	})
}

func TestAColumnThatHasLeftTheSchemaIsNotGiven(t *testing.T) {
	n := start(t, "[streams.s]\nschema = { n = 'INT', m = 'INT' }")
	n.store(`{"n": 1, "m": 2}`)
	n.reload(counter)
	n.store(`{"n": 3}`)
	e, err := n.Get("s").Read(Read{To: event.Never, Columns: []Column{{"m", vector.Bigint}, {"n", vector.Bigint}}})
	must(t, err)
	same(t, text(e.Batch), ",1 ,3")
}
