package query

import (
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

const (
	// On runProtocol a coordinator sends one order, and the site answers with
	// parcels of reports. To end the stream from either side cancels the work.
	runProtocol = "/edged/query/1"
	// On pieceProtocol a producer sends a piece as the bodies of one or more
	// parcels, and the consumer answers with a receipt once it has all of them.
	pieceProtocol = "/edged/piece/1"

	// A site reports at least every beat. One that is silent for silence, and a
	// few round trips, is lost.
	beat    = time.Second
	silence = 5 * time.Second
	// One whose shards all have another copy reports every briskBeat, and is given up after briskSilence.
	briskBeat    = 150 * time.Millisecond
	briskSilence = 600 * time.Millisecond
	// orderTime is the longest that an order may take to arrive, and so that a piece which overtook it waits.
	orderTime = time.Minute

	// maxFragments is the most fragments in one order, and the most inputs of one.
	maxFragments = 4096
	// maxErrorText is the most bytes of an error that a site reports.
	maxErrorText = 4 << 10
)

// order is all that one site does for a query.
type order struct {
	Ticket exchange.Ticket
	// Requester is the certificate of one other than the coordinator, which may be news to the site.
	Requester []byte `msgpack:",omitempty"`
	Clock     engine.Clock
	// Fragments is a packed list of fragment.
	Fragments []byte
	// Hash, if set, is the engine's hash function that the fragments assume.
	Hash uint64 `msgpack:",omitempty"`
	// Versions are those of the site's shards on which a scan may rely.
	Versions []version `msgpack:",omitempty"`
	// Witness asks for the version of each shard that is read.
	Witness bool `msgpack:",omitempty"`
	// Direct forbids detours.
	Direct bool `msgpack:",omitempty"`
	// Brisk asks for a report every briskBeat.
	Brisk bool `msgpack:",omitempty"`
	// Earlier is the ID of the attempt before this one, whose transfers may be resumed.
	Earlier string `msgpack:",omitempty"`
	// Alone asks that each fragment have all the site's memory.
	Alone bool `msgpack:",omitempty"`
	// Parquet says that the answer is to be a piece like any other, and not text.
	Parquet bool `msgpack:",omitempty"`
	// Feed says that the scans are of streams, and Cuts which of the site's events to read.
	Feed bool  `msgpack:",omitempty"`
	Cuts []Cut `msgpack:",omitempty"`
}

type fragment struct {
	ID int
	// SQL is empty if the output is the one piece as it is.
	SQL    string
	Scans  []sqlsplit.Scan
	Pieces []source
	// Text says that the output is the answer, and Long that it is expected to have many rows.
	Text bool
	Long bool `msgpack:",omitempty"`
	// To lists the other sites that read the output.
	To []string
}

// source is a fragment's input, and the only site from which it is accepted.
type source struct {
	Name     string
	Fragment int
	From     string
}

// version names a shard's rows as they were at one moment.
type version struct {
	Node, Table string
	Token       uint64
}

// shipment heads each parcel of a piece.
type shipment struct {
	Query    string
	Fragment int
	// Head, in a first parcel with no body, asks what the consumer has of a piece that starts so.
	Head *digest `msgpack:",omitempty"`
	// Skip, in the parcel after that, is how much of it the producer leaves out.
	Skip int64 `msgpack:",omitempty"`
	// End comes with the last.
	End *manifest `msgpack:",omitempty"`
}

// manifest describes a whole piece.
type manifest struct {
	Columns  []catalog.Column
	Encoding engine.Encoding
	Trail    trail
}

// The receipts for a piece.
const (
	receiptPrompt byte = iota + 1
	// receiptLate says that the piece waited for its order, so its time tells nothing of the link.
	receiptLate
)

// trail is what went into a piece. It travels with the piece, whose provenance covers
// it, and so reaches the coordinator at no cost in time.
type trail struct {
	Measured []Measurement
	Versions []version `msgpack:",omitempty"`
	// Notices are what the owners know to be doubtful about what was read.
	Notices []string     `msgpack:",omitempty"`
	Ages    []releaseAge `msgpack:",omitempty"`
}

// releaseAge is that of the oldest cell that one owner gave under a rule.
type releaseAge struct {
	Table, Rule string
	Age         time.Duration
}

// Measurement is what one fragment did.
type Measurement struct {
	Fragment int   `msgpack:"f"`
	Rows     int64 `msgpack:"r"`
	Bytes    int64 `msgpack:"b"`
	// Ready is when its output was, from the start of the query.
	Ready time.Duration `msgpack:"t"`
}

// report is a site's news. Unless it is Done or has a Failure, it says that the site lives.
type report struct {
	// Done says that every output has been delivered.
	Done bool `msgpack:",omitempty"`
	// Made says that every output is whole, and only its delivery remains.
	Made bool `msgpack:",omitempty"`
	// Awaits names the sites from which a piece has yet to arrive whole.
	Awaits []string `msgpack:",omitempty"`

	// The rest say why a failure may not recur under another plan.
	Failure *fault.Error `msgpack:",omitempty"`
	// Changed says that the site's advert explains it.
	Changed bool `msgpack:",omitempty"`
	// Outdated names a table whose version is not the order's.
	Outdated string `msgpack:",omitempty"`
	// OtherHash says that the site's hash function is not the order's.
	OtherHash bool `msgpack:",omitempty"`
	// Busy says that the site has no room for the query, in its queue or on its disk.
	Busy bool `msgpack:",omitempty"`
	// Crowded says that a fragment ran out of memory beside others.
	Crowded bool `msgpack:",omitempty"`
	// Link is a transfer that broke.
	Link *route `msgpack:",omitempty"`
}

// route is the way that a transfer takes. Via is empty if that is direct.
type route struct {
	From, Via, To string
}
