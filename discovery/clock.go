package discovery

import "time"

// clockReading is what a peer's clock showed at an instant of ours. Nothing between
// nodes depends on the time of day, so it serves only to tell an operator.
type clockReading struct{ theirs, at time.Time }

// readClock takes a reply's time to be that of the middle of its round trip.
func readClock(unixMilli int64, asked time.Time, rtt time.Duration) clockReading {
	return clockReading{time.UnixMilli(unixMilli), asked.Add(rtt / 2)}
}

// offset carries the reading forward by the monotonic clock, so it follows a jump of our own at once.
func (c clockReading) offset(now time.Time) time.Duration {
	if c.at.IsZero() {
		return 0
	}
	return c.theirs.Add(now.Sub(c.at)).Sub(now).Round(time.Millisecond)
}

func (l *linkTable) setClock(name string, c clockReading) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clocks[name] = c
}

func (l *linkTable) clockOffset(name string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.clocks[name].offset(time.Now())
}
