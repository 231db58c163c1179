package protocol

import (
	"crypto/sha256"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/sql/catalog"
)

// Piece is the protocol on which a producer sends a fragment's output, as the bodies of
// one or more parcels of [PieceHeader]. Each declares its length and whether it is the
// last, so a node that dies in mid-transfer is never taken for the end of its rows.
// The consumer answers with one byte once it has them all.
const Piece = "/edged/piece/2"

// The bytes that acknowledge a piece.
const (
	AckPrompt byte = iota + 1
	// AckLate says that the piece waited for its order, so its time tells nothing of the link.
	AckLate
)

// PieceHeader heads each parcel of a piece.
type PieceHeader struct {
	Query    string
	Fragment int
	// Head, in a first parcel with no body, asks for the [Blocks] that the consumer has of a piece that starts so.
	Head *Digest `msgpack:",omitempty"`
	// Skip, in the parcel after that, is how many bytes of the piece the producer leaves out.
	Skip int64 `msgpack:",omitempty"`
	// End comes with the last parcel.
	End *Manifest `msgpack:",omitempty"`
}

// Digest is that of some bytes of a piece.
type Digest = [sha256.Size]byte

// Blocks describes what a consumer has kept of a piece from a failed attempt, if anything.
type Blocks struct {
	Size    int64    `msgpack:",omitempty"`
	Digests []Digest `msgpack:",omitempty"`
}

// Manifest describes a whole piece.
type Manifest struct {
	Columns  []catalog.Column
	Encoding engine.Encoding
	Metadata Metadata
}

// Metadata tells of all that went into a piece. It travels with the piece, whose
// label covers it, and so reaches the coordinator with no message of its own.
type Metadata struct {
	Measured []query.Measurement
	Versions []Version `msgpack:",omitempty"`
	// Notices are the owners' warnings about what was read.
	Notices []string     `msgpack:",omitempty"`
	Ages    []ReleaseAge `msgpack:",omitempty"`
}

// Union returns the metadata of a piece that is made from two.
func (m Metadata) Union(o Metadata) Metadata {
	return Metadata{
		Measured: ordered.Union(m.Measured, o.Measured),
		Versions: ordered.Union(m.Versions, o.Versions),
		Notices:  ordered.Union(m.Notices, o.Notices),
		Ages:     ordered.Union(m.Ages, o.Ages),
	}
}

// Len returns the number of its entries.
func (m Metadata) Len() int { return len(m.Measured) + len(m.Versions) + len(m.Notices) + len(m.Ages) }

// ReleaseAge is that of the oldest cell that one owner gave under a rule.
type ReleaseAge struct {
	Table, Rule string
	Age         time.Duration
}
