package push

import (
	"time"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
	"github.com/edged/edged/privacy"
)

type (
	// Cursor is how far a query has read one shard. It is stored.
	Cursor = scan.Cursor
	// Progress is how far one shard has got.
	Progress = scan.Progress
)

// Request asks the shards of a stream for a feed's rows.
type Request struct {
	// Feed is kept, and must not change.
	Feed   *plan.Feed
	Bearer exchange.Bearer
	// Cursors has one for each shard. Before the first contact, only its Node is set.
	Cursors []Cursor
	// Of the events before Fresh, only those from Since on are given. For a Rows window, so are at
	// least the last Size of each key before that. plan.Never skips them all, and plan.Dawn none.
	Since int64
	// At a first contact, the events that arrived after Created are fresh. By default that is now.
	Created time.Time
	// Timed says that the reader follows the watermark. Otherwise it hears only of rows, counts and problems.
	Timed bool
	// Eager takes events before their sync.
	Eager bool
	// Blind lists the nodes that may not know of the feed's literals. They send its bare columns, and the home runs it.
	Blind []string
	// Withheld has, for some of those, the columns whose names it may not know. It has none of them.
	Withheld map[string][]string
	// Label is that of what the feed reads of all its shards. A node that merges their panes must satisfy it.
	Label privacy.Label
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

	// isCutOff says that the Problem is one that keeps the shard from being read at all.
	isCutOff bool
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
