package query

import (
	"time"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/sqlsplit"
)

const (
	// On runProtocol a coordinator sends one order, and the site answers with
	// parcels of reports. To end the stream from either side cancels the work.
	runProtocol = "/edged/query/1"
	// On pieceProtocol a producer sends one parcel with a body, and the consumer
	// answers with one byte once it has all of it.
	pieceProtocol = "/edged/piece/1"

	// A site reports at least every beat. One that is silent for silence, and a
	// few round trips, is lost.
	beat    = time.Second
	silence = 5 * time.Second
	// orderWait is how long a piece that overtook its order waits for it.
	orderWait = 10 * time.Second

	// maxFragments is the most fragments in one order, and the most inputs of one.
	maxFragments = 4096
	// maxErrorText is the most bytes of an error that a site reports.
	maxErrorText = 4 << 10
)

// order is all that one site does for a query.
type order struct {
	Ticket exchange.Ticket
	Clock  engine.Clock
	// Analyze asks for the measurements of each fragment.
	Analyze   bool
	Fragments []fragment
}

type fragment struct {
	ID     int
	SQL    string
	Scans  []sqlsplit.Scan
	Pieces []source
	// To lists the other sites that read the output.
	To []string
}

// source is a fragment's input, and the only site from which it is accepted.
type source struct {
	Name     string
	Fragment int
	From     string
}

// shipment heads a piece.
type shipment struct {
	Query    string
	Fragment int
	Columns  []catalog.Column
}

// report is a site's news. With no field set, it says only that the site lives.
type report struct {
	Measured *Measurement `msgpack:",omitempty"`
	// Done says that every output has been delivered.
	Done bool `msgpack:",omitempty"`

	Failure *fault.Error `msgpack:",omitempty"`
	// With a failure, Changed says that the site's advert explains it, and Link
	// names the producer and the consumer of a transfer that broke.
	Changed bool      `msgpack:",omitempty"`
	Link    [2]string `msgpack:",omitempty"`
}

// Measurement is what one fragment did.
type Measurement struct {
	Fragment    int
	Rows, Bytes int64
	// Started is when its inputs were in, and Ready when its output was. Both
	// count from the start of the query.
	Started, Ready time.Duration
}
