package ingest

import (
	"testing"
	"time"

	"github.com/edged/edged/internal/source/event"
)

func TestEventsStoredUnderAWrongClockAreKeptForTheirRealTime(t *testing.T) {
	const day = 24 * time.Hour
	for _, wrong := range []time.Duration{-10 * day, 10 * day} {
		for _, restarts := range []bool{false, true} {
			bubble(t, func(t *testing.T) {
				const settings = counter + "retain = '2h'"
				n := start(t, settings)
				n.board.Step(wrong)
				events, values := numbered(0, 1000)
				n.store(events...)
				n.board.Step(-wrong)
				if restarts {
					n.Close()
					n.board.Reboot()
					n.restart(settings)
				}
				pass(119 * time.Minute)
				same(t, n.values(), values)
				pass(2 * time.Minute)
				same(t, n.values(), "")
			})
		}
	}
}

// A bubble's clock begins in 2000, so this goes through the time of day that the daemon really reads.
func TestEventsOutliveARestartIntoALaterYear(t *testing.T) {
	dir := t.TempDir()
	events, values := numbered(0, 1000)
	bubble(t, func(t *testing.T) {
		n := &node{t: t, dir: dir}
		n.restart(counter)
		n.store(events...)
	})
	n := &node{t: t, dir: dir}
	n.restart(counter)
	same(t, n.values(), values)
}

// closesNextSecond waits for a window of one second to close, and returns how long that took.
func (n *node) closesNextSecond() time.Duration {
	p, _ := n.await(Wait{})
	_, took := n.await(Wait{Log: p.Log, From: p.Next, Next: event.Never, Mark: p.Mark + 1e6})
	return took.Round(time.Millisecond)
}

func TestAClockThatIsAnHourFastForThreeSecondsStopsNoWindow(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		bubble(t, func(t *testing.T) {
			n, began := start(t, counter), time.Now()
			n.board.Step(time.Hour)
			for range 3 {
				n.store(`{"n": 1}`)
				same(t, n.closesNextSecond(), time.Second)
			}
			n.board.Step(-time.Hour)
			if restarts {
				n.restart(counter)
			}
			n.store(`{"n": 1}`)
			same(t, n.closesNextSecond(), time.Second)
			for i, at := range n.read(Read{To: event.Never}).Time {
				same(t, time.UnixMicro(at).Sub(began).Round(time.Millisecond), time.Duration(i)*time.Second)
			}
		})
	}
}

func TestAStreamFollowsAClockThatStaysSet(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -time.Hour} {
		for _, restarts := range []bool{false, true} {
			bubble(t, func(t *testing.T) {
				n := start(t, counter)
				n.store(`{"n": 1}`)
				n.board.Step(step)
				if restarts {
					n.restart(counter)
				}
				if took := n.closesNextSecond(); took > 2*time.Second {
					t.Errorf("just after a step of %v, a second takes %v", step, took)
				}
				pass(11 * time.Minute)
				n.store(`{"n": 2}`)
				same(t, n.read(Read{To: event.Never}).Time[1], n.board.Read().Wall.UnixMicro())
				same(t, n.closesNextSecond(), time.Second)
				p, _ := n.await(Wait{Age: time.Minute})
				same(t, p.From, 1)
			})
		}
	}
}
