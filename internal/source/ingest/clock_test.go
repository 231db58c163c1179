package ingest

import (
	"testing"
	"time"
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
