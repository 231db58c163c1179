package scan

import "time"

const (
	// Once scanning takes more than 1/coreShare of a core, events gather for up to maxGather, so that a step serves several.
	coreShare = 20
	maxGather = 4 * time.Millisecond
	// loadMemory is about how long idleness and overload are remembered.
	loadMemory = 100 * time.Millisecond
)

// load is a token bucket that holds a worker to its share of a core, as far as short pauses can.
type load struct {
	// debt is how long the worker would have to rest, as of settled.
	debt, settled time.Duration
}

// pause returns how long to let events gather, after work between two times.
func (l *load) pause(start, end time.Duration) time.Duration {
	rested := max(l.debt-(start-l.settled), -loadMemory)
	l.debt, l.settled = min(rested+(coreShare-1)*(end-start), loadMemory), end
	return min(max(l.debt, 0), maxGather)
}
