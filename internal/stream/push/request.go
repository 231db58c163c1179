package push

import (
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Cursor is how far a query has read one shard. It is stored.
type Cursor struct {
	Node string
	ingest.Position
	// Fresh is the first offset that is new to the query, and First the first that it could have
	// been given. The source sets them at the first contact.
	Fresh, First int64
}

// Request asks the shards of a stream for a feed's rows.
type Request struct {
	// Feed is kept, and must not change.
	Feed   *plan.Feed
	Zone   string
	Bearer exchange.Bearer
	// Cursors has one for each shard. Before the first contact, only its Node is set.
	Cursors []Cursor
	// Of the events before Fresh, only those from Since on are given. For a Rows window, so are at
	// least the last Size of each key before that. plan.Never skips them all, and plan.Dawn none.
	Since int64
	// At a first contact, the events that arrived after Created are fresh.
	Created time.Time
	// Eager takes events before their sync.
	Eager bool
	// Blind lists the nodes that may not know of the feed's literals. They send its bare columns, and the home runs it.
	Blind []string
}

// Progress is how far one shard has got.
type Progress struct {
	Cursor
	// Mark, Guess, Quiet and Idle are as in [plan.Watermark], as they were at Reported by this
	// node's clock. Quiet is 0 until the stream has been quiet for its idle time.
	Mark, Guess int64
	Quiet, Idle time.Duration
	Reported    time.Time
	// More says that the log goes on past the cursor.
	More bool
	// Problem says why the node, or its broker or disk, is out of reach. It is "" if none is.
	Problem string
	// Behind is how long ago the first unread event arrived, or 0 if the reader keeps up.
	Behind time.Duration
	// Begins is the time from which the log is known to be whole, or plan.Dawn.
	Begins int64
}

// Update is the next part of a subscription.
type Update struct {
	// Rows may be shared with other subscriptions, so they must not be changed.
	Rows vector.Changes
	// Progress is that of the shards that it covers. The rows are all that the feed gives up to those cursors.
	Progress []Progress
	// The counts are since the last update. Failure is the latest of the failed events', in the user's words.
	Events, Late, Lost, Failed int64
	Failure                    string
	// NewLog names the nodes whose log is another than the one that was read before.
	NewLog []string
	// Revisable says that some of the events may be retracted, or are retractions.
	Revisable  bool
	Provenance exchange.Provenance
	// Err is a refusal, or the feed's own failure. Nothing follows it.
	Err error
}

// Sharing is what a request has in common with the home's subscriptions under the same bearer.
type Sharing struct {
	// Scan counts those that read the stream, Index those whose indexed term reads the same value, and Panes those with an equal feed.
	Scan, Index, Panes int
	// Term is the one of the feed's filter that is indexed, or -1.
	Term int
	// Merges has each group of sources whose panes are merged near them. The first of a group does that.
	Merges [][]string
}
