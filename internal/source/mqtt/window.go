package mqtt

import (
	"sync"
	"time"
)

const (
	// A broker is taken to wait once it has been silent for minSilence. A trial allows it up to maxSilence.
	minSilence = 100 * time.Millisecond
	maxSilence = time.Second
	// The time between trials doubles up to maxTrust.
	maxTrust = 10 * time.Second
)

// window learns how many messages a broker will leave unacknowledged, so that they are hurried to the disk only
// when it really waits. Many brokers keep to less than the receiveMaximum that they are asked for, and do not say so.
//
// Its window is at least the most that it has ever left. If it falls silent just there, that is taken for the window.
// A sender's bursts look the same, so now and then the hurry is held back, to see whether more messages come.
type window struct {
	hurry func()

	mu sync.Mutex
	// peak is the most messages that have been unacknowledged, and reached is when they last were so many.
	peak    int
	reached time.Time
	// Until trusted, the peak is taken for the window. trust is for how long that was.
	trusted time.Time
	trust   time.Duration
	// silence is nil, or fires if no further message comes.
	silence *time.Timer
}

// arrived takes a message, with which so many are unacknowledged.
func (w *window) arrived(unacknowledged int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel()
	if unacknowledged < w.peak {
		return
	}
	now := time.Now()
	filling := now.Sub(w.reached)
	w.reached = now
	switch {
	case unacknowledged >= receiveMaximum || unacknowledged == w.peak && now.Before(w.trusted):
		w.hurry()
	case unacknowledged == w.peak:
		w.await(min(max(2*filling, minSilence), maxSilence))
	default:
		w.peak, w.trusted, w.trust = unacknowledged, time.Time{}, 0
		w.await(minSilence)
	}
}

// await takes the peak for the window if no message comes for so long.
func (w *window) await(silence time.Duration) {
	var timer *time.Timer
	timer = time.AfterFunc(silence, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.silence == timer {
			w.trust = min(max(2*w.trust, minSilence), maxTrust)
			w.trusted, w.silence = time.Now().Add(w.trust), nil
			w.hurry()
		}
	})
	w.silence = timer
}

// isFull reports whether the broker may be waiting, with so many unacknowledged.
func (w *window) isFull(unacknowledged int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trust > 0 && (unacknowledged >= w.peak || time.Now().Before(w.trusted))
}

func (w *window) cancel() {
	if w.silence != nil {
		w.silence.Stop()
		w.silence = nil
	}
}

// close returns once it will hurry no more.
func (w *window) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel()
}
