package mqtt

import (
	"testing"
	"testing/synctest"
	"time"
)

// simulate has a sender publish bursts through a broker with a window, for a minute. Its messages are
// acknowledged when they are hurried, or else after a second. It returns the syncs, and the messages still queued.
func simulate(size, burst int, every time.Duration) (syncs, queued int) {
	const step = 5 * time.Millisecond
	hurried := make(chan struct{}, 1)
	w := window{hurry: func() {
		select {
		case hurried <- struct{}{}:
		default:
		}
	}}
	defer w.close()
	var unacknowledged int
	var first time.Time
	for passed := time.Duration(0); passed < time.Minute; passed += step {
		if passed%every == 0 {
			queued += burst
		}
		for ; queued > 0 && unacknowledged < size; queued-- {
			if unacknowledged == 0 {
				first = time.Now()
			}
			unacknowledged++
			w.arrived(unacknowledged)
		}
		<-time.After(step)
		synctest.Wait()
		due := time.Since(first) >= time.Second
		select {
		case <-hurried:
			due = true
		default:
		}
		if due && unacknowledged > 0 {
			syncs, unacknowledged = syncs+1, 0
		}
	}
	return syncs, queued
}

func TestOnlyABrokerThatWaitsIsHurried(t *testing.T) {
	for _, tc := range []struct {
		name        string
		size, burst int
		every       time.Duration
		syncs       int
	}{
		{"steady", receiveMaximum, 5, 5 * time.Millisecond, 62},
		{"slow", receiveMaximum, 1, 200 * time.Millisecond, 70},
		{"in bursts", receiveMaximum, 20, 150 * time.Millisecond, 75},
		{"with a window of 20", 20, 5, 5 * time.Millisecond, 3000},
		{"with a window of 1", 1, 1, 50 * time.Millisecond, 1200},
	} {
		synctest.Test(t, func(t *testing.T) {
			if syncs, queued := simulate(tc.size, tc.burst, tc.every); syncs > tc.syncs || queued > 100 {
				t.Errorf("%s: %d syncs, and %d messages are held up", tc.name, syncs, queued)
			}
		})
	}
}
