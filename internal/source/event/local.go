package event

import "time"

// disorder is how far an event may be from its neighbour, or from the clock, and still be in the same pass of a repeated hour.
const disorder = 5 * 60 * second

// localTimes gives instants to one column's times that name no zone. When clocks are
// set back in autumn an hour comes twice, and the order of the times tells which is meant.
type localTimes struct {
	zone *time.Location
	// From one instant up to another the zone is so far ahead of UTC.
	from, to, ahead int64

	// last is the latest instant that it gave, and step how far that was past the one before.
	// They came run and runBefore times in a row.
	last, step     int64
	run, runBefore int
}

func newLocalTimes(zone *time.Location) localTimes {
	if zone == nil {
		zone = time.UTC
	}
	return localTimes{zone: zone, last: firstTime}
}

// offset returns how far the zone is ahead of UTC at an instant.
func (l *localTimes) offset(at int64) int64 {
	if at < l.from || at >= l.to {
		t := time.UnixMicro(at).In(l.zone)
		_, seconds := t.Zone()
		start, end := t.ZoneBounds()
		l.from, l.to, l.ahead = NoTime, Never, int64(seconds)*second
		if !start.IsZero() {
			l.from = start.UnixMicro()
		}
		if !end.IsZero() {
			l.to = end.UnixMicro()
		}
	}
	return l.ahead
}

// instants returns when the zone's clocks first and last show a time. One that they skip is read by the offset before the change.
func (l *localTimes) instants(clock int64) (first, last int64) {
	before, after := l.offset(clock-day), l.offset(clock+day)
	first, last = clock-before, clock-after
	switch {
	case before == after || l.offset(last) != after:
		return first, first
	case l.offset(first) != before:
		return last, last
	}
	return first, last
}

// midnight returns when a day begins.
func (l *localTimes) midnight(days int64) int64 {
	first, _ := l.instants(days * day)
	return first
}

// instant returns that of the next time, which arrives now.
func (l *localTimes) instant(clock, now int64) int64 {
	at, again := l.instants(clock)
	if again != at && l.isRepeat(at, again, now) {
		at = again
	}
	if at != l.last {
		l.last, l.step, l.run, l.runBefore = at, at-l.last, 0, l.run
	}
	l.run++
	return at
}

// isRepeat reports whether a time that comes twice is meant the second time.
func (l *localTimes) isRepeat(first, again, now int64) bool {
	switch {
	case again > now+disorder:
		return false
	case again >= now-disorder:
		return true
	case first == l.last:
		// Hourly readings do not go back: they have one time twice as often as the others.
		return l.step >= again-first && l.run >= l.runBefore && l.runBefore > 0
	}
	// A time that is far behind the last begins another run of events.
	return first < l.last-disorder && again >= l.last-disorder
}
