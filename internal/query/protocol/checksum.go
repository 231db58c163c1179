package protocol

import (
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
)

// Checksum is the protocol on which a coordinator sends one [ChecksumRequest]. The copy
// sends an empty parcel at each [FastHeartbeat], and then its [Sum].
//
// Nothing keeps replicas in step, and a query reads only one. So beside it, the coordinator
// asks every copy for a checksum of the columns that it reads. An advert could not carry
// those: it would change with every row, for all to see.
const Checksum = "/edged/checksum/2"

// ChecksumRequest asks for the checksum of some columns of a shard.
type ChecksumRequest struct {
	// Ticket and Requester are as in an [Order].
	Ticket    exchange.Ticket
	Requester []byte `msgpack:",omitempty"`
	Table     string
	// Columns have the table's types, to which each copy casts its own.
	Columns []catalog.Column
}

// Sum is a checksum that does not depend on the order of the rows.
type Sum struct {
	Rows, Sum string
	// Hash identifies the engine's hash function. Under two of them, only the counts can be compared.
	Hash uint64
}

// Differs reports whether two sums are surely of different rows.
func (s Sum) Differs(o Sum) bool { return s.Rows != o.Rows || s.Hash == o.Hash && s.Sum != o.Sum }
