package scan

import (
	"fmt"
	"time"

	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Cursor is how far a query has read one shard. It is stored.
type Cursor struct {
	Node string `msgpack:",omitempty"`
	ingest.Position
	// Fresh is the first offset that is new to the query, and First the first that it could have
	// been given. The source sets them at the first contact.
	Fresh, First int64 `msgpack:",omitempty"`
}

// Progress is how far one shard has got.
type Progress struct {
	Cursor
	// Mark, Guess, Quiet and Idle are as in [plan.Watermark], as they were at Reported by this
	// node's clock. Quiet is 0 until the stream has been quiet for its idle time.
	Mark, Guess int64
	Quiet, Idle time.Duration `msgpack:",omitempty"`
	Reported    time.Time     `msgpack:"-"`
	// More says that the log goes on past the cursor.
	More bool `msgpack:",omitempty"`
	// Problem says why the node, or its broker or disk, is out of reach. It is "" if none is.
	Problem string `msgpack:",omitempty"`
	// Behind is how long ago the first unread event arrived, or 0 if the reader keeps up.
	Behind time.Duration `msgpack:",omitempty"`
	// Begins is the time from which the log is known to be whole, or plan.Dawn.
	Begins int64
}

// Clamp returns a time to which any window can be added.
func Clamp(t int64) int64 { return min(max(t, plan.Dawn), plan.Never-1) }

func isQuiet(p *ingest.Progress) bool { return p.Quiet > 0 && p.Quiet >= p.Idle }

func (s *Scanner) progressOf(p *ingest.Progress) Progress {
	out := Progress{
		Cursor: Cursor{Node: s.node, Position: p.Position}, Mark: Clamp(p.Mark), Guess: Clamp(p.Guess), Idle: p.Idle,
		Reported: time.Now(), More: p.More, Begins: Clamp(p.Begins),
	}
	switch {
	case p.Stalled != "":
		out.Problem = fmt.Sprintf("on node %s, %s", s.node, p.Stalled)
	case isQuiet(p) && !p.More:
		out.Quiet = p.Quiet
	}
	if p.More {
		out.Behind = max(p.Behind, 1)
	}
	return out
}

// Report is what some taps of one feed are told.
type Report struct {
	// Taps has their IDs.
	Taps []uint64
	// Rows are all that the feed gives up to the progress. If there are any, each tap owes a call of Ack.
	Rows vector.Changes
	// Progress has Fresh and First only if Placed is set.
	Progress Progress
	// Placed says that the one tap now starts from here. It skipped Lost events, or has found a NewLog.
	Placed, NewLog bool
	Lost           int64
	Late, Failed   int64
	// Failure describes one of the events that failed. It may take a millisecond.
	Failure   func() string
	Revisable bool
	// Each of these ends the taps: a replay or a probe is Done, the log is Unreadable, or the feed has failed with Err.
	Done            bool
	Unreadable, Err error
}
