package push

import (
	"crypto/sha256"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
)

// On protocol a home sends its ticket, and the source answers with an empty parcel. From then on
// the home sends orders, and the source parcels of reports. To end the stream ends all its taps.
const protocol = "/edged/push/1"

const (
	maxTicket = 4 << 10
	// maxFeed is the most bytes in an encoded feed.
	maxFeed = 1 << 20
	// maxMerged is the most sources that one merges.
	maxMerged = 64
)

// order is what a home has asked since its last. Taps are named by the IDs that it gives them.
type order struct {
	// Opens is a packed list of openings.
	Opens  []byte           `msgpack:",omitempty"`
	Wants  map[uint64]int64 `msgpack:",omitempty"`
	Asks   []uint64         `msgpack:",omitempty"`
	Acks   map[uint64]int   `msgpack:",omitempty"`
	Closes []uint64         `msgpack:",omitempty"`
	// Beat asks for heartbeats, until an order does not.
	Beat bool `msgpack:",omitempty"`
}

// opening asks for a tap.
type opening struct {
	ID uint64
	// Feed is an encoded plan.Feed. If it is Bare, only its stream and columns count.
	Feed []byte
	Bare bool `msgpack:",omitempty"`
	// Cursors has the source's own, and then those of any that it is to merge, under the Ticket.
	Cursors []Cursor
	Ticket  *exchange.Ticket `msgpack:",omitempty"`
	Since   int64
	// Age is the time since created, as the two nodes' clocks may differ.
	Age    time.Duration
	Timed  bool         `msgpack:",omitempty"`
	Eager  bool         `msgpack:",omitempty"`
	Probe  bool         `msgpack:",omitempty"`
	Replay *scan.Replay `msgpack:",omitempty"`
	Want   int64
	// Retry says that the last tap at this cursor failed.
	Retry bool `msgpack:",omitempty"`

	created time.Time
	// plan is the feed, if the home is this node.
	plan *plan.Feed
}

// digest is the same only for feeds that are.
type digest struct {
	sum  [sha256.Size]byte
	bare bool
}

func (o *opening) digest() digest { return digest{sha256.Sum256(o.Feed), o.Bare} }

// message is that of a parcel. One with nothing in it is a heartbeat.
type message struct {
	// Reports has them encoded, unless they are the parcel's body.
	Reports    []byte `msgpack:",omitempty"`
	Compressed bool   `msgpack:",omitempty"`
	// Refusal ends the stream.
	Refusal *fault.Error `msgpack:",omitempty"`
}

// report is what a source tells some taps. If it has rows, they all have one feed.
type report struct {
	Taps []uint64
	// Size is that of its encoded rows.
	Size     int        `msgpack:",omitempty"`
	Progress []Progress `msgpack:",omitempty"`
	// Whole says that the cursors have Fresh and First, and that Events counts what they have passed.
	// If not, the home keeps the former, and works out the latter.
	Whole bool `msgpack:",omitempty"`
	// Charged says that each tap owes an ack for it.
	Charged bool `msgpack:",omitempty"`
	// Idle says that it is not worth waking a query for.
	Idle bool `msgpack:",omitempty"`

	Events, Late, Lost, Failed int64    `msgpack:",omitempty"`
	Failure                    string   `msgpack:",omitempty"`
	NewLog                     []string `msgpack:",omitempty"`
	Revisable                  bool     `msgpack:",omitempty"`

	// Problem says why the taps cannot read for now. The source keeps trying, unless it has ended them with Reopen.
	Problem string `msgpack:",omitempty"`
	// Each of these ends the taps. After Reopen, the home opens others from the cursors that it has.
	Done, Reopen bool         `msgpack:",omitempty"`
	Err          *fault.Error `msgpack:",omitempty"`

	rows vector.Changes
	// describe, if set, gives Failure.
	describe func() string
	// guard is nil if the report tells nothing of the stream's events.
	guard *guard
}
