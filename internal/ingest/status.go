package ingest

import "time"

// Counts is what has gone wrong with a stream's events since the daemon started.
// It quotes them, so it is only for the owner.
type Counts struct {
	// Rejected counts the malformed events, and Cause is the latest's.
	Rejected int64
	Cause    string
	// Early counts those that were ahead of the node's clock, the latest by Ahead.
	Early int64
	Ahead time.Duration
	// Unreadable says why a read of the log last failed.
	Unreadable string
}
