package protocol

import (
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

const (
	// Run is the protocol on which a coordinator sends one [Order]. The site sends a [Report] at each
	// heartbeat, on a failure and when it is done. To end the stream from either side cancels the work.
	Run = "/edged/query/3"
	// OrderTimeout is the longest that an order may take to arrive, and so that a piece which overtook it waits.
	OrderTimeout = time.Minute
	// MaxFragments is the most fragments in one order, and the most inputs of one.
	MaxFragments = 4096
)

// Order is all that one site does for one attempt at a query. It carries no labels: a site derives its own.
type Order struct {
	Ticket exchange.Ticket
	// Requester is the certificate of a requester other than the coordinator, which the site may not have met.
	Requester []byte `msgpack:",omitempty"`
	// Clock gives every site the same time and zone.
	Clock engine.Clock
	// Fragments is a list of [Fragment], packed once for all the runs of a plan.
	Fragments []byte
	// Hash, if set, is the engine's hash function that the fragments assume.
	Hash uint64 `msgpack:",omitempty"`
	// Versions are those of the site's shards on which a scan may rely.
	Versions []Version `msgpack:",omitempty"`
	// WantVersions asks for the version of each shard that is read.
	WantVersions bool `msgpack:",omitempty"`
	// Direct forbids detours.
	Direct bool `msgpack:",omitempty"`
	// FastFailover asks for the [FastHeartbeat].
	FastFailover bool `msgpack:",omitempty"`
	// Earlier is the ID of the attempt before this one, whose transfers may be resumed.
	Earlier string `msgpack:",omitempty"`
	// Alone asks that each fragment have all the site's memory.
	Alone bool `msgpack:",omitempty"`
	// Parquet says that the answer is to be a piece like any other, and not text.
	Parquet bool `msgpack:",omitempty"`
}

// Heartbeat returns the one that the site keeps while it works on the order.
func (o Order) Heartbeat() heartbeat.Policy {
	if o.FastFailover {
		return FastHeartbeat
	}
	return Heartbeat
}

// Fragment is one SQL statement of a plan, as its site is told of it.
type Fragment struct {
	ID int
	// SQL is empty if the output is the one input as it is.
	SQL    string
	Scans  []sqlsplit.Scan
	Pieces []Input
	// Text says that the output is the answer, and Long that it is expected to have many rows.
	Text bool
	Long bool `msgpack:",omitempty"`
	// To lists the other sites that read the output.
	To []string
}

// Input is a piece that a fragment reads, and the only site from which it is accepted.
type Input struct {
	Name     string
	Fragment int
	From     string
}

// Version names a shard's rows as they were at one moment.
type Version struct {
	Node, Table string
	Token       uint64
}

// Report is a site's message to its coordinator. Unless it is Done or has a Failure, it is a heartbeat.
type Report struct {
	// Done says that every output has been delivered.
	Done bool `msgpack:",omitempty"`
	// Made says that every output is whole, and only its delivery remains.
	Made bool `msgpack:",omitempty"`
	// Awaits names the sites from which a piece has yet to arrive whole.
	Awaits []string `msgpack:",omitempty"`

	// The fields after Failure say why it may not recur under another plan.
	Failure *fault.Error `msgpack:",omitempty"`
	// Changed says that the site is no longer as the advert behind the plan said.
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
	Link *Route `msgpack:",omitempty"`
}
